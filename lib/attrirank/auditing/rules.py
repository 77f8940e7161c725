"""Decides the cases that need no judge, or that a small one gets wrong in a long sentence."""

import re

from attrirank.text.evidence import flips_negation
from attrirank.text.terms import terms

_WORD = re.compile(r"\d++(?:[,\s]\d{3}(?!\d))*+(?:\.\d++)*+|[^\W\d]++")
_SIGN = re.compile(r"[%$€£¥<>≤≥?]")
_ROUGHLY = frozenset({"about", "almost", "approximately", "around", "nearly", "over", "roughly", "some", "under"})


def is_copy(sentence: str, claim: str) -> bool:
    """Whether the two have the same words and signs in the same order."""
    return _words(sentence) == _words(claim) and _SIGN.findall(sentence) == _SIGN.findall(claim)


def is_altered(sentence: str, claim: str) -> bool:
    """Whether the claim runs like the sentence, but for a negation or a number."""
    return flips_negation(sentence, claim) or _swaps_number(_words(sentence), _words(claim))


def _words(text: str) -> list[str]:
    return [re.sub(r"[,\s]", "", word) for word in _WORD.findall(text.casefold())]


def _swaps_number(sentence: list[str], claim: list[str]) -> bool:
    """Each has a number that the other lacks, in the same setting: "130 hours" and "330 hours"."""
    return not _settings(sentence, set(claim)).isdisjoint(_settings(claim, set(sentence)))


def _settings(words: list[str], known: set[str]) -> set[tuple[str, str]]:
    """For each exact number that is not `known`, the unit after it, or else what it numbers, or else both words."""
    found = set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word[0].isdecimal() and word not in known and before not in _ROUGHLY:
            found.add(("", after) if terms(after) else (before, "") if terms(before) else (before, after))
    return found
