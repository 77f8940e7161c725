"""Hands a step's unfinished tasks to an executor, and shows their progress."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import groupby
from statistics import fmean

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES, Stage
from attrirank.errors import RunError
from attrirank.logs import logger
from attrirank.pipeline import recovery
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.task_runner import Failure, OnDone, is_complete
from attrirank.pipeline.tasks import PLAIN, Step, Task
from attrirank.storage.location import concurrently
from attrirank.storage.progress import read_progress
from attrirank.storage.shards import Shard
from attrirank.storage.superseded import IN_PROGRESS, Superseded
from attrirank.terminal.progress import progress

_LITTLE = 4096  # questions or passages of light work, which take the driver less time than a pool would take to start


class Dispatcher:
    """Within one run of the pipeline, a shard that had to set questions aside is not tried twice."""

    def __init__(self, config: Config, kept: Superseded, executor: Executor) -> None:
        self._config, self._kept, self._executor = config, kept, executor
        self._recorder = executor.recorder
        self._tried: set[Shard] = set()
        self._early: list[tuple[Step, Callable[[float], None]]] = []
        self._early_seconds = 0.0

    def pending(self, tasks: list[Task]) -> list[Task]:
        """Those that are not done."""
        return [
            task for task in tasks if not (task.shard.known and (is_complete(task.shard) or task.shard in self._tried))
        ]

    def fit_before_next_pool(self, fits: Step, afterwards: Callable[[float], None]) -> None:
        """Fits wait until a language model has work, so that all whose labels exist share one Ray Train run."""
        if self.pending(fits.tasks):
            self._early.append((fits, afterwards))

    def take_early_seconds(self) -> float:
        """The time that went into such fits since this was last asked."""
        seconds, self._early_seconds = self._early_seconds, 0.0
        return seconds

    def complete(self, stage: Stage, step: Step) -> None:
        """Do all of the step's tasks that are not done."""
        if step.are_fits:
            self._early.clear()
            self._finish_early_fits(step)
        for _, group in groupby(step.tasks, lambda task: task.worker):
            if pending := self.pending(tasks := list(group)):
                if self._early and pending[0].worker.model:
                    self._start_early_fits()
                self._complete(stage, step, pending, proven=any(task.shard.known for task in tasks))

    def _start_early_fits(self) -> None:
        early, self._early, started = self._early, [], time.perf_counter()
        tasks = [task for fits, _ in early for task in self.pending(fits.tasks) if task.worker != PLAIN]
        if tasks and self._executor.start_fits(self._config, tasks, self._kept):
            logger.info("train: %d fits go on beside the other work", len(tasks))
        elif tasks:
            with suppress(RunError):
                self._complete(STAGES["train"], early[0][0], tasks, proven=False)
        seconds = time.perf_counter() - started
        self._early_seconds += seconds
        for _, afterwards in early:
            afterwards(seconds / len(early))

    def _finish_early_fits(self, step: Step) -> None:
        if not self._executor.is_fitting:
            return
        stage = STAGES["train"]
        tasks = self.pending(step.tasks)
        awaited = {task.shard for task in tasks}
        with self._show_progress(stage, stage.name, step, tasks) as advance:

            def on_done(task: Task, failure: Failure | None) -> None:
                self._record_result(stage, step, task, failure)
                advance(not failure and task.shard in awaited)

            self._executor.finish_fits(on_done)
        concurrently(lambda task: task.shard.is_finished, tasks)

    def _complete(self, stage: Stage, step: Step, tasks: list[Task], *, proven: bool) -> None:
        worker = tasks[0].worker
        is_small = worker.is_light and sum(max(task.size, task.burden) for task in tasks) <= _LITTLE
        executor = Executor() if is_small else self._executor
        execute = executor.fit if step.are_fits else executor.perform

        def perform(batch: list[Task], on_done: OnDone) -> None:
            def record_and_report(task: Task, failure: Failure | None) -> None:
                self._record_result(stage, step, task, failure)
                on_done(task, failure)

            execute(self._config, stage, self._kept, batch, record_and_report)

        if is_small:
            recovery.complete(tasks, perform, lambda _: None, proven=proven)
        else:
            label = f"{stage.name} {worker.model.name.rpartition('/')[2]}" if worker.model else stage.name
            with self._show_progress(stage, label, step, tasks) as advance:
                recovery.complete(tasks, perform, advance, proven=proven)
        self._tried.update(task.shard for task in tasks)

    def _show_progress(
        self, stage: Stage, label: str, step: Step, tasks: list[Task]
    ) -> AbstractContextManager[Callable[[int], None]]:
        total = sum(task.size for task in tasks)
        on_update = partial(self._recorder.record_progress, stage.name)
        return progress(label, total, step.unit, partial(self._underway, tasks), on_update)

    def _record_result(self, stage: Stage, step: Step, task: Task, failure: Failure | None) -> None:
        if failure and failure.died:  # the pool's monitor has recorded the death itself
            logger.warning("%s: %s was not finished. %s", stage.name, task.shard.path.name, failure.cause)
        elif failure:
            self._recorder.record_failure(stage.name, task.shard, failure.worker_id, failure.cause, failure.details)
        elif not task.trial:
            logger.debug("%s: %s is finished", stage.name, task.shard.path)
            self._recorder.measurements[stage.name].add_shard(task.shard, step.unit, task.size)

    def _underway(self, tasks: list[Task]) -> tuple[float, str]:
        with suppress(OSError):
            begun = (self._kept.path / IN_PROGRESS).children()
            tasks = [task for task in tasks if task.shard.fingerprint in begun]
            reports = concurrently(lambda task: read_progress(self._kept.progress_of(task.shard)), tasks)
            losses = [report["loss"] for report in reports if "loss" in report]
            done = sum(task.size * report["share"] for task, report in zip(tasks, reports, strict=True))
            return done, f"loss {fmean(losses):.3f}" if losses else ""
        return 0, ""
