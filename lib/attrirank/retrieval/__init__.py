"""Finds each question's pool of passages."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Hits = NDArray[np.void]
"""Passages, best first, each with its `number` in the corpus and its `score`."""

DENSE, BM25 = "dense", "bm25"
LABEL_COLUMNS = ("title", "paragraph", "text")
_HIT = np.dtype([("number", np.int64), ("score", np.float64)])


def best_hits(numbers: ArrayLike, scores: ArrayLike, k: int) -> Hits:
    """The best `k` of these passages. Ties go to the earlier."""
    hits = np.empty(np.shape(numbers), _HIT)
    hits["number"], hits["score"] = numbers, scores
    if len(hits) > k:
        hits = hits[hits["score"] >= np.partition(hits["score"], -k)[-k]]
    return hits[np.lexsort((hits["number"], -hits["score"]))[:k]]


def merge(parts: Iterable[Hits], k: int) -> Hits:
    """The best `k` of the hits from several parts of a corpus."""
    hits = np.concatenate(list(parts))
    return best_hits(hits["number"], hits["score"], k)
