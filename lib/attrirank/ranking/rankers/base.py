"""An arm is one way to order a pool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from attrirank.config.settings import Config
    from attrirank.models.cross_encoder.reranker import Reranker


@dataclass(frozen=True)
class Pool:
    """A question's passages. `known` has the scores that some arms have already given them."""

    question_id: str
    question: str
    passage_ids: Sequence[str]
    texts: Sequence[str]
    known: Mapping[str, Sequence[float]]
    signals: Mapping[str, ArrayLike] = field(default_factory=dict)
    """What retrieval knows of each."""
    fold: int | None = None
    """The fold whose re-ranker never saw the question. None stands for the final re-ranker."""
    beside: Pool | None = None
    """If these are a question's gold passages, its pool, on whose scale they are placed."""


@dataclass(frozen=True)
class Rankers:
    """What arms score with. Models are loaded when they are first asked for."""

    fitted: Callable[[int | None], Reranker]
    """The re-ranker of a fold."""
    stock: Callable[[str], Reranker]
    """The cross-encoder that an arm names, by the arm's name."""
    weights: Mapping[int | None, Mapping[str, float]] = field(default_factory=dict)
    """The blend's, for each fold."""
    seed: int = 0


class Arm:
    """Unless it says otherwise, it orders alike for every language model, and shares its tables with such arms."""

    name: str
    description: str
    rankings, gold_scores = "arm_rankings", "gold_scores"
    """The tables of a run that hold its pools, and its scores for the gold passages."""
    answers: str | None = "arm_answers"
    """The table that holds the answers from its order, if it has any."""
    parts: tuple[str, ...] = ()
    """The arms whose scores it combines. Such an arm is ranked after them, and needs tables of its own."""
    per_model = False
    """Each language model has its own."""
    uses_fits = False
    deployable = False
    """`search`, `rerank` and `ask` can use it."""

    def applies(self, config: Config) -> bool:
        """Whether a run with these settings can have it."""
        return True

    def cross_encoder(self, config: Config) -> str | None:
        """The stock cross-encoder that it runs."""
        return None

    def source(self, config: Config, model: str) -> tuple[str, str]:
        """The arm and the language model whose rankings `model` has in this arm."""
        return self.name, model

    def needs(self, rankers: Rankers) -> set[str]:
        """The parts and signals that it reads."""
        return set()

    def score_all(self, pools: Sequence[Pool], rankers: Rankers) -> list[list[float]]:
        """The scores of several pools of one fold."""
        return [self.score(pool, rankers) for pool in pools]

    def score(self, pool: Pool, rankers: Rankers) -> list[float]:
        """A score for each passage. The pool's `known` has those of the arm's `parts`."""
        raise NotImplementedError(f"The arm {self.name} takes its scores from elsewhere")


class CrossEncoded(Arm):
    """A cross-encoder reads all the pools in one batch."""

    deployable = True

    def reranker(self, rankers: Rankers, fold: int | None) -> Reranker:
        """The one for the pools of that fold."""
        raise NotImplementedError

    def score_all(self, pools: Sequence[Pool], rankers: Rankers) -> list[list[float]]:
        pairs = [(pool.question, text) for pool in pools for text in pool.texts]
        scores = iter(self.reranker(rankers, pools[0].fold).score(pairs))
        return [list(islice(scores, len(pool.texts))) for pool in pools]
