"""Joins a PDF's lines into paragraphs and footnotes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from attrirank.ingest.documents.blocks import LABEL, Block, Role
from attrirank.ingest.documents.readers.pdf_headers_footers import Line, Page, line_pitch

_ENDS = re.compile(r"[.!?:;。][”’\"')\]]*(?: [⁰¹²³⁴-⁹]+)?$")
_MARK = re.compile("[⁰¹²³⁴-⁹]+")
_RULE = re.compile("[_—–-]{4,}")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_PREFIXES = ("non", "self", "well", "cross", "quasi")
_QUOTES = '“‘"'
_SHORT_TITLE, _SHORT_SENTENCE = 22, 28  # characters
_NEARBY = 5  # lines, among which a column's margin is looked for
_LONG_PARAGRAPH = 25  # lines


@dataclass(frozen=True)
class _Placed:
    line: Line
    page: int
    """Its place in the file."""
    margin: float
    """Where the longest line near it ends."""


def paragraphs(pages: list[Page], numbers: Sequence[int]) -> list[Block]:
    """A footnote follows the paragraph that has its mark, or else stands at the end."""
    sizes = Counter[float]()
    for line in (line for page in pages for line in page):
        sizes[round(line.size, 1)] += len(line.text)
    body: list[_Placed] = []
    small: list[_Placed] = []
    has_notes = False
    for place, page in enumerate(pages):
        notes = _footnote_lines(page, sizes.most_common(1)[0][0], may_go_on=has_notes)
        has_notes = bool(notes)
        for placed in _placed([line for line in page if not _RULE.fullmatch(line.text)], place):
            (small if placed.line in notes else body).append(placed)
    words = {word.lower() for page in pages for line in page for word in _WORD.findall(line.text)}
    whole = Counter(word.lower() for page in pages for line in page for word in _WORD.findall(line.text)[1:-1])

    def block(lines: list[_Placed], role: Role) -> Block:
        text = _joined([placed.line.text for placed in lines], words, whole)
        return Block(text, role=role, pages=(numbers[lines[0].page], numbers[lines[-1].page]))

    waiting = defaultdict(list)
    for lines in _footnotes(small):
        mark = _MARK.match(lines[0].line.text)
        waiting[lines[0].page, mark[0] if mark else ""].append(block(lines, Role.NOTE))
    blocks = []
    for lines in _grouped(body, line_pitch(pages)):
        blocks.append(block(lines, Role.TEXT))
        for placed in lines:
            blocks += [
                note for mark in _MARK.findall(placed.line.text) for note in waiting.pop((placed.page, mark), [])
            ]
    if unplaced := [note for notes in waiting.values() for note in notes]:
        unplaced[0].opens = "notes"
    return blocks + unplaced


def _overlap(one: Line, two: Line) -> bool:
    return one.left < two.right and two.left < one.right


def _placed(page: Page, number: int) -> Iterator[_Placed]:
    for place, line in enumerate(page):
        nearby = page[max(0, place - _NEARBY) : place + _NEARBY + 1]
        yield _Placed(line, number, max(other.right for other in nearby if other is line or _overlap(line, other)))


def _footnote_lines(page: Page, body_size: float, *, may_go_on: bool) -> set[Line]:
    """Small lines with no larger one below them, from a mark or a rule on."""
    floors: dict[int, float] = {}  # for each strip of the page, the lowest line of the body
    for line in (line for line in page if line.size > 0.93 * body_size):
        for strip in _strips(line):
            floors[strip] = min(floors.get(strip, line.baseline), line.baseline)
    notes: set[Line] = set()
    for line in page:
        above = [floors[strip] for strip in _strips(line)[1:-1] or _strips(line) if strip in floors]
        if line.size <= 0.93 * body_size and above and line.baseline < min(above):
            opens = _MARK.match(line.text) or _RULE.fullmatch(line.text) or re.match(r"\*|[0-9]{1,3} ", line.text)
            if may_go_on or notes or opens:
                notes.add(line)
    return notes


def _strips(line: Line) -> range:
    return range(max(0, int(line.left // 20)), min(200, int(line.right // 20)) + 1)


def _footnotes(lines: list[_Placed]) -> list[list[_Placed]]:
    notes: list[list[_Placed]] = []
    for placed in lines:
        before = notes[-1][-1] if notes else None
        is_new_page = before and before.page != placed.page and _ENDS.search(before.line.text)
        if not before or is_new_page or _MARK.match(placed.line.text):
            notes.append([])
        notes[-1].append(placed)
    return notes


def _grouped(lines: list[_Placed], pitch: float) -> Iterator[list[_Placed]]:
    group = lines[:1]
    for before, placed in pairwise(lines):
        is_overdue = len(group) > _LONG_PARAGRAPH and _ENDS.search(before.line.text) and placed.line.text[0].isupper()
        if is_overdue or _starts_paragraph(before, placed, pitch):
            yield group
            group = []
        group.append(placed)
    if group:
        yield group


def _starts_paragraph(before: _Placed, placed: _Placed, pitch: float) -> bool:
    above, line = before.line, placed.line
    first_word = line.text.split()[0]
    has_ended = bool(_ENDS.search(above.text))
    is_labelled = bool(LABEL.fullmatch(first_word)) and (not first_word[-1].isalnum() or first_word[0].isdigit())
    if above.text.endswith((" v.", " v")) or (above.text[-1] == "-" and not is_labelled):
        return False
    if line.text[0].islower() and not (is_labelled and has_ended):
        return False
    step = above.baseline - line.baseline
    is_same_column = before.page == placed.page and step > 0
    if abs(above.size - line.size) > 0.15 * line.size or (is_same_column and step > 1.3 * pitch * line.size):
        return True
    word_width = (line.right - line.left) * (len(first_word) + 1) / len(line.text)
    is_short = above.right + word_width + 2 * line.size < before.margin
    is_indented = is_same_column and line.left > above.left + 0.5 * line.size
    if has_ended:
        opens = (is_labelled and not first_word[-1].isalnum()) or (above.text[-1] == ":" and line.text[0] in _QUOTES)
        is_title = _is_capitals(line) or (_is_title(line) and not _ENDS.search(line.text))
        return is_short or is_indented or opens or is_title or len(above.text) < _SHORT_SENTENCE
    if _is_capitals(above):
        return not line.text.replace("v. ", "").isupper() or is_labelled
    return (is_short or _is_title(above)) and above.text[-1] != ","


def _is_capitals(line: Line) -> bool:
    return line.text.replace(" v. ", " ").isupper() and len(line.text) > 8


def _is_title(line: Line) -> bool:
    """Too short to fill even a narrow column."""
    return len(line.text) <= _SHORT_TITLE and line.text[0].isupper()


def _joined(lines: list[str], words: set[str], whole: Counter[str]) -> str:
    pieces = []
    for line, below in pairwise(lines):
        if line[-1] not in "-–—/" or line[-2:-1] in ("", " "):
            pieces.append(line + " ")
        else:
            pieces.append(line[:-1] if line[-1] == "-" and _is_broken_word(line, below, words, whole) else line)
    return "".join([*pieces, lines[-1]])


def _is_broken_word(line: str, below: str, words: set[str], whole: Counter[str]) -> bool:
    """Whether a hyphen only ends the line, to judge by how the document spells the word elsewhere."""
    starts, ending = _WORD.findall(line.rpartition(" ")[2][-60:]), _WORD.match(below)
    if not starts or not ending or not line[-2].isalpha() or (below[0].isupper() and not line[-2].isupper()):
        return False
    start, end = starts[-1].lower(), ending[0].lower()
    if start + end in words or f"{start}-{end}" in words:
        return start + end in words
    start, end = start.rpartition("-")[2], end.partition("-")[0]
    are_words = len(start) > 3 and len(end) > 2 and start in whole and end in whole
    return not are_words and start not in _PREFIXES
