"""The stages of a run, in order, and the goals that choose among them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from attrirank.registry import Registry

if TYPE_CHECKING:
    from attrirank.config.settings import Config


@dataclass(frozen=True)
class Stage:
    """Its work is planned by the module of its name in `attrirank.pipeline.stages`."""

    name: str
    version: int
    """Raise it with any change to the stage's results, so that no resumed run keeps the old ones."""
    tables: tuple[str, ...]
    """The folders of a run that it fills."""
    gpus: Callable[[Config], float] = lambda _: 0
    """The GPUs of each of its workers that holds a model."""


def _language_gpus(config: Config) -> float:
    return config.gpus


_SEARCH_GPUS = 0.25  # a search worker needs about 2 GiB of a GPU, and spends most of its time on the CPU
_INDEX = ("embeddings", "queries", "terms", "vocabulary", "structure")
_RANKINGS = ("reranked", "arm_rankings", "gold_scores", "blends", "blended", "blended_gold")

STAGES = Registry(
    "stage",
    Stage("ingest", 4, ("passages", "questions")),
    Stage("index", 1, _INDEX, lambda config: min(1, config.gpus)),
    Stage("retrieve", 2, ("hits", "retrieval", "gold"), lambda _: _SEARCH_GPUS),
    Stage("generate", 2, ("generations",), _language_gpus),
    Stage("attribute", 2, ("labels", "attributions"), _language_gpus),
    Stage("locate", 1, ("reliance",), _language_gpus),
    Stage("audit", 1, ("audits",), lambda config: config.judge_gpus),
    Stage("train", 2, ("folds", "rerankers"), lambda config: 1 if config.fit_workers > 1 else config.fit_gpus),
    Stage("rerank", 3, _RANKINGS, lambda config: config.fit_gpus),
    Stage("answer", 2, ("answers", "arm_answers"), _language_gpus),
    Stage("evaluate", 2, ("evaluation", "analyses", "summary"), lambda config: config.judge_gpus),
    Stage("report", 2, ()),
)
STAGE_OF = {table: stage for stage in STAGES for table in stage.tables}


@dataclass(frozen=True)
class Goal:
    """What a run is for. A stage does only the part of its work that the goal needs."""

    name: str
    stages: tuple[str, ...]
    attributes: bool
    """Each question's answer is attributed, whether or not the labels need that."""

    @property
    def trains(self) -> bool:
        """Whether re-rankers are fitted and compared."""
        return "train" in self.stages

    @property
    def judges_answers(self) -> bool:
        """Whether each arm's order is answered from, and the answers scored."""
        return "answer" in self.stages


ATTRIBUTIONS = Goal("attributions", STAGES.names[: STAGES.names.index("train")], attributes=True)
STUDY = Goal("study", tuple(name for name in STAGES.names if name not in ("locate", "audit")), attributes=True)
RERANKER = Goal("reranker", tuple(name for name in STUDY.stages if name != "answer"), attributes=False)
GOALS = Registry("goal", RERANKER, ATTRIBUTIONS, STUDY)


def stages_from(first: str) -> tuple[str, ...]:
    """The name of a stage, and those of all that follow it in some goal."""
    together = {name for goal in GOALS if first in goal.stages for name in goal.stages}
    return tuple(name for name in STAGES.names[STAGES.names.index(STAGES[first].name) :] if name in together)
