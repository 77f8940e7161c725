"""What a fit minimises: each pair's squared error, or each question's listwise loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from attrirank.config.settings import Config
from attrirank.ranking.targets import shares_of, standardised
from attrirank.training.examples import Examples, count_questions_per_step


class Objective(ABC):
    """The examples fall into `units`, of which a step takes `per_step`. The scores have mean 0 and spread 1."""

    units: int
    per_step: int

    @abstractmethod
    def places(self, batch: Sequence[int]) -> list[int]:
        """The examples of these units."""

    @abstractmethod
    def losses(self, batch: Sequence[int], scores: Tensor) -> Tensor:
        """Each unit's loss, from the scores of their examples."""

    @abstractmethod
    def final_scale(self, mean: float, spread: float) -> tuple[float, float]:
        """The mean and spread that the fitted scores are given, if they began with these."""


class SquaredError(Objective):
    """A unit is a pair. The fitted scores predict the labels."""

    def __init__(self, examples: Examples, config: Config) -> None:
        self._labels, self._mean, self._spread = standardised(examples.labels)
        self.units, self.per_step = len(examples), config.batch_size

    def places(self, batch: Sequence[int]) -> list[int]:
        return list(batch)

    def losses(self, batch: Sequence[int], scores: Tensor) -> Tensor:
        return (scores - scores.new_tensor(self._labels[list(batch)])).square()

    def final_scale(self, mean: float, spread: float) -> tuple[float, float]:
        return self._mean, self._spread


class Listwise(Objective):
    """A unit is a question. Its loss is the cross-entropy of its scores' softmax against its labels' shares."""

    def __init__(self, examples: Examples, config: Config) -> None:
        self._labels, self._firsts = examples.labels, examples.first_pairs
        self.units, self.per_step = len(self._firsts) - 1, count_questions_per_step(config)

    def places(self, batch: Sequence[int]) -> list[int]:
        return [place for unit in batch for place in range(self._firsts[unit], self._firsts[unit + 1])]

    def losses(self, batch: Sequence[int], scores: Tensor) -> Tensor:
        labels, ends = self._labels[self.places(batch)], np.cumsum([0, *(len(self.places([unit])) for unit in batch)])
        lists = [(scores[first:end], shares_of(labels[first:end])) for first, end in pairwise(ends)]
        return torch.stack([-own.log_softmax(0) @ own.new_tensor(shares) for own, shares in lists])

    def final_scale(self, mean: float, spread: float) -> tuple[float, float]:
        return mean, spread


OBJECTIVES: dict[str, Callable[[Examples, Config], Objective]] = {"mse": SquaredError, "listwise": Listwise}
