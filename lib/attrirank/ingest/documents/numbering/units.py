"""What every way of numbering gives, and the steps that they share."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from attrirank.ingest.documents.blocks import Block, Role

_LONGEST_TITLE = 120


class Unit(NamedTuple):
    """A numbered paragraph, article or clause. It runs to the top of the next one."""

    top: int
    """Its first block, which may be a heading."""
    start: int
    """The block that has its number."""
    label: int
    """How many characters of that block are the number."""
    number: str
    word: str = ""
    """What the number is cited with, such as "Article". A paragraph has none."""


@dataclass(frozen=True)
class Numbering:
    """A document's units, in order. Blocks before the first, and from `end` on, have no number."""

    units: list[Unit] = field(default_factory=list)
    end: int = 0
    is_certain: bool = False
    """The publisher marked them, or they lead up to a court's operative part."""
    doubt: str = ""
    """What was not understood."""


def quoted_blocks(blocks: Sequence[Block]) -> list[bool]:
    """Whether each block is set as a quotation, or lies in one that an earlier block opens and a later one closes."""
    quoted, opened = [block.role is Role.QUOTATION for block in blocks], None
    for place, block in enumerate(blocks):
        text = block.text
        balance = 0
        if "“" in text or "”" in text or "«" in text or "»" in text:
            balance = text.count("“") + text.count("«") - text.count("”") - text.count("»")
        if '"' in text and text.count('"') % 2:
            balance += 1 if text[0] == '"' else -1
        if balance > 0:
            opened = place
        elif balance < 0 and opened is not None:
            quoted[opened + 1 : place + 1] = [True] * (place - opened)
            opened = None
    return quoted


def may_be_numbered(block: Block) -> bool:
    """Notes and rows of tables have numbers of their own."""
    return block.role is not Role.NOTE and block.role is not Role.TABLE


def is_title(block: Block) -> bool:
    """Whether a block could be the title of a provision, which often has no look of its own."""
    return block.is_heading or (len(block.text) < _LONGEST_TITLE and block.text[-1].isalnum() and not block.number)


def heading_start(blocks: Sequence[Block], start: int, after: int, *, titles: bool = False) -> int:
    """The first of the headings right above `start`, and below `after`."""
    while start - 1 > after and (is_title(blocks[start - 1]) if titles else blocks[start - 1].is_heading):
        start -= 1
    return start


def heaviest_rising(keys: Sequence[Any], weights: Sequence[float]) -> list[int]:
    """The places of the strictly rising keys that weigh most together. Of equals, the later wins."""
    stair_keys: list[Any] = []
    stairs: list[tuple[float, int]] = []  # for rising keys, the rising weight and the last place of the best sequence
    before: list[int | None] = []
    for place, (key, weight) in enumerate(zip(keys, weights, strict=True)):
        step = end = bisect_left(stair_keys, key)
        before.append(stairs[step - 1][1] if step else None)
        total = weight + (stairs[step - 1][0] if step else 0)
        while end < len(stairs) and stairs[end][0] <= total:
            end += 1
        if end == len(stairs) or stair_keys[end] != key:
            stair_keys[step:end], stairs[step:end] = [key], [(total, place)]
    sequence, last = [], stairs[-1][1] if stairs else None
    while last is not None:
        sequence.append(last)
        last = before[last]
    return sequence[::-1]
