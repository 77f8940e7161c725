"""C-LIME's linear model."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from attrirank.attribution.estimators.base import Subset


def fit(subsets: Sequence[Subset], logprobs: NDArray[np.floating], passages: int) -> NDArray[np.float64]:
    """How much removing each passage (a row) lowers the log-probability of each answer token (a column).

    This is weighted least squares with an intercept, in which each subset size has the same total weight. The fit is
    linear in its target, so the mean of any columns is the fit to those tokens' mean log-probability.
    """
    removed = np.zeros((len(subsets), 1 + passages))
    removed[:, 0] = 1
    for row, subset in zip(removed, subsets, strict=True):
        row[[1 + position for position in subset]] = 1
    of_size = Counter(map(len, subsets))
    root_weights = np.array([[of_size[len(subset)] ** -0.5] for subset in subsets])
    coefficients = np.linalg.lstsq(removed * root_weights, logprobs * root_weights)[0]
    return np.asarray(-coefficients[1:], dtype=np.float64)
