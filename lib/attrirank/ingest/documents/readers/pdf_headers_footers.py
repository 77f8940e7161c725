"""Takes running headers, footers, stamps, and page and line numbers off a PDF's pages."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

_EDGE_LINES = 4
_PAGE_NUMBER = re.compile(r"[-–—\s]*(?:page )?[0-9]{1,6}(?: ?(?:of|/) ?[0-9]{1,6})?[-–—\s]*", re.IGNORECASE)
_OWN_NUMBER = re.compile(r"(?:article|section|clause|rule|annex|schedule|§) [0-9]+$|\[?[0-9]+[.\]] ", re.IGNORECASE)
_PRINTED = re.compile(r"\bpage ([0-9]{1,6})\b|^\W*([0-9]{1,6})\b|\b([0-9]{1,6})\W*$", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"([0-9]{1,2})(?: |$)")
_FEWEST_NUMBERED_LINES = 8


@dataclass(frozen=True, eq=False)
class Line:
    """A line of a page, in points from its lower left corner."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_turned: bool = False
    """It runs up or down the page."""


Page = list[Line]


def line_pitch(pages: list[Page]) -> float:
    """The usual step from one line to the next, for a size of 1."""
    pairs = (pair for page in pages for pair in pairwise(page))
    steps = [(one.baseline - two.baseline) / max(one.size, 1) for one, two in pairs]
    return median([step for step in steps if 0.5 < step < 3] or [1.2])


def without_furniture(pages: list[Page]) -> tuple[list[Page], list[Page]]:
    """Each page's body, and what was taken from its edges.

    Furniture stands apart from the body, at a height where most pages have a line that another page repeats.
    """
    stamps = Counter(text for page in pages for text in {_key(line)[1] for line in page if line.is_turned})
    pages = [_without_line_numbers(_without_side_stamps(page, stamps)) for page in pages]
    pitch, downward = line_pitch(pages), [sorted(page, key=lambda line: -line.baseline) for page in pages]
    edges = [{*page[:_EDGE_LINES], *page[-_EDGE_LINES:]} for page in downward]
    repeats = Counter(key for edge in edges for key in set(map(_key, edge)))
    shares = Counter[int]()
    for line in (line for edge in edges for line in edge):
        shares[_height(line)] += 1 if repeats[_key(line)] > 1 else -1

    def may_be_furniture(line: Line) -> bool:
        is_repeated = repeats[_key(line)] > 1 and shares[_height(line)] > 0 and not _OWN_NUMBER.match(line.text)
        return is_repeated or bool(_PAGE_NUMBER.fullmatch(line.text))

    bodies, furniture = [], []
    for page, ordered in zip(pages, downward, strict=True):
        taken: set[Line] = set()
        for inward in (ordered, ordered[::-1]):
            for place, line in enumerate(inward[:_EDGE_LINES], 1):
                if not may_be_furniture(line):
                    break
                if place == len(inward) or abs(line.baseline - inward[place].baseline) > _gap(line, pitch):
                    taken.update(inward[:place])
        bodies.append([line for line in page if line not in taken])
        furniture.append([line for line in page if line in taken])
    return bodies, furniture


def printed_numbers(furniture: list[Page]) -> list[int]:
    """Each page's number as it is printed, where two pages in a row show one. Others are counted from those."""
    offsets = [
        [int(match[match.lastindex or 0]) - place for line in page for match in _PRINTED.finditer(line.text)]
        for place, page in enumerate(furniture)
    ]
    agreed = [
        next((offset for offset in own if offset in before or offset in after), None)
        for before, own, after in zip([[], *offsets], offsets, [*offsets[1:], []], strict=False)
    ]
    numbers, offset = [], next((offset for offset in agreed if offset is not None), 1)
    for place, found in enumerate(agreed):
        offset = offset if found is None else found
        numbers.append(place + offset if place + offset > 0 else place + 1)
    return numbers


def _gap(line: Line, pitch: float) -> float:
    return min(1.3 * pitch, 2) * line.size


def _height(line: Line) -> int:
    return round(line.baseline / 4)


def _key(line: Line) -> tuple[int, str]:
    """Left and right pages have their numbers at opposite ends."""
    return _height(line), re.sub(r"[0-9\s]+", "", line.text)


def _without_side_stamps(page: Page, stamps: Counter[str]) -> Page:
    """Where more than a few lines are turned, they are a table or the page itself."""
    if sum(line.is_turned for line in page) > _EDGE_LINES:
        return page
    return [line for line in page if not line.is_turned or stamps[_key(line)[1]] < 2]


def _without_line_numbers(page: Page) -> Page:
    """Pleadings and bills count every line of a page, in its margin."""
    counted: dict[Line, int] = {}
    for line in sorted(page, key=lambda line: -line.baseline):
        if (match := _LINE_NUMBER.match(line.text)) and int(match[1]) == len(counted) + 1:
            counted[line] = match.end()
    if len(counted) < _FEWEST_NUMBERED_LINES or 3 * len(counted) < len(page):
        return page
    lines = [replace(line, text=line.text[counted[line] :]) if line in counted else line for line in page]
    return [line for line in lines if line.text]
