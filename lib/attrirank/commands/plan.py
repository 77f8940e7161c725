"""Checks a request as a run would, and prints what it will cost."""

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config.stages import GOALS, STAGES
from attrirank.ingest.staging import check_inputs, readable_inputs
from attrirank.labeling import resolve_label_source
from attrirank.logs import logger
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.request import Request
from attrirank.pipeline.runner import prepare
from attrirank.reporting.console import print_table
from attrirank.runs.directory import RunFolder
from attrirank.terminal.progress import activity
from attrirank.terminal.text import duration

_POOL_SECONDS = 10  # to start Ray's workers, import torch and load a model


def print_plan(request: Request, executor: Executor) -> None:
    """Nothing is written, and no finished work is counted."""
    config = request.config(RunFolder(request.out) if request.out else None)
    with activity("plan"):
        with readable_inputs(config, {}) as readable, executor:
            from attrirank.models import hardware
            from attrirank.pipeline.planning.calibration import Calibration
            from attrirank.pipeline.planning.sample import Sample

            check_inputs(readable)
            sample = Sample.of(readable)
            config, models = prepare(request, resolve_label_source(config, sample.references), {}, executor)
        print(f"{sample.passage_count:,} passages and {sample.references.questions:,} questions")
        logger.info("Timing a little of each stage")
        calibration = Calibration(config, GOALS[request.goal], request.stages, sample, models)
    costs = [cost for cost in calibration.costs if cost.stage in request.working]
    costs.sort(key=lambda cost: STAGES.names.index(cost.stage))
    rows = [
        [
            cost.name,
            cost.model.rpartition("/")[2],
            f"{cost.tokens:,.0f}" if cost.tokens else "",
            duration(cost.seconds + _POOL_SECONDS),
        ]
        for cost in costs
    ]
    machine = "one GPU" if hardware.device() == "cuda" else "this machine's CPUs"
    print_table(
        ["Stage", "Model", "Tokens", "Time"], rows, f"Estimated for {machine}, {config.engine}, {config.dtype}:"
    )
    if "train" in request.working:
        first = [cost for cost in costs if cost.for_first_model and cost.method in (None, config.method)]
        print(f"Until a re-ranker exists: {duration(sum(cost.seconds + _POOL_SECONDS for cost in first))}")
    for method in ESTIMATORS.names if any(cost.method for cost in costs) else [None]:
        seconds = sum(cost.seconds + _POOL_SECONDS for cost in costs if cost.method in (None, method))
        chosen = f" with method={method}{' (as set)' if method == config.method else ''}" if method else ""
        print(f"In all{chosen}: {duration(seconds)}")
