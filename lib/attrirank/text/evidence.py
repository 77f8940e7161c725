"""Chooses what a small judge reads.

An NLI classifier has learnt from premises of one sentence. Given a paragraph, it rejects even a quotation from it.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from difflib import SequenceMatcher
from functools import lru_cache
from math import log

from attrirank.citations.removal import without_sources
from attrirank.text.sentences import sentences
from attrirank.text.terms import terms

_NEGATIONS = ({"not"}, {"no"}, {"never"})
_SAME_AROUND = 2  # words on each side of a negation


@lru_cache(1024)
def claims(text: str) -> list[str]:
    """The sentences of a text, less the brackets that name their sources."""
    plain = (without_sources(sentence) for sentence in sentences(text))
    return [sentence for sentence in plain if any(map(str.isalnum, sentence))]


def evidence(premise: str, claim: str) -> list[str]:
    """The sentence of `premise` that is nearest to `claim`, and then the nearest two together."""
    found = claims(premise)
    weights = closeness(list(map(_terms, found)), set(terms(claim)))
    nearest = sorted(range(len(found)), key=lambda place: (-weights[place], len(found[place])))[:2]
    if not nearest or flips_negation(found[nearest[0]], claim):
        return []
    return list(dict.fromkeys([found[nearest[0]], " ".join(found[place] for place in sorted(nearest))]))


def closeness(found: Sequence[Set[str]], asked: Set[str]) -> list[float]:
    """For each sentence's terms, the weight of those that it shares with a claim. A rare term weighs more."""
    shared = [asked & sentence for sentence in found]
    spread = Counter(term for common in shared for term in common)
    return [sum(log(1 + len(found) / spread[term]) for term in sorted(common)) for common in shared]


@lru_cache(8192)
def _terms(sentence: str) -> frozenset[str]:
    return frozenset(terms(sentence))


def flips_negation(sentence: str, claim: str) -> bool:
    """Whether the two run alike but for a negation. In a long sentence, a small judge overlooks that."""
    one, other = (re.findall(r"\w+", text.casefold().replace("cannot", "can not")) for text in (sentence, claim))
    steps = SequenceMatcher(None, one[:200], other[:200], autojunk=False).get_opcodes()
    for before, (kind, first, last, start, end), after in zip(steps, steps[1:], steps[2:], strict=False):
        is_amid_copy = min(before[2] - before[1], after[2] - after[1]) >= _SAME_AROUND
        if kind in ("insert", "delete") and is_amid_copy and set(one[first:last] + other[start:end]) in _NEGATIONS:
            return True
    return False
