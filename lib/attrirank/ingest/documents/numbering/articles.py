"""Finds a statute's recitals, its articles or sections, and their numbered subdivisions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrirank.ingest.documents.blocks import Block
from attrirank.ingest.documents.numbering.units import (
    Numbering,
    Unit,
    heading_start,
    heaviest_rising,
    is_title,
    may_be_numbered,
)
from attrirank.ingest.documents.parts import end_of_provisions

_WORDS = {"art": "Article", "sec": "section", "section": "section", "rule": "rule", "regulation": "regulation"}
_WORDS |= {"clause": "clause", "§": ""} | {
    w.lower(): w for w in ("Article", "Artikel", "Artículo", "Articolo", "Artigo")
}
_HEADING = re.compile(
    rf"(?P<word>(?i:{'|'.join(_WORDS)}))\.? ?(?P<digits>[0-9]{{1,4}}|[IVXL]{{1,7}}\b)(?P<letter>[A-Za-z]{{0,2}})"
    r"(?:\.?$|(?:[.:]| ?[–—]| -) ?(?![0-9])|(?P<unmarked> )(?=[A-ZÀ-Þ(]))"
)
_SUBDIVISION = re.compile(r"(?:(?P<dotted>[0-9]{1,3}[a-z]?)\.(?![0-9])|\((?P<round>[0-9]{1,3}[A-Za-z]{0,2})\)) ?")
_WHEREAS = re.compile(r"(?:whereas|considérant|in erwägung|considerando)\b", re.IGNORECASE)
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50}
_LONGEST_LEAD_IN = 400  # characters before an article's first subdivision that still go with it
_LARGEST_GAP = 3  # repealed subdivisions


def article_numbering(blocks: Sequence[Block], quoted: Sequence[bool]) -> Numbering:
    """The numbering of a document whose articles rise one by one through much of it."""
    headings = dict(_headings(blocks, quoted))
    bodied = [place for place, below in pairwise([*headings, len(blocks)]) if _has_text(blocks[place:below])]
    if len(bodied) < 2:
        return Numbering()
    end = end_of_provisions(blocks, bodied[0])
    words = Counter(_word(headings[place]) for place in bodied)
    word = "Article" if words["Article"] > 1 else words.most_common(1)[0][0]  # sections may group articles
    places = [place for place in bodied if place < end and _word(headings[place]) == word]
    keys = [(_value(headings[place]["digits"]), headings[place]["letter"].lower()) for place in places]
    rising = heaviest_rising(keys, [1] * len(keys))
    steps = sum(keys[two][0] - keys[one][0] <= 1 for one, two in pairwise(rising))
    if len(rising) < 2 or 2 * steps < len(rising) - 1 or 2 * len(rising) <= len(places):
        return Numbering()
    starts = [places[index] for index in rising]
    tops = [heading_start(blocks, start, after + 1, titles=True) for after, start in pairwise([-1, *starts])]
    units = list(_recitals(blocks, tops[0]))
    for top, start, bottom in zip(tops, starts, [*tops[1:], end], strict=True):
        number = headings[start]["digits"] + headings[start]["letter"]
        units += _article(blocks, quoted, Unit(top, start, 0, number, word), bottom)
    return Numbering(units, end)


def _headings(blocks: Sequence[Block], quoted: Sequence[bool]) -> Iterator[tuple[int, re.Match[str]]]:
    for place, block in enumerate(blocks):
        if (match := _HEADING.match(block.text)) and not quoted[place] and may_be_numbered(block):
            above = blocks[place - 1]
            is_wrapped = place and len(above.text) > 50 and above.text[-1].islower() and not above.is_heading
            if not (is_wrapped and block.is_sentence) and not (match["unmarked"] and block.is_sentence):
                yield place, match


def _has_text(article: Sequence[Block]) -> bool:
    """An entry in a table of contents has none."""
    return any(block.is_sentence or not (is_title(block) or block.number) for block in article)


def _word(heading: re.Match[str]) -> str:
    return _WORDS.get(heading["word"].lower(), "Article")


def _value(digits: str) -> int:
    if digits.isdigit():
        return int(digits)
    values = [_ROMAN[letter] for letter in digits]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


def _article(blocks: Sequence[Block], quoted: Sequence[bool], whole: Unit, bottom: int) -> list[Unit]:
    found = list(_subdivisions(blocks, [place for place in range(whole.start + 1, bottom) if not quoted[place]]))
    if not found:
        return [whole]
    lead_in = sum(len(block.text) for block in blocks[whole.start : found[0][0]])
    stands_alone = lead_in > _LONGEST_LEAD_IN or found[0][2] != "1"
    units = [whole] if stands_alone else []
    for place, label, number in found:
        units.append(Unit(place if units else whole.top, place, label, f"{whole.number}({number})", whole.word))
    return units


def _subdivisions(blocks: Sequence[Block], places: Sequence[int]) -> Iterator[tuple[int, int, str]]:
    """The place, the label's length and the number of those that look like the first, and count up from it."""
    style, last = None, (0, "")
    for place in places:
        block = blocks[place]
        if not may_be_numbered(block) or not (match := _SUBDIVISION.match(block.text)):
            continue
        number = match["dotted"] or match["round"]
        key = int(re.sub(r"\D", "", number)), number.lstrip("0123456789").lower()
        if style not in (None, (match.lastgroup, block.level)):
            continue
        if last < key and key[0] - last[0] <= _LARGEST_GAP:
            style, last = (match.lastgroup, block.level), key
            yield place, match.end(), number


def _recitals(blocks: Sequence[Block], end: int) -> Iterator[Unit]:
    first = next((place for place in range(end) if _WHEREAS.match(blocks[place].text)), end)
    for place, label, number in _subdivisions(blocks, range(first, end)):
        yield Unit(place, place, label, number, "recital")
