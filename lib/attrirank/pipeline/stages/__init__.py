"""One module a stage, each with a `PLANNER`. Workers import torch inside their loaders, so that the driver need not."""

from importlib import import_module

from attrirank.config.stages import STAGES
from attrirank.pipeline.stages.base import Planner


def planner_of(stage: str) -> Planner:
    """The planner of one of `STAGES`."""
    planner: Planner = import_module(f"{__name__}.{STAGES[stage].name}").PLANNER
    return planner
