"""Reads citations as lawyers write them, such as "Copland v. the United Kingdom, § 42", by the documents' titles."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from attrirank.citations.markers import AND, PINPOINT_NUMBERS, RANGE, Citations, any_space, listed_numbers
from attrirank.types import Passage

Words = tuple[str, ...]

_NUMBERS = rf"\d{{1,4}}(?:(?:{AND}|{RANGE})\d{{1,4}}(?! [A-Z][a-z]+ \d{{4}})\b){{0,50}}"  # "§ 42, 3 April 2007"
_SIGN = r"(?:§ ?§|§|¶¶?|\b[Pp]aras?\.?|\b[Pp]aragraphs?)"
_PARAGRAPHS = re.compile(
    any_space(
        rf"(?P<article>\b(?:Articles?|Art\.|Rule) \d+ )?"
        rf"(?:{_SIGN} ?(?P<plain>{_NUMBERS})|(?:\bat|{_SIGN}) (?P<square>{PINPOINT_NUMBERS}))"
        rf"(?P<own> (?:above|below)\b)?"
    )
)
_NAME_CHARACTERS = 250  # how far before its paragraph's number a case may be named
_FILLERS = frozenset({"case", "of", "the"})
_AFTER_A_SHORT_NAME = frozenset({"cited", "above", "both", "all", "supra", "judgment", "gc"})


@dataclass(frozen=True)
class Pinpoint:
    """Paragraphs of one case. If its title is not known, `case` has the words that name it."""

    case: str | Words
    paragraphs: list[str]
    wording: str
    """The citation's end, as it was written."""


class CaseNames:
    """Finds the cases with these titles in a text.

    An applicant's name alone stands for a case just before the paragraph's number, or if `few` anywhere near it.
    """

    def __init__(self, titles: Iterable[str], *, few: bool = False) -> None:
        names = {title: words for title in titles if (words := _words(title))}
        self._in_full = _Names(names)
        self._applicants = _Names({title: w[: w.index("v", 1)] for title, w in names.items() if "v" in w[1:]})
        self._few = few

    def pinpoints(self, text: str) -> Iterator[Pinpoint]:
        """Each citation of a case's paragraphs, in order."""
        start, case = 0, None
        for match in _PARAGRAPHS.finditer(text):
            if match["article"] or match["own"]:
                continue
            before, start = text[max(start, match.start() - _NAME_CHARACTERS) : match.start()], match.end()
            if case := self._case_named(_words(before), case):
                numbers = listed_numbers(match["plain"] or match["square"])
                yield Pinpoint(case, list(map(str, numbers)), before[-40:] + match[0])

    def _case_named(self, words: Words, earlier: str | Words | None) -> str | Words | None:
        """The title that `words` name last, the words themselves if they name another case, or None."""
        if "ibid" in words:
            return earlier
        end, titles = self._in_full.last_in(words)
        if titles and "v" not in words[end:]:
            return titles[0] if len(titles) == 1 and not _is_sequel(words[end:]) else words
        end, titles = self._applicants.last_in(words)
        is_last = _AFTER_A_SHORT_NAME.issuperset(words[end:])
        if len(titles) == 1 and (is_last or (self._few and "v" not in words)):
            return titles[0]
        return words if "v" in words else None


class _Names:
    """Names, filed under their first word."""

    def __init__(self, names: dict[str, Words]) -> None:
        self._by_first_word: dict[str, dict[Words, list[str]]] = defaultdict(dict)
        for title, name in names.items():
            self._by_first_word[name[0]].setdefault(name, []).append(title)

    def last_in(self, words: Words) -> tuple[int, list[str]]:
        """Where the last name ends, and the titles that have it. Of two that end together, the longer is taken."""
        found = [
            (start + len(name), len(name), titles)
            for start, word in enumerate(words)
            for name, titles in self._by_first_word.get(word, {}).items()
            if words[start : start + len(name)] == name
        ]
        end, _, titles = max(found, default=(0, 0, []))
        return end, titles


def read_case_citations(text: str, passages: Sequence[Passage]) -> Citations:
    """The passages that `text` names by title and paragraph. Naming a paragraph that is not among them is invalid."""
    places: dict[tuple[str | Words, str], int] = {
        (passage.title, passage.paragraph): place
        for place, passage in enumerate(passages)
        if passage.title and passage.paragraph
    }
    names = CaseNames((passage.title for passage in passages if passage.paragraph), few=True)
    cited = {
        (pinpoint.case, paragraph): None
        for pinpoint in (names.pinpoints(text) if places else ())
        if not any(pinpoint.wording in passage.text for passage in passages)  # which the answer only quotes
        for paragraph in pinpoint.paragraphs
    }
    positions = [places[key] for key in cited if key in places]
    return Citations(positions, len(cited) - len(positions))


def _is_sequel(following: Words) -> bool:
    """ "Navalnyy v. Russia (no. 2)" is another case than "Navalnyy v. Russia". An application's number is longer."""
    return len(following) > 1 and following[0] == "no" and len(following[1]) == 1


def _words(text: str) -> Words:
    """Lower case, with no accents."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    words = re.findall(r"\w+", plain.casefold().replace("ı", "i"))
    return tuple("v" if word == "vs" else word for word in words if word not in _FILLERS)
