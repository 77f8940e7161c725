"""What every format is read into: blocks of text, each with its number, level and role."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

LABEL = re.compile(r"[\[(]?(?:[0-9]{1,4}(?:\.[0-9]{1,3}){0,5}[a-z]?|[A-Za-z]{1,2}|[IVXivx]{1,6})[.)\]]{0,2}|[–—•·-]")
"""What may stand before a paragraph or an item of a list."""
_ENUMERATED = re.compile(r"#|\(?([A-Za-zα-ω]|[IVXivx]{1,5}|[0-9]{1,2})[.)] ")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST_HEADING, _LONGEST_CELL = 250, 500


class Role(Enum):
    """What a format says a block is."""

    TEXT = auto()
    HEADING = auto()
    QUOTATION = auto()
    NOTE = auto()
    """A footnote. It follows the block that refers to it."""
    TABLE = auto()
    """A row of a table of data or of contents, whose number is no paragraph's."""
    PARAGRAPH = auto()
    """The start of a paragraph that the publisher has marked as one to cite."""


@dataclass(slots=True)
class Block:
    """A paragraph, heading or line, as a reader of the document sees it."""

    text: str
    """With single spaces, and with its number."""
    number: str = ""
    """The start of `text`, such as "37." or "(a)", if the format sets it apart."""
    level: int = 0
    """How deep it lies in lists."""
    role: Role = Role.TEXT
    indent: int = 0
    """In any unit. Only whether two blocks have the same one matters."""
    is_automatic: bool = False
    """The format counted the number, and nobody typed it."""
    pages: tuple[int, ...] = ()
    """Its first and last page, as they are printed."""
    opens: str = ""
    """The part of the document that begins here, if the format says so."""

    @property
    def is_sentence(self) -> bool:
        """Whether it ends as running text does."""
        return self.text.rstrip('”"»’').endswith((".", ";", ":", ","))

    @property
    def is_heading(self) -> bool:
        """By its role, its capitals or its enumeration."""
        if len(self.text) >= _LONGEST_HEADING or self.is_sentence:
            return False
        if self.role is not Role.TEXT:
            return self.role is Role.HEADING
        return bool(self.text.isupper() or _ENUMERATED.match(self.text))


@dataclass
class Document:
    """What a reader found in a file."""

    blocks: list[Block]
    title: str = ""
    """Only where the format has a title that can be trusted."""
    caption: str = ""
    """A running header or a window's title, for a text that does not name itself."""
    scanned_pages: list[int] = field(default_factory=list)
    """Counted from 1."""


def tidy(text: str) -> str:
    """With single spaces, and without the invisible marks that only guide line breaks."""
    return " ".join(text.replace("\xad", "").replace("\u200b", "").split())


def numbered(number: str, block: Block) -> Block:
    """The block under a number that its format keeps apart from the text."""
    return replace(block, text=f"{number} {block.text}".strip(), number=number)


def raised(mark: str) -> str:
    """Superscript text. A note's number must not join the word or the figure before it."""
    return f" {mark.strip().translate(_RAISED)} " if re.fullmatch(r"\s*+[0-9][0-9, ]*+\s*+", mark) else mark


def without_gaps(text: str) -> str:
    """`tidy` text, less the spaces that `raised` left beside punctuation."""
    return re.sub(r"(?<=[⁰¹²³⁴-⁹]) (?=[.,;:)\]])|(?<=[(\[]) (?=[⁰¹²³⁴-⁹])", "", tidy(text))


def table_row(cells: Iterable[Sequence[Block]]) -> list[Block]:
    """A table's row: a numbered paragraph if it is a label beside a text, data if its cells are short, or layout."""
    filled = [cell for cell in cells if cell]
    blocks = [block for cell in filled for block in cell]
    if len(filled) == 2 and len(filled[0]) == 1 and LABEL.fullmatch(blocks[0].text):
        label, first, *rest = blocks
        role = Role.PARAGRAPH if label.role is Role.PARAGRAPH else first.role
        first = replace(numbered(label.text, first), role=role, is_automatic=label.is_automatic)
        return [first, *(replace(block, level=block.level + 1) for block in rest)]
    shown = [block for block in blocks if block.role is not Role.NOTE]
    is_data = len(shown) == len(filled) > 1 and all(len(block.text) < _LONGEST_CELL for block in shown)
    if not is_data or any(block.role is Role.PARAGRAPH for block in shown):
        return blocks
    row = Block(" | ".join(block.text for block in shown), role=Role.TABLE)
    return [row, *(block for block in blocks if block.role is Role.NOTE)]
