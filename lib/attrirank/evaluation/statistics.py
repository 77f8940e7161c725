"""Means with intervals and p-values, for which related questions count together. A missing value is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

LEVEL = 0.05
_FEWEST_GROUPS = 5  # fewer would claim a certainty that they do not have


@dataclass(frozen=True)
class Estimate:
    """The mean of a value over questions. The interval leaves out 0 exactly when the p-value is under `LEVEL`."""

    mean: float
    questions: int
    interval: list[float] | None = None
    """95%, or None if there are too few groups."""
    p_value: float | None = None
    """Against a mean of 0."""

    @property
    def is_gain(self) -> bool:
        """Whether it is above 0, beyond chance."""
        return self.interval is not None and self.interval[0] > 0


def estimate(values: Floats, groups: NDArray[np.integer]) -> Estimate:
    """A t-test with groups as the units, which never claims more than flipping the groups' signs could give."""
    known = np.isfinite(values)
    sizes = np.bincount(groups[known])
    totals, sizes = np.bincount(groups[known], values[known])[sizes > 0], sizes[sizes > 0]
    questions, count = int(known.sum()), len(totals)
    mean = float(totals.sum() / questions) if questions else 0.0
    if count < _FEWEST_GROUPS:
        return Estimate(mean, questions)
    from scipy.special import stdtr, stdtrit  # which a run that is only opened need not wait for

    error = float(np.sqrt(np.square(totals - sizes * mean).sum() * count / (count - 1)) / questions)
    margin = float(stdtrit(count - 1, 1 - LEVEL / 2)) * error
    p_value = float(2 * stdtr(count - 1, -abs(mean) / error)) if error else 0.0
    p_value = min(1.0, max(p_value, 2.0 ** (1 - int(np.count_nonzero(totals)))))
    low, high = mean - margin, mean + margin
    return Estimate(mean, questions, [low, high] if p_value < LEVEL else [min(low, 0.0), max(high, 0.0)], p_value)
