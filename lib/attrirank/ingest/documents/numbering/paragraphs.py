"""Finds a judgment's numbered paragraphs among the numbers of quoted law, lists, the operative part and annexes."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from attrirank.ingest.documents.blocks import Block, Role
from attrirank.ingest.documents.numbering.units import Numbering, Unit, heading_start, may_be_numbered
from attrirank.ingest.documents.parts import annex_headings, operative_formulas

_LARGEST_GAP = 30  # conversion to text can lose the numbers of many paragraphs in a row
_TYPED = re.compile(
    r"(?P<usual>[0-9]{1,4}) ?\.(?![0-9.]) ?|\[(?P<square>[0-9]{1,3})\] |[{\[]?¶ ?(?P<pilcrow>[0-9]{1,4})[.}\]]? "
    r"|(?P<closed>[0-9]{1,4})\) |(?P<bare>[0-9]{1,4}) (?=[A-ZÀ-Þ‘“\"])"
)
_SET_APART = re.compile(r"([\[(]?)([0-9]{1,4})([.)\]]{0,2})")
_OTHER_STYLE = 0.2  # the worth of a number that does not look like the rest
_QUOTED_RULING = 30  # blocks, at most
_SKIPPED = 3  # how far a number of another style may jump
_FEWEST_TO_DOUBT, _BEYOND_DOUBT = 5, 10


class _Style(NamedTuple):
    """How a number looks. A document's paragraphs mostly look alike."""

    shape: str
    is_set_apart: bool
    is_automatic: bool
    level: int
    indent: int


_style = lru_cache(_Style)  # so that most comparisons end at identity


@dataclass(slots=True)
class _Candidate:
    place: int
    number: int
    label: int
    style: _Style
    is_quoted: bool
    is_heading: bool


@dataclass(slots=True)
class _Link:
    """The best sequence that ends in a candidate."""

    candidate: _Candidate
    worth: float
    before: _Link | None
    has_usual: bool


def paragraph_numbering(blocks: Sequence[Block], quoted: Sequence[bool]) -> Numbering:
    """The paragraphs that the publisher marked, or else the best rising sequence before the document's last parts."""
    formulas = operative_formulas(blocks)
    if marked := _marked(blocks):
        end = next((place for place in formulas if place > marked[-1].start), len(blocks))
        return Numbering(marked, end, is_certain=True)
    candidates = _candidates(blocks, quoted)
    if not candidates:
        return Numbering()
    lengths = list(accumulate((len(block.text) for block in blocks), initial=0))
    usual = _usual_style(candidates, lengths)
    candidates = [candidate for candidate in candidates if _may_join(candidate.style, usual)]
    links = _links(candidates, usual)
    annexes = (place for place in annex_headings(blocks) if 10 * lengths[place] > lengths[-1])  # not in the contents
    end = _end_of_body(links, formulas[-1:], _QUOTED_RULING) or _end_of_body(links, annexes, len(blocks)) or len(blocks)
    sequence = _best([link for link in links if link.candidate.place < end])
    alike = [c for c in candidates if _is_near(c.style, usual) and c.place < end and not c.is_quoted]
    is_certain = bool(sequence) and end in formulas[-1:]
    if not is_certain and not _is_convincing(sequence, alike, lengths[: end + 1]):
        is_numbered = sum(two.number == one.number + 1 for one, two in pairwise(alike)) >= _FEWEST_TO_DOUBT
        return Numbering(doubt="its numbers form no one sequence, so none is used" * is_numbered)
    doubt = _gaps(sequence)
    if usual.is_automatic:
        sequence = _with_restarts(sequence, alike, blocks)
        if len(sequence) > 1 and blocks[sequence[-1].place].text == blocks[sequence[-1].place].number:
            sequence.pop()  # an empty paragraph that was left at the end
    units = [
        Unit(heading_start(blocks, own.place, before), own.place, own.label, str(own.number))
        for own, before in zip(sequence, [-1, *(candidate.place for candidate in sequence)], strict=False)
    ]
    return Numbering(units, end, is_certain, doubt)


def _marked(blocks: Sequence[Block]) -> list[Unit]:
    units: list[Unit] = []
    for place, block in enumerate(blocks):
        if block.role is Role.PARAGRAPH:
            typed = re.match(r"\[?[0-9]{1,4}[.\]]?(?= |$)", block.text)
            label = block.number or (typed[0] if typed else "")
            if number := re.search(r"\w[\w.]*(?<!\.)", label):
                top = heading_start(blocks, place, units[-1].start if units else -1)
                units.append(Unit(top, place, len(label), number[0]))
    return units


def _candidates(blocks: Sequence[Block], quoted: Sequence[bool]) -> list[_Candidate]:
    found = []
    for place, block in enumerate(blocks):
        if block.number:
            if not (match := _SET_APART.fullmatch(block.number)):
                continue
            number, shape = match[2], f"{match[1]}1{match[3]}"
        elif match := _TYPED.match(block.text):
            number, shape = match[match.lastindex or 0], "usual" if match["square"] else str(match.lastgroup)
        else:
            continue
        if may_be_numbered(block):
            style = _style(shape, bool(block.number), block.is_automatic, block.level, block.indent)
            found.append(_Candidate(place, int(number), match.end(), style, quoted[place], block.is_heading))
    return found


def _usual_style(candidates: list[_Candidate], lengths: list[int]) -> _Style:
    """The style whose own sequence is longest, and reaches over most of the document."""
    by_style = defaultdict(list)
    for candidate in candidates:
        by_style[candidate.style].append(candidate)
    styles = sorted(by_style, key=lambda style: -len(by_style[style]))
    is_plain = not any(style.is_set_apart for style in styles) and styles[0].shape == "usual"
    if len(styles) == 1 or (is_plain and len(by_style[styles[0]]) > 5 * len(by_style[styles[1]])):
        return styles[0]

    def reach(style: _Style) -> float:
        sequence = _best(_links(by_style[style], style))
        length = max(0.5, 1 + _steps(sequence) - 0.9 * sum(candidate.is_heading for candidate in sequence))
        return length * _span(sequence, lengths) * (2 if style.is_automatic else 1)  # what is quoted is often typed

    return max(styles, key=reach)


def _may_join(style: _Style, usual: _Style) -> bool:
    """Authors change their style by accident, but not to "(1)". A typed "12 March" or "2)" is seldom a paragraph."""
    return style.shape == usual.shape or (style.shape != "(1)" and (style.is_set_apart or style.shape == "usual"))


def _is_near(style: _Style, usual: _Style) -> bool:
    return style is usual or (abs(style.indent - usual.indent) <= 1 and style._replace(indent=usual.indent) == usual)


def _links(candidates: list[_Candidate], usual: _Style) -> list[_Link]:
    best: dict[int, _Link] = {}  # by its last number
    last_of_style: dict[_Style, _Candidate] = {}
    links, previous, ceiling = [], None, 0.0
    for candidate in candidates:
        is_usual = _is_near(candidate.style, usual)
        if is_usual:
            worth, before = _reaching(best, candidate.number, ceiling)
        else:
            before = _taken_over(best, candidate, last_of_style.get(candidate.style))
            worth = before.worth if before else 0
            last_of_style[candidate.style] = candidate
        # A number that carries on from a block outside its sequence is likely the rest of a quotation.
        carries_on = previous is not None and previous.number == candidate.number - 1
        carries_on = carries_on and not (before and before.candidate is previous)
        # Quotation marks go astray, so a quoted number may still fill a gap. A typed one extends no sequence.
        if_quoted = 0.8 if is_usual and usual.is_automatic else -0.02
        gain = (if_quoted if candidate.is_quoted else 1) - 0.1 * candidate.is_heading - 0.08 * carries_on
        worth += gain if is_usual else _OTHER_STYLE * gain
        previous = previous if candidate.is_heading else candidate
        links.append(_Link(candidate, worth, before, is_usual or bool(before and before.has_usual)))
        if candidate.number not in best or worth > best[candidate.number].worth:
            best[candidate.number], ceiling = links[-1], max(ceiling, worth)
    return links


def _reaching(best: dict[int, _Link], number: int, ceiling: float) -> tuple[float, _Link | None]:
    """The sequence that is best to go on from, less a cost for the numbers between. None is worth over `ceiling`."""
    worth, before = 0.0, None
    for gap in range(1, min(number, _LARGEST_GAP) + 1):
        cost = min(2, (gap - 1) / 4)
        if ceiling - cost <= worth:
            break
        if (earlier := best.get(number - gap)) and earlier.worth - cost > worth:
            worth, before = earlier.worth - cost, earlier
    return worth, before


def _taken_over(best: dict[int, _Link], candidate: _Candidate, last_alike: _Candidate | None) -> _Link | None:
    """A number of another style may follow directly, unless it is only the next item of a list of its own."""
    if last_alike and 0 < candidate.number - last_alike.number <= _SKIPPED:
        if best[last_alike.number].candidate is last_alike:
            own, direct = best[last_alike.number], best.get(candidate.number - 1)
            return direct if direct and direct.worth > own.worth else own
        if last_alike.number == candidate.number - 1:
            return None
    return best.get(candidate.number - 1)


def _best(links: list[_Link]) -> list[_Candidate]:
    last = max(links, key=lambda link: (link.has_usual, link.worth, link.candidate.place), default=None)
    sequence = []
    while last:
        sequence.append(last.candidate)
        last = last.before
    return sequence[::-1]


def _end_of_body(links: list[_Link], headings: Iterable[int], reach: int) -> int | None:
    """The first of these headings within `reach` of which the numbering does not resume. The others were quoted."""
    previous: dict[int, _Candidate] = {}  # for each candidate's place, the one before it in its style
    last_of_style: dict[_Style, _Candidate] = {}
    places = defaultdict(list)
    for candidate in (link.candidate for link in links if not link.candidate.is_quoted):
        places[candidate.number].append(candidate.place)
        previous[candidate.place] = last_of_style.get(candidate.style, candidate)
        last_of_style[candidate.style] = candidate

    def resumes(last: _Candidate, heading: int) -> bool:
        first = bisect_left(places[last.number + 1], heading)
        for place in places[last.number + 1][first : first + _SKIPPED]:
            is_own = previous[place] is last or previous[place].number != last.number
            if is_own and place - heading <= reach and place < max(places[last.number + 2][-1:], default=0):
                return True
        return False

    leader, passed = None, 0
    for heading in headings:
        while passed < len(links) and links[passed].candidate.place < heading:
            if links[passed].has_usual and (not leader or links[passed].worth >= leader.worth):
                leader = links[passed]
            passed += 1
        if leader and not resumes(leader.candidate, heading):
            return heading
    return None


def _steps(sequence: list[_Candidate]) -> int:
    return sum(two.number == one.number + 1 for one, two in pairwise(sequence))


def _span(sequence: list[_Candidate], lengths: list[int]) -> int:
    return lengths[sequence[-1].place + 1] - lengths[sequence[0].place]


def _is_convincing(sequence: list[_Candidate], alike: list[_Candidate], lengths: list[int]) -> bool:
    """Not a list inside other text, a few dates, or the pieces of many short lists."""
    if len(sequence) < 2 or 2 * _steps(sequence) < len(sequence) - 1:
        return False
    is_long = _steps(sequence) >= _BEYOND_DOUBT
    if is_long and sequence[-1].style.is_automatic:
        return True
    if 2 * len(sequence) < len(alike) and sum(candidate.number == 1 for candidate in alike) > 2:
        chosen = {candidate.place for candidate in sequence}
        leaps = sum(
            two.place in chosen and one.place not in chosen and one.number + 1 == two.number
            for one, two in pairwise(alike)
        )
        if not is_long or leaps > 1:
            return False
    return 3 * _span(sequence, lengths) >= lengths[-1]


def _gaps(sequence: list[_Candidate]) -> str:
    missing = sequence[-1].number - sequence[0].number + 1 - len(sequence)
    if 10 * missing <= len(sequence):
        return ""
    return f"{missing} of the numbers up to {sequence[-1].number} were not found, so their text is under the one before"


def _with_restarts(sequence: list[_Candidate], alike: list[_Candidate], blocks: Sequence[Block]) -> list[_Candidate]:
    """A word processor's count may start again or slip back. What it shows is still the paragraph's number."""
    chosen = {candidate.place: candidate for candidate in sequence}
    runs: list[list[_Candidate]] = []
    for previous, candidate in zip([None, *alike], alike, strict=False):
        if not previous or candidate.number != previous.number + 1:
            runs.append([])
        runs[-1].append(candidate)
    for run in runs:
        first = run[0]
        is_inside = sequence[0].place < first.place and run[-1].place < sequence[-1].place
        is_list = blocks[first.place - 1].text.endswith((":", "-", "—")) or (is_inside and first.number == 1)
        is_joined = any(candidate.place in chosen for candidate in run)
        if is_joined or (not is_list and blocks[first.place].is_sentence):
            chosen |= {candidate.place: candidate for candidate in run}
    return [chosen[place] for place in sorted(chosen)]
