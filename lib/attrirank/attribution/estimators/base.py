"""An estimator picks subsets of passages to remove, and has an engine score the answer without each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrirank.engines.base import Engine, LogProbs
from attrirank.engines.prefix_tree import Branch, walk
from attrirank.types import Tokens

if TYPE_CHECKING:
    from attrirank.generation.prompt import Prompt

Subset = tuple[int, ...]
"""The positions of the passages that are removed."""


class Estimator(ABC):
    """Unless it says otherwise, each subset's prompt is scored exactly."""

    name: str
    version = 1
    """Raised when its scores change, so that a run never mixes old ones with new."""

    @abstractmethod
    def subsets(self, passages: int, seed: int = 0) -> list[Subset]:
        """The subsets of so many passages. The first removes none."""

    def score(self, engine: Engine, answers: Sequence[tuple[Prompt, Tokens]], seed: int = 0) -> list[LogProbs]:
        """For each answer to a prompt, the log-probability of each token (a column) without each subset (a row)."""
        return engine.score_many([(self._prompts(prompt, seed), answer) for prompt, answer in answers])

    def branches(self, prompt: Prompt, answer: Tokens, seed: int = 0) -> list[Branch]:
        """What `score` encodes for one answer, once shared prefixes are left out."""
        return walk(self._prompts(prompt, seed), answer)[1]

    def _prompts(self, prompt: Prompt, seed: int) -> list[Tokens]:
        return [prompt.tokens(subset) for subset in self.subsets(len(prompt.passages), seed)]
