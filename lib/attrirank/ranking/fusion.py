"""The blend: a weighted sum of all that is known of a passage. Its weights are learnt from a run's labels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from attrirank.schemas import SIGNALS
from attrirank.text.overlap import overlap

if TYPE_CHECKING:
    from attrirank.ranking.rankers.base import Pool

Floats = NDArray[np.floating]
Weights = Mapping[str, float]

PARTS = ("reranked", "untrained", "similarity")
"""The arms whose scores it has, each standardised over the pool."""
LEARNT = ("untrained", "similarity", *SIGNALS, "length", "wording", "remainder")
"""The re-ranker is not among them: a weight learnt from other folds' rankings would carry this fold's labels."""
CAUTIOUS = dict(zip(PARTS, (1 / 6, 2 / 6, 3 / 6), strict=True))
"""For labels from a model's own answers. With these, even a harmful re-ranker does not fall below similarity."""
START = {"similarity": 1.0, "wording": 0.4}
"""The weights before any label."""

_PULL_TO_START = 3.0
_LEAST_FOR_RERANKER = 0.25


def blend(pool: Pool, weights: Weights) -> list[float]:
    """Each passage's score."""
    names = [name for name, weight in weights.items() if weight]
    return list((features(pool, names) @ [weights[name] for name in names]).tolist())


def features(pool: Pool, names: Sequence[str]) -> Floats:
    """A row a passage, and a column for each name."""
    return np.column_stack([_feature(pool, name) for name in names])


def learn(known: Sequence[Floats], shares: Sequence[Floats]) -> dict[str, float]:
    """The weights under which each question's softmax comes nearest to its `shares`. `known` has its `LEARNT` features.

    Few questions leave them near `START`.
    """
    from scipy.optimize import minimize

    weights = start = np.array([START.get(name, 0) for name in LEARNT])
    if known:
        rows, wanted, sizes = np.concatenate(known), np.concatenate(shares), list(map(len, known))
        firsts = np.cumsum([0, *sizes[:-1]])

        def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
            scores = rows @ weights
            logs = scores - np.repeat(np.logaddexp.reduceat(scores, firsts), sizes)
            loss = -wanted @ logs + _PULL_TO_START * np.square(weights - start).sum()
            return float(loss), (np.exp(logs) - wanted) @ rows + 2 * _PULL_TO_START * (weights - start)

        weights = minimize(loss_and_slope, start, jac=True, method="BFGS").x
    return dict(zip(LEARNT, weights.tolist(), strict=True))


def with_reranker(learnt: Weights) -> dict[str, float]:
    """The trained cross-encoder takes the untrained one's place and weight, so that only one has to run."""
    return {"reranked": max(learnt["untrained"], _LEAST_FOR_RERANKER), **learnt, "untrained": 0.0}


def _feature(pool: Pool, name: str) -> ArrayLike:
    if name in SIGNALS:
        return pool.signals[name]
    if name == "length":
        return np.log1p(list(map(len, pool.texts)))
    if name == "wording":
        return _wording(pool)
    if name == "remainder":
        whole = pool.beside or pool
        return _wording(pool, without=whole.texts[int(np.argmax(blend(whole, START)))])
    return _standardised(pool.known[name], (pool.beside or pool).known[name])


def _wording(pool: Pool, without: str = "") -> Floats:
    beside = pool.beside.texts if pool.beside else ()
    scores = overlap(pool.question, [*beside, *pool.texts], without)
    return _standardised(scores[len(beside) :], scores[: len(beside)] or scores)


def _standardised(scores: Sequence[float], scale: Sequence[float]) -> Floats:
    """A missing score is the lowest."""
    spread = np.std(scale) if np.ptp(scale) else 1
    return np.asarray((np.nan_to_num(scores, neginf=min(scale)) - np.mean(scale)) / spread)
