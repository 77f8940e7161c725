"""Finds the clauses of a contract, or of any text that is numbered 1, 1.1, 1.2, 2."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from attrirank.ingest.documents.blocks import Block
from attrirank.ingest.documents.numbering.units import Numbering, Unit, heading_start, heaviest_rising, may_be_numbered
from attrirank.ingest.documents.parts import end_of_provisions

_NUMBER = re.compile(
    r"(?:(?P<word>(?i:clause|section|article|§)) ?)?(?P<first>[0-9]{1,3})(?:\.(?P<second>[0-9]{1,3}))?"
    r"(?:\.? (?=[^a-z%])|(?<![0-9]{4})\.(?=[A-Z])|\.?$)"
)
_COURT = re.compile(r"\b(?:judgment|tribunal|in the \w+ court|court of appeal)\b", re.IGNORECASE)
_LONGEST_TITLE = 100


@dataclass(frozen=True)
class _Clause:
    place: int
    label: int
    numbers: tuple[str, ...]
    word: str

    @property
    def key(self) -> tuple[int, ...]:
        return tuple(map(int, self.numbers))


def clause_numbering(blocks: Sequence[Block], quoted: Sequence[bool]) -> Numbering:
    """Clauses are cited to their second level: 1.2.3 stays within 1.2."""
    found = [clause for clause in _clauses(blocks) if not quoted[clause.place]]
    first = next((clause for clause in found if len(clause.key) == 2 and blocks[clause.place].is_sentence), None)
    if not first:
        return Numbering()
    end = end_of_provisions(blocks, first.place)
    found = [clause for clause in found if clause.place < end]
    # A table of contents has the same numbers as the text, and comes first.
    clauses = [found[index] for index in heaviest_rising([clause.key for clause in found], [1] * len(found))]
    steps = sum(_follows(one.key, two.key) for one, two in pairwise(clauses))
    outer = [blocks[clause.place] for clause in clauses if len(clause.key) == 1]
    # A judgment's paragraphs may have items 23.1 and 23.2, but they are sentences themselves, and no titles.
    are_titles = 2 * sum(map(_is_title, outer)) >= len(outer)
    if len(clauses) - len(outer) < 2 or 3 * steps < 2 * (len(clauses) - 1) or not are_titles:
        return Numbering()
    is_judgment = any(_COURT.search(block.text) for block in blocks[: clauses[0].place] if len(block.text) < 100)
    units: list[Unit] = []
    for clause, following in zip(clauses, [*clauses[1:], None], strict=True):
        is_only_title = following and following.place == clause.place + 1 and following.key[:-1] == clause.key
        if is_only_title and _is_title(blocks[clause.place]):
            continue
        top = clause.place
        if clause.key[1:] == (1,) and top - 1 > (units[-1].start if units else -1) and _is_title(blocks[top - 1]):
            top -= _NUMBER.match(blocks[top - 1].text) is not None
        top = heading_start(blocks, top, units[-1].start if units else -1)
        word = "" if is_judgment else clause.word
        units.append(Unit(top, clause.place, clause.label, ".".join(clause.numbers), word))
    return Numbering(units, end)


def _clauses(blocks: Sequence[Block]) -> Iterator[_Clause]:
    parent: tuple[Block, str] | None = None
    for place, block in enumerate(blocks):
        text = f"{block.number} X" if block.number else block.text
        if not may_be_numbered(block) or not (match := _NUMBER.match(text)):
            continue
        numbers = tuple(filter(None, [match["first"], match["second"]]))
        if len(numbers) == 1 and parent and block.level > parent[0].level:
            if block.level > parent[0].level + 1:
                continue
            numbers = parent[1], numbers[0]  # a nested list shows only its own number
        elif len(numbers) == 1:
            parent = block, numbers[0]
        word = {"§": "", "article": "Article"}.get((match["word"] or "clause").lower())
        word = (match["word"] or "clause").lower() if word is None else word
        yield _Clause(place, 0 if match["word"] else min(match.end(), len(block.text)), numbers, word)


def _is_title(block: Block) -> bool:
    return len(block.text) < _LONGEST_TITLE and (not block.is_sentence or len(block.text.split()) <= 4)


def _follows(one: tuple[int, ...], two: tuple[int, ...]) -> bool:
    return two in ((one[0] + 1,), (one[0] + 1, 1), (one[0], one[1] + 1 if one[1:] else 1))
