"""Splits a document into the passages that can be cited."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from attrirank.ingest.documents.blocks import Block, Document, Role
from attrirank.ingest.documents.numbering import find_numbering
from attrirank.ingest.documents.numbering.units import Numbering, Unit
from attrirank.ingest.documents.packing import LONGEST_PASSAGE, Piece, text_of, unnumbered, within_limit
from attrirank.ingest.documents.parts import part_starts
from attrirank.ingest.documents.titles import find_title

_CONTRACT = re.compile(r"\b(?:agreement|contract|lease|licen[cs]e|deed|terms)\b(?!.* v\.? )", re.IGNORECASE)


@dataclass(slots=True)
class Cited:
    """A passage, and where it stands in its document."""

    name: str
    """Its id within the document."""
    text: str
    paragraph: str = ""
    pinpoint: str = ""
    part: str = ""


@dataclass(frozen=True)
class Split:
    """A document's passages, in order. Only the numbers that they are cited by have left the text."""

    title: str
    passages: list[Cited]
    doubt: str
    """What was not understood of its numbering."""


def split_document(document: Document) -> Split:
    """A heading goes with the paragraph below it, and a footnote with the paragraph that refers to it."""
    blocks = document.blocks
    numbering = find_numbering(blocks)
    units = numbering.units
    parts = _Parts(part_starts(blocks, [unit.start for unit in units], numbering.end))
    title = find_title(document, units[0].start if units else len(blocks))
    tops = [parts.top_of(unit, before) for unit, before in zip(units, [None, *units], strict=False)]
    end = _end_of_last(blocks, numbering, parts) if units else 0
    is_contract = not numbering.is_certain and _CONTRACT.search(title) and " v" not in title
    passages = list(_unnumbered(blocks, range(tops[0] if units else 0), parts))
    uses = Counter[str]()
    for unit, top, bottom in zip(units, tops, [*tops[1:], end], strict=False):
        word = unit.word or ("clause" if is_contract else "")
        name = f"{word.lower()}-{unit.number}" if word not in ("", "clause") else unit.number
        pinpoint = f"{word} {unit.number}" if word else ""
        number = unit.number
        uses[name] += 1
        if uses[name] > 1:  # a citation of that number means the first
            number, pinpoint = "", f"{pinpoint or f'§ {number}'} (use {uses[name]} of that number)"
            name = f"{name}-again"
        texts = within_limit(_lines(blocks, unit, range(top, bottom)))
        passages += [Cited(name, text, number, pinpoint, parts.at(unit.start)) for text in texts]
    passages += _unnumbered(blocks, range(end, len(blocks)), parts)
    _name_apart(passages)
    return Split(title, passages, numbering.doubt)


class _Parts:
    def __init__(self, starts: dict[int, str]) -> None:
        self._starts, self._names = [-1, *starts], ["", *starts.values()]

    def at(self, place: int) -> str:
        return self._names[bisect_right(self._starts, place) - 1]

    def next_after(self, place: int) -> int | None:
        following = bisect_right(self._starts, place)
        return self._starts[following] if following < len(self._starts) else None

    def top_of(self, unit: Unit, before: Unit | None) -> int:
        """A judge's name goes with the first paragraph of that judge."""
        opening = self._starts[bisect_right(self._starts, unit.start) - 1]
        return min(unit.top, opening) if opening > (before.start if before else -1) else unit.top


def _end_of_last(blocks: Sequence[Block], numbering: Numbering, parts: _Parts) -> int:
    """No number follows the last unit to end it, and what comes after it must not be cited by its number."""
    start = numbering.units[-1].start
    end = min(numbering.end, parts.next_after(start) or numbering.end)
    if numbering.is_certain and end < len(blocks):
        return end
    length, has_text = 0, False
    for place in range(start, end):
        block = blocks[place]
        length += len(block.text) + 1
        is_new_heading = has_text and block.role is Role.HEADING and block.is_heading
        if place > start and block.role is not Role.NOTE and (is_new_heading or length > LONGEST_PASSAGE):
            return place
        has_text = block.is_sentence and not block.text.endswith(":")
    return end


def _lines(blocks: Sequence[Block], unit: Unit, places: range) -> list[str]:
    lines: list[str] = []
    notes: list[str] = []
    for place in places:
        block = blocks[place]
        if text := block.text[unit.label :].lstrip() if place == unit.start else block.text:
            (notes if block.role is Role.NOTE else lines).append(text)
    return lines + notes


def _unnumbered(blocks: Sequence[Block], places: range, parts: _Parts) -> Iterator[Cited]:
    """No passage lies in two parts. The short end of a part joins the passage before it."""
    groups: list[tuple[str, list[Piece]]] = []
    for group in unnumbered(blocks, places):
        runs = [(part, list(run)) for part, run in groupby(group, lambda piece: parts.at(piece.last))]
        if len(runs) > 1 and groups and groups[-1][0] == runs[0][0]:
            groups[-1][1].extend(runs.pop(0)[1])
        groups += runs
    for part, pieces in groups:
        pages = [page for piece in pieces for page in blocks[piece.first].pages]
        yield Cited("", text_of(pieces), pinpoint=_pages(pages), part=part)


def _pages(pages: list[int]) -> str:
    if not pages:
        return ""
    return f"page {pages[0]}" if min(pages) == max(pages) else f"pages {min(pages)}–{max(pages)}"


def _name_apart(passages: list[Cited]) -> None:
    """Passages without a number are part-1, part-2 and so on. Later passages of the number 37 are 37-2 and 37-3."""
    counts = Counter[str]()
    for passage in passages:
        counts[passage.name] += 1
        if not passage.name or counts[passage.name] > 1:
            passage.name = f"{passage.name or 'part'}-{counts[passage.name]}"
