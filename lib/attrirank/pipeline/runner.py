"""Runs a goal's stages in order. Resuming and the manifest are handled here, once, for all of them."""

import time
from collections import Counter
from dataclasses import replace
from functools import partial

from attrirank.config.settings import Config
from attrirank.config.stages import GOALS, RERANKER, STAGES, Stage
from attrirank.errors import InputError
from attrirank.ingest.staging import check_inputs, readable_inputs
from attrirank.labeling import get_label_source, resolve_label_source
from attrirank.logs import logger
from attrirank.models.hub import Model
from attrirank.pipeline.dispatch import Dispatcher
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.hardware_variants import find_other_variants, plan_steps
from attrirank.pipeline.manifest_updates import record_settings, record_stage
from attrirank.pipeline.recorder import record_run
from attrirank.pipeline.request import Request
from attrirank.pipeline.run_checks import check_free
from attrirank.pipeline.stages import planner_of
from attrirank.pipeline.stages.base import Run
from attrirank.pipeline.stages.ingest import inputs_to_read
from attrirank.pipeline.tasks import Step
from attrirank.runs.collecting import write_checksums
from attrirank.runs.directory import RunFolder
from attrirank.storage.location import Location, concurrently
from attrirank.storage.shards import Shard
from attrirank.terminal.progress import activity

_TOWARDS_A_FIT = ("generate", "attribute", "train")


def run_pipeline(
    request: Request, executor: Executor, job: str | None = None, status_copy: Location | None = None
) -> RunFolder:
    """Do what was asked, with `executor`, which is closed afterwards.

    A `job` ends by listing the run's files. The run's status record is also written to `status_copy`.
    """
    folder = RunFolder(request.out)
    requested = request.config(folder)
    check_free(folder)
    to_read = inputs_to_read(request, requested, folder)
    with activity("run"), readable_inputs(to_read, request.copies) as readable, executor:
        if to_read == requested:
            check_inputs(readable)
        config, models = prepare(request, requested, folder.manifest["models"], executor)
        if folder.path.disk:
            executor.check_shared(folder.path.disk)
        with folder.writing():
            capacity = partial(executor.capacity, config)
            run = Run(config, GOALS[request.goal], folder, models, config.models, readable, capacity)
            with record_run(folder, request.working, status_copy) as executor.recorder:
                logger.debug("The engine is %s, and the dtype is %s", config.engine, config.dtype)
                Pipeline(run, request, requested, executor).run()
            if job:
                write_checksums(folder, job)
    return folder


def prepare(
    request: Request, config: Config, revisions: dict[str, str], executor: Executor
) -> tuple[Config, dict[str, Model]]:
    """The settings for the workers' hardware, and the stages' models at the run's `revisions`. Both are checked."""
    if "retrieve" in request.stages and not config.questions:
        raise InputError("The run needs its questions: pass --questions, or stop with --until index")
    goal, planners = GOALS[request.goal], list(map(planner_of, request.stages))
    finders = {name: planner for planner in planners for name in planner.models(config, goal)}
    models = {name: planner.find(name, config, revisions.get(name)) for name, planner in finders.items()}
    config = executor.resolve(config, runs_models=bool(models))
    for planner in planners:
        planner.check_models(config, goal, models)
    return config, models


class Pipeline:
    """One pass over the stages of a run that this process holds. In `requested`, `auto` is not resolved."""

    def __init__(self, run: Run, request: Request, requested: Config, executor: Executor) -> None:
        self._run, self._request, self._executor = run, request, executor
        self._dispatcher = Dispatcher(run.config, run.folder.superseded, executor)
        self._recorder = executor.recorder
        self._other_variants = find_other_variants(run.folder, requested, run.config)
        self._unrecorded: Config | None = requested
        self._seconds: dict[str, float] = {}
        """The time of each stage that has had work to do."""

    def run(self) -> None:
        """The stages before the request's first must be finished."""
        run, (ingest, *later) = self._run, self._request.stages
        self._run_stage(STAGES[ingest])
        self._recorder.is_reading_inputs = False
        self._settle_labels()
        for name in later:
            planner_of(name).check_inputs(run)
        if not self._executor.on_cluster:
            run.models = {name: model.downloaded() for name, model in run.models.items()}
        for name in later:
            if name == _TOWARDS_A_FIT[0] and set(_TOWARDS_A_FIT) <= set(self._request.working):
                self._fit_early()
            self._run_stage(STAGES[name])

    def _run_stage(self, stage: Stage) -> None:
        run, planner, counts, started = self._run, planner_of(stage.name), Counter[str](), time.perf_counter()
        tables: list[str] = []
        is_needed = False
        for step in plan_steps(planner, run, self._other_variants):
            if stage.name not in self._request.working:
                self._require(stage, step)
                continue
            self._record_settings(stage)
            self._fill(run, stage, step, whole=True)
            for shard in step.made:
                self._recorder.measurements[stage.name].add_shard(shard, "rows", _count_ingested_rows(shard))
            counts.update(step.counts)
            tables += step.tables
            is_needed = True
        if is_needed:
            if not stage.tables:  # all of its work is to finish
                self._seconds.setdefault(stage.name, 0)
            planner.finish(run)
            self._add_time(stage, started)
            measurements = self._recorder.measurements[stage.name]
            record_stage(run, stage, tables, counts, self._seconds.get(stage.name), measurements)
            self._recorder.refresh_stages()
        elif stage.name in self._request.working:
            logger.info("%s: not needed", stage.name)
            self._recorder.skip_stage(stage.name)

    def _record_settings(self, stage: Stage) -> None:
        """Once the first step is planned, which for `ingest` is when the inputs have proved sound."""
        if self._unrecorded:
            record_settings(self._run, self._unrecorded, stage)
            self._unrecorded = None

    def _settle_labels(self) -> None:
        """Only the questions tell whether the labels need a language model."""
        run = self._run
        settled = resolve_label_source(run.config, run.folder.references)
        if get_label_source(settled).runs_model != get_label_source(run.config).runs_model and run.goal.trains:
            _, run.models = prepare(self._request, settled, run.folder.manifest["models"], self._executor)
            run.folder.manifest["models"] |= {name: model.revision for name, model in run.models.items()}
        run.config = settled

    def _fit_early(self) -> None:
        """Do just what each model's fits need, so that they start before the work that only a study needs.

        A fit that fails here is tried again, and reported, in the stage train.
        """
        models = self._run.config.models
        for chosen in [(model,) for model in models] if get_label_source(self._run.config).runs_model else [models]:
            run = replace(self._run, goal=RERANKER, language_models=chosen, shards=dict(self._run.shards))
            for stage in (STAGES[name] for name in _TOWARDS_A_FIT):
                started = time.perf_counter()
                for step in plan_steps(planner_of(stage.name), run, self._other_variants):
                    if step.are_fits:
                        self._arrange(run, stage, step, alone=False)
                        self._dispatcher.fit_before_next_pool(step, partial(self._after_early_fits, run))
                    else:
                        self._fill(run, stage, step, whole=False)
                self._add_time(stage, started)

    def _after_early_fits(self, run: Run, seconds: float) -> None:
        self._seconds["train"] += seconds
        planner_of("train").finish(run)
        run.folder.save()

    def _fill(self, run: Run, stage: Stage, step: Step, *, whole: bool) -> None:
        """Make the step's shards. If they are the `whole` of its tables, all others leave."""
        self._arrange(run, stage, step, alone=whole and not step.replaces_late)
        self._dispatcher.complete(stage, step)
        concurrently(lambda shard: shard.receipt, step.shards)
        for name in step.tables if whole else ():
            table = run.folder.table(name)
            if step.replaces_late:
                run.folder.superseded.arrange(table, run.shards[name], alone=True)
            if not run.folder.is_finished(stage.name):
                table.remove_unfinished()
            table.remember(run.shards[name])
            run.folder.manifest["tables"][name] = len(run.shards[name])

    def _arrange(self, run: Run, stage: Stage, step: Step, *, alone: bool) -> None:
        """Put what is finished in its place. If anything is to change, first say so in the manifest."""
        _note_shards(run, step)
        folder = run.folder

        def reopen() -> None:
            for name in step.tables:
                folder.manifest["tables"].pop(name, None)
            folder.reopen(stage.name)
            folder.save()
            self._recorder.refresh_stages()
            self._seconds.setdefault(stage.name, 0)

        for name in step.tables:
            folder.superseded.arrange(folder.table(name), run.shards[name], alone=alone, before_moving=reopen)
        if self._dispatcher.pending(step.tasks):
            reopen()

    def _require(self, stage: Stage, step: Step) -> None:
        _note_shards(self._run, step)
        present = {shard: shard.known for name in step.tables for shard in self._run.folder.shards(name)}
        for shard in step.shards:
            if shard not in present:
                raise InputError(
                    f"The stage {stage.name} has not finished with these settings. Use --until, not --only."
                )
            shard.known = present[shard]

    def _add_time(self, stage: Stage, started: float) -> None:
        seconds = time.perf_counter() - started - self._dispatcher.take_early_seconds()
        if stage.name in self._seconds:
            self._seconds[stage.name] += seconds


def _count_ingested_rows(shard: Shard) -> int:
    return sum(shard.receipt.counts.get(unit, 0) for unit in ("passages", "questions"))


def _note_shards(run: Run, step: Step) -> None:
    for name in step.tables:
        run.shards[name] = [shard for shard in step.shards if shard.path.uri.startswith(f"{run.folder.path}/{name}/")]
