"""How judgments, statutes and contracts number their text, whatever format they came in."""

from collections.abc import Sequence

from attrirank.ingest.documents.blocks import Block
from attrirank.ingest.documents.numbering.articles import article_numbering
from attrirank.ingest.documents.numbering.clauses import clause_numbering
from attrirank.ingest.documents.numbering.paragraphs import paragraph_numbering
from attrirank.ingest.documents.numbering.units import Numbering, quoted_blocks

_MORE_THAN_RECITALS = 6


def find_numbering(blocks: Sequence[Block]) -> Numbering:
    """A judgment quotes articles and clauses, so those count only where paragraphs do not explain the document."""
    quoted = quoted_blocks(blocks)
    paragraphs = paragraph_numbering(blocks, quoted)
    if paragraphs.is_certain:
        return paragraphs
    rivals = [article_numbering(blocks, quoted), clause_numbering(blocks, quoted)]
    rivals = [rival for rival in rivals if rival.units and not _lies_within(rival, paragraphs)]
    return max([*rivals, paragraphs], key=lambda numbering: len(numbering.units))


def _lies_within(inner: Numbering, outer: Numbering) -> bool:
    """Whether the inner is only quoted in the outer's units, or annexed to them."""
    before = sum(unit.start < inner.units[0].top for unit in outer.units)
    return before >= _MORE_THAN_RECITALS or (before > 1 and inner.units[-1].start < outer.units[-1].start)
