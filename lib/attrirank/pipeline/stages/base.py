"""What a stage must say about itself, and what it plans from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from attrirank.config.settings import Config
from attrirank.config.stages import STAGE_OF, Goal
from attrirank.hashing import fingerprint
from attrirank.models.hub import Model
from attrirank.pipeline.tasks import Step
from attrirank.ranking.rankers import ARMS
from attrirank.runs.directory import RunFolder
from attrirank.schemas import SHARED_BY_ARMS
from attrirank.storage.shards import Shard, number_of


@dataclass
class Run:
    """What stages plan from."""

    config: Config
    goal: Goal
    folder: RunFolder
    models: dict[str, Model]
    """Every model that the stages need, by name."""
    language_models: tuple[str, ...]
    """Those to plan for."""
    readable: Config
    """The config with only the inputs that are to be read, on this disk."""
    capacity: Callable[[], tuple[int, bool]]
    """How many workers share the language model's work, and whether they have GPUs."""
    shards: dict[str, list[Shard]] = field(default_factory=dict)
    """The finished shards of each table so far. Every table of questions is cut at the same places."""

    def fingerprint(self, table: str, *made_from: object) -> str:
        """Of the JSON values that one of a table's shards is made from, and of its stage's version after the first."""
        version = STAGE_OF[table].version
        return fingerprint(table, *made_from) if version == 1 else fingerprint(table, *made_from, version)

    def shard(self, table: str, number: int, *made_from: object, model: str | None = None, arm: str = "") -> Shard:
        """The shard that `made_from` gives."""
        name = "-".join([*self._prefix(table, model, arm), f"{number:06}.parquet"])
        made_from = (*made_from, arm) if arm else made_from
        return Shard(self.folder.path / table / name, self.fingerprint(table, number, model, *made_from))

    def part(self, table: str, model: str | None = None, arm: str = "") -> list[Shard]:
        """The shards of one model or arm."""
        prefix = "-".join(self._prefix(table, model, arm))
        return [shard for shard in self.shards[table] if shard.path.name.rpartition("-")[0] == prefix]

    def _prefix(self, table: str, model: str | None, arm: str) -> list[str]:
        names = [self.config.short_name(model)] if model else []
        if table in SHARED_BY_ARMS:
            names.insert(0, arm if arm in ARMS else fingerprint(arm)[:8])
        return names

    @property
    def question_shards(self) -> list[tuple[int, Shard, int]]:
        """Each shard of questions, with its number before it and its size after it."""
        return [(number_of(shard), shard, shard.receipt.counts["questions"]) for shard in self.shards["questions"]]

    def settings(self, *names: str) -> dict[str, Any]:
        """The settings that a stage's results depend on."""
        return {name: getattr(self.config, name) for name in names}


class Planner(ABC):
    """Turns a stage into tasks. Resuming, retrying and progress are the pipeline's concern."""

    depends_on_hardware = True
    """Its fingerprints may hold the engine or the dtype, so it may be planned once for each that the run has used."""

    def models(self, config: Config, goal: Goal) -> list[str]:
        """The names of the models that the stage loads."""
        return []

    def find(self, name: str, config: Config, revision: str | None) -> Model:
        """One of its `models`, at the `revision` that the run has for it."""
        return Model.find(name, revision)

    def check_models(self, config: Config, goal: Goal, models: dict[str, Model]) -> None:  # noqa: B027
        """Refuse models that it cannot use, before anything is written."""

    def check_inputs(self, run: Run) -> None:  # noqa: B027
        """Refuse questions that it cannot use, once they are ingested and before any model has run."""

    @abstractmethod
    def steps(self, run: Run) -> Iterator[Step]:
        """Each is finished before the next is planned. A stage that the goal has no use for yields none."""

    def finish(self, run: Run) -> None:  # noqa: B027
        """Put the stage's results to use."""
