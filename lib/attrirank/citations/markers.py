"""Reads the numbered citations in an answer, in the forms that models write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

RANGE = r"(?: ?[-‑–—] ?| to )"
AND = r"(?: ?[,;&，、] ?(?:and )?| and )"
_WORD = r"(?:doc(?:ument)?|source|passage|context|ref(?:erence)?)s?\.?[ _]?#?"
_UNBRACKETED_WORD = r"(?:doc(?:ument)?|(?-i:Source|Passage))s?\.? ?#?"  # "funding source 2" cites nothing


def any_space(pattern: str) -> str:
    """Models and word processors also write spaces that do not break."""
    return pattern.replace("[ _]", "(?: |_)").replace(" ", r"[^\S\n]")


def _list_after(word: str) -> str:
    item = rf"(?:{word})?\d{{1,3}}(?!\d)"  # four digits in brackets are a law report's year
    return rf"{item}(?:(?:{AND}|{RANGE}){item}){{0,50}}"


def _labelled(word: str) -> str:
    return rf"(?={word}\d){_list_after(word)}"


_LEAD = r"(?:(?:citation|cite|source|reference|see)s?:? )?"
_SQUARE = rf"[\[【] ?{_LEAD}\^?{_list_after(_WORD)}(?:†[^\[\]【】\n]{{0,80}})? ?[\]】]"
BRACKETED = any_space(rf"{_SQUARE}|[(（] ?{_LEAD}{_labelled(_WORD)} ?[)）]")

# Common-law judgments are cited by a paragraph's number in square brackets, which names no passage of the prompt.
_REPORT = r"\[\d{4}\](?: \d{1,2})?(?: [a-z]{2,6}){1,2} \d{1,5}(?: \(\w{1,9}\))?,?"  # [2019] EWHC 12 (Ch)
PINPOINT_NUMBERS = rf"\[\d{{1,4}}(?:{RANGE}\d{{1,4}})?\](?:(?:{AND}|{RANGE})\[\d{{1,3}}\]){{0,50}}"
_PINPOINT = any_space(rf"(?:\b(?:at|paras?\.?|paragraphs?)|{_REPORT}) {PINPOINT_NUMBERS}")
_UNBRACKETED = any_space(rf"(?<![a-z]){_labelled(_UNBRACKETED_WORD)}")
_CITATION = re.compile(rf"(?P<pinpoint>{_PINPOINT})|[^\S\n]?(?:{BRACKETED}|{_UNBRACKETED})", re.IGNORECASE)
_NUMBERS = re.compile(any_space(rf"(\d+)(?:\]?{RANGE}\[?(?:{_WORD})?(\d+))?"), re.IGNORECASE)
_LONGEST_RANGE = 1000


@dataclass(frozen=True)
class Citations:
    """What an answer cites."""

    positions: list[int]
    """The cited passages' places in the prompt, from 0, once each in order of first citation."""
    invalid: int
    """How many distinct citations name no passage."""


def read_citations(text: str, passages: int) -> Citations:
    """The citations in `text`, for a prompt of so many passages."""
    numbers: dict[int, None] = {}
    for citation in _CITATION.finditer(text):
        if not citation["pinpoint"]:
            numbers |= dict.fromkeys(listed_numbers(citation[0].partition("†")[0]))
    positions = [number - 1 for number in numbers if 1 <= number <= passages]
    return Citations(positions, len(numbers) - len(positions))


def strip_citations(text: str) -> str:
    """`text` without its citations."""
    return _CITATION.sub(lambda match: match["pinpoint"] or "", text)


def listed_numbers(listing: str) -> Iterator[int]:
    """The numbers of a list such as "2, 4-6". Lawyers write 134-35 for 134 to 135."""
    for first, last in _NUMBERS.findall(listing):
        if 0 < len(last) < len(first) and (in_full := first[: -len(last)] + last) > first:
            last = in_full
        low, high = sorted((int(first), int(last or first)))
        yield from range(low, high + 1)[:_LONGEST_RANGE]
