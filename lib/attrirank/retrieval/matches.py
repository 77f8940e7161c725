"""What one question's hits say about any passage: of itself, of its neighbours, and of the passages that cite it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from attrirank.retrieval import BM25, DENSE, Hits, best_hits, merge
from attrirank.retrieval.structure import Numbers, Structure
from attrirank.schemas import SIGNALS

Floats = NDArray[np.floating]
Signals = dict[str, Floats]
"""A value for each of some passages, by the names in `SIGNALS`."""

_DEPTH = 200
_NEAR, _FAR = (-3, -2, 2, 3), (-8, -7, -6, -5, -4, 4, 5, 6, 7, 8)
_RESERVED_SHARE = 5  # each plain order's best fill a fifth of a pool, so that the pool can be put into that order
HYBRID = {DENSE: 1.0, BM25: 1.0}
IN_CONTEXT = HYBRID | {"before": 0.3, "after": 0.3, "near": 0.3, "cited_by": 2.0}
"""The weights by which two retrievers' pool is chosen."""


def search_depth(pool: int) -> int:
    """How many hits each retriever gives, for a pool of this size."""
    return max(_DEPTH, pool)


def weighted(signals: Mapping[str, ArrayLike], weights: Mapping[str, float]) -> Floats:
    """The sum of the signals that have weights."""
    return np.asarray(sum(weight * np.asarray(signals[name], float) for name, weight in weights.items()))


class Matches:
    """`hits` are by retriever. A hit's strength is its lead over the last one, in standard deviations of them all."""

    def __init__(self, hits: Mapping[str, Hits], structure: Structure) -> None:
        self._hits, self._structure = hits, structure
        self._strengths = {name: _Sums(h["number"], self.strength(name, h["score"])) for name, h in hits.items()}
        self._both = _Sums(
            np.concatenate([own.numbers for own in self._strengths.values()]),
            np.concatenate([own.values for own in self._strengths.values()]),
        )
        places, cited, shares = structure.links_from(self._both.numbers)
        self._cited_by = _Sums(cited, shares * self._both.values[places])

    def strength(self, retriever: str, scores: ArrayLike) -> Floats:
        """Any scores of a retriever, on the scale of its hits."""
        own = self._hits[retriever]["score"]
        if retriever == BM25:  # non-matching passages score 0, and set the scale so that even a sole match has a lead
            depth = min(_DEPTH, len(self._structure.documents))
            own = np.pad(own, (0, max(0, depth - len(own))))
        return np.asarray((np.asarray(scores) - own[-1]) / (own.std() if np.ptp(own) else 1))

    def pool(self, size: int) -> Hits:
        """A lone retriever's best hits with its own scores, or the best of two by `IN_CONTEXT`."""
        if len(self._hits) == 1:
            return merge(self._hits.values(), size)
        matched = self._both.numbers
        around = self._structure.neighbours(matched, (-1, 1, *_NEAR))
        numbers = np.unique(np.concatenate([matched, around[around >= 0], self._cited_by.numbers]))
        scores = weighted(self.signals(numbers), IN_CONTEXT)
        plain = [*self._hits.values(), best_hits(matched, self._both.values, size)]
        is_reserved = np.isin(numbers, np.concatenate([hits["number"][: size // _RESERVED_SHARE] for hits in plain]))
        others = best_hits(numbers[~is_reserved], scores[~is_reserved], size - is_reserved.sum())
        return merge([best_hits(numbers[is_reserved], scores[is_reserved], size), others], size)

    def signals(self, numbers: Numbers) -> Signals:
        """Those of any passages of the corpus."""
        numbers = np.asarray(numbers, np.int64)  # an empty array defaults to floats, which cannot index

        def around(*offsets: int) -> Floats:
            return np.asarray(self._both.at(self._structure.neighbours(numbers, offsets)).mean(axis=1))

        found: Signals = dict.fromkeys(SIGNALS, np.zeros(len(numbers)))
        found |= {name: strengths.at(numbers) for name, strengths in self._strengths.items()}
        return found | {
            "before": around(-1),
            "after": around(1),
            "near": around(*_NEAR),
            "far": around(*_FAR),
            "document": self._best_in_document(numbers),
            "cited": np.log1p(self._structure.times_cited[numbers]),
            "cited_by": np.log1p(self._cited_by.at(numbers)),
        }

    def _best_in_document(self, numbers: Numbers) -> Floats:
        strongest_first = np.argsort(-self._both.values)
        matched = self._structure.documents[self._both.numbers[strongest_first]]
        documents, firsts = np.unique(matched, return_index=True)
        best = self._both.values[strongest_first[firsts]] * self._structure.has_company[documents]
        return _Sums(documents, best).at(self._structure.documents[numbers])


class _Sums:
    """The sum of the values of each number. Any other number has 0."""

    def __init__(self, numbers: Numbers, values: Floats) -> None:
        self.numbers, places = np.unique(numbers, return_inverse=True)
        self.values = np.bincount(places, values).astype(float)

    def at(self, numbers: Numbers) -> Floats:
        if not len(self.numbers):
            return np.zeros(numbers.shape)
        places = self.numbers.searchsorted(numbers).clip(max=len(self.numbers) - 1)
        return np.asarray(np.where(self.numbers[places] == numbers, self.values[places], 0))
