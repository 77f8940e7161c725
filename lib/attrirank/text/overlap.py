"""How much of a text some passages repeat, in words and in pairs of neighbouring words."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from math import fsum, log

from attrirank.text.terms import terms

_LENGTH_POWER = 0.7  # at 0.5, as in a cosine, long passages win whatever they say
_TEXTS_KEPT = 512


def overlap(text: str, passages: Sequence[str], without: str = "") -> list[float]:
    """For each passage, the weight that it shares with `text`, for its size. What few of them hold weighs most.

    The words and pairs of `without` do not count as shared.
    """
    wanted, held = _phrases(text) - _phrases(without), list(map(_phrases, passages))
    holding = Counter(chain.from_iterable(held))
    by_count = [log(1 + (len(held) - count + 0.5) / (count + 0.5)) for count in range(len(held) + 1)]

    def weight(phrases: frozenset[str]) -> float:
        return fsum(map(by_count.__getitem__, map(holding.__getitem__, phrases)))

    return [weight(own & wanted) / (weight(own) or 1) ** _LENGTH_POWER for own in held]


@lru_cache(_TEXTS_KEPT)
def _phrases(text: str) -> frozenset[str]:
    words = terms(text)
    return frozenset(chain(words, map(" ".join, pairwise(words))))
