"""The versions and settings in the keys of the journals from which `attribute` and `audit` resume."""

from collections.abc import Sequence
from typing import Any

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config.settings import ModelSettings
from attrirank.config.stages import STAGES

_CONCURRENCY_AND_PLACEMENT = {"server", "server_requests", "gpus"}


def versions(stages: Sequence[str], method: str) -> list[int]:
    """Those of the stages whose work the command does, and then the estimator's."""
    return [*(STAGES[name].version for name in stages), ESTIMATORS[method].version]


def get_result_settings(settings: ModelSettings, model_name: str | None) -> dict[str, Any]:
    """Return `settings` with those that only affect concurrency or placement reset to their defaults.

    A served model's revision does not identify it, so the result then also has its `model_name`, as a run's shards do.
    """
    values = settings.model_dump() | ModelSettings.parse({}).model_dump(include=_CONCURRENCY_AND_PLACEMENT)
    return values | {"model": model_name} if settings.server else values
