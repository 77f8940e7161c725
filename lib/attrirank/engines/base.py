"""An engine does two things, generate and score, and both in token ids unless its model's are not known."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from attrirank.errors import RunError
from attrirank.types import Tokens

if TYPE_CHECKING:
    from attrirank.config.settings import ModelSettings
    from attrirank.models.hub import Model

LogProbs = NDArray[np.float32]
Scoring = tuple[Sequence[Tokens], Tokens]
"""Prompts, and the one answer that follows each."""


class NoAnswerError(RunError):
    """One prompt has no answer, but other prompts may. The message gives the reason and quotes no user text."""

    @classmethod
    def from_unfinished_reasoning(cls, answer_tokens: int) -> Self:
        """Return the error for output that has reasoning and no final answer."""
        return cls(f"The model's reasoning reached no answer within {answer_tokens} tokens. Raise answer_tokens.")


class Engine(ABC):
    """A loaded language model. `counts` has the tokens that it has scored, and how many of those came from a cache."""

    chats = False
    """It answers with `chat`, and cannot `generate`."""
    shares_prefixes = True
    """What several prompts begin with is encoded once."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    @abstractmethod
    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        """The greedy continuation of each prompt, up to but without the first token in `stop`."""

    def chat(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        """The final answer to each user message, without reasoning, from a model whose tokens are not known."""
        raise NotImplementedError("Only an engine that `chats` can do this")

    @abstractmethod
    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        """The log-probability of each token of `answer` (a column) after each prompt (a row)."""

    def score_many(self, scorings: Sequence[Scoring]) -> list[LogProbs]:
        """`score` for several answers. An engine that gains from having them all at once overrides this."""
        return [self.score(prompts, answer) for prompts, answer in scorings]

    def score_masked(self, context: Tokens, tail: Tokens, answer: Tokens, hidden: Sequence[range]) -> LogProbs:
        """As `score`, but `context` is encoded once, and for each row a part of it is cut out after that."""
        raise NotImplementedError("Only the torch engine can do this")

    def _count(self, prompts: Sequence[Tokens], answer: Tokens, cached: int) -> None:
        self.counts.update(tokens=sum(len(prompt) + len(answer) for prompt in prompts), cached_tokens=cached)


class EngineKind(ABC):
    """What is known of an engine without importing its library."""

    name: str
    library: str
    """The module that must be installed."""
    best_on: tuple[str, ...]
    """The devices on which `engine=auto` may choose it."""
    answers_at_once: int
    scorings_at_once: int
    """How many questions it must be given together to be kept busy, when it answers and when it scores."""
    splits_models = False
    """It can spread one model over several GPUs."""

    def find(self, name: str, settings: ModelSettings, revision: str | None = None) -> Model:
        """The model of that name, at the `revision` that a run has for it."""
        from attrirank.models.hub import Model
        from attrirank.models.served import Companion

        return Model.find(name, None if Companion.of(revision) else revision)

    def check(self, model: Model, settings: ModelSettings) -> None:  # noqa: B027
        """Refuse, by name, a model that it cannot score exactly."""

    def notes(self, model: Model) -> list[str]:
        """What a user should know of how it runs the model."""
        return []

    def held(self, model: Model, *, scoring: bool) -> Model | None:
        """The weights that a process holds in order to answer, or for `scoring`. Without any, it needs no GPU."""
        return model

    @abstractmethod
    def load(self, model: Model, settings: ModelSettings, window: int) -> Engine:
        """Load `model`, for prompts and answers of up to `window` tokens."""
