"""Reads an answer as a list of claims, each with what it cites."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attrirank.citations.cases import read_case_citations
from attrirank.citations.markers import Citations, read_citations
from attrirank.citations.removal import without_footnotes, without_sources
from attrirank.text.sentences import sentences
from attrirank.types import Passage

_BRACKETS = re.compile(r"[^\S\n]?(?:\[([^\[\]\n]{1,400}+)\]|\(([^()\n]{1,400}+)\))")
_ALSO = re.compile(r"\balso ")
_LIST_MARK = r"(?:[-*•#>]++|\(?(?:\d{1,3}|[a-h]|[ivx]{1,4})[.)])\s++"
_LINK = (
    r"yes|no|also|however|moreover|furthermore|additionally|in addition|therefore|thus|consequently|accordingly|finally"
    r"|lastly|first(?:ly)?|second(?:ly)?|third(?:ly)?|similarly|likewise|specifically|in particular|indeed|overall"
    r"|for (?:example|instance)|in (?:summary|conclusion|short)"
)
# What is left of "According to Doc 1," or "Doc 1 states that" once the citation is gone.
_SOURCE = r"(?:the (?:provided |given )?(?:documents?|passages?|sources?|context))?"
_POINTER = rf"(?:according to|based on|(?:as \w+ )?in|from) ?{_SOURCE}"
_SAYS = rf"{_SOURCE} ?(?:states?|says?|notes?|explains?|shows?|confirms?|indicates?|mentions?) that "
_OPENING = re.compile(rf"(?:{_LIST_MARK}|(?:{_LINK}|{_POINTER})?[,:]\s++|{_SAYS}){{1,5}}", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """A sentence of an answer."""

    written: str
    text: str
    """What it asserts: the sentence less its citations, and less opening words such as "However,"."""
    citations: Citations


def read_claims(answer: str, passages: Sequence[Passage]) -> list[Claim]:
    """The answer may cite by number, by the passages' ids, or by the names of cases and their paragraphs.

    Citations that stand alone belong to the sentence before them.
    """
    answer = without_footnotes(answer)
    places = {passage.id: place for place, passage in enumerate(passages) if not passage.id.isdecimal()}
    numbered = read_citations(_split_ids(answer, places)[0], len(passages))
    parts: list[list[str]] = []
    for sentence in sentences(answer):
        if any(map(str.isalnum, without_sources(_split_ids(sentence, places)[0]))):
            parts.append([sentence])
        elif parts:
            parts[-1].append(sentence)
    claims = []
    for written in map(" ".join, parts):
        text, by_id = _split_ids(written, places)
        if numbered.positions or numbered.invalid:
            others = read_citations(text, len(passages))
        else:
            others = read_case_citations(text, passages)
        cited = list(dict.fromkeys([*others.positions, *by_id]))
        claims.append(Claim(written, _asserted(text), Citations(cited, others.invalid)))
    return claims


def _split_ids(text: str, places: Mapping[str, int]) -> tuple[str, list[int]]:
    """The text without the brackets that hold only passages' ids, and the places of those passages."""
    cited: list[int] = []

    def take(brackets: re.Match[str]) -> str:
        inside = (brackets[1] or brackets[2]).strip()
        names = [inside] if inside in places else [name.strip() for name in re.split("[,;]", inside)]
        is_clause = brackets[2] and len(inside) < 4  # such as the "(a)" of "Article 5 § 1 (a)"
        if is_clause or not all(name in places for name in names):
            return brackets[0]
        cited.extend(places[name] for name in names)
        return ""

    return _BRACKETS.sub(take, text), cited


def _asserted(sentence: str) -> str:
    plain = " ".join(without_sources(sentence).replace("**", "").split())
    if "but also" not in plain:
        plain = _ALSO.sub("", plain)  # it points at the sentence before, which the judge does not see
    if (opening := _OPENING.match(plain)) and any(map(str.isalnum, rest := plain[opening.end() :])):
        return rest[0].upper() + rest[1:]
    return plain
