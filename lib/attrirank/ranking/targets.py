"""Turns one question's labels into the targets of a regression or a listwise loss."""

import numpy as np
from numpy.typing import NDArray

_SHARPNESS = 2


def standardised(labels: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
    """Labels of mean 0 and spread 1, and the mean and spread that they had."""
    mean, spread = float(labels.mean()), float(labels.std()) if np.ptp(labels) else 1.0
    return (labels - mean) / spread, mean, spread


def shares_of(labels: NDArray[np.float64]) -> NDArray[np.float64]:
    """One question's labels as shares that sum to 1. Nearly all goes to the few that stand out."""
    scaled = standardised(labels)[0]
    powers = np.exp(_SHARPNESS * (scaled - scaled.max()))
    return np.asarray(powers / powers.sum())
