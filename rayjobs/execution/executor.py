"""Runs a pipeline's tasks on Ray."""

from functools import cache
from importlib.metadata import version
from math import ceil
from pathlib import Path

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES, Stage
from attrirank.engines.selection import resolve
from attrirank.errors import InputError
from attrirank.models.machine import Machine
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.task_runner import OnDone
from attrirank.pipeline.tasks import Task
from attrirank.storage.superseded import Superseded
from rayjobs.cluster.session import Session
from rayjobs.execution import data
from rayjobs.execution.monitor import WorkerMonitor
from rayjobs.execution.placement import Placement, check_resources, claim, place, wants_gpus
from rayjobs.execution.train import TrainRun


class RayExecutor(Executor):
    """Does fits on Ray Train, and all else on Ray Data."""

    def __init__(self) -> None:
        super().__init__()
        self._machine = cache(Machine.surveyed)  # the driver runs no model
        self._session = self.enter_context(Session())
        self._fits: list[TrainRun] = []
        self.on_cluster = self._session.on_cluster

    def resolve(self, config: Config, *, runs_models: bool) -> Config:
        if config.autoscale and not self.on_cluster:
            raise InputError("autoscale needs a cluster that grows. Use submit, or set autoscale=false.")
        if self.on_cluster:
            config = self._session.resolve_on_worker(config, runs_models=runs_models)
        else:
            # Someone who installed for a CPU on a machine that has a GPU wants its CPUs.
            self._session.hides_gpus = config.device == "auto" and version("torch").endswith("+cpu")
            claim(config.device != "cpu")
            config = resolve(config, self._machine)
        asks_for_more = config.workers or config.stage_workers or max(config.fit_workers, config.gpus) > 1
        if asks_for_more or config.device == "gpu":
            check_resources(config, self._session.nodes())
        return config

    def check_shared(self, run: Path) -> None:
        self._session.check_shared(run)

    def capacity(self, config: Config) -> tuple[int, bool]:
        if not self.on_cluster:
            return super().capacity(config)
        nodes = self._session.nodes()
        on_gpu = wants_gpus(config, nodes)
        return config.workers or max(1, sum(node.holds(config.gpus if on_gpu else 0) for node in nodes)), on_gpu

    def perform(self, config: Config, stage: Stage, kept: Superseded, tasks: list[Task], on_done: OnDone) -> None:
        monitor = WorkerMonitor(stage.name, tasks, kept, self.recorder)
        data.perform(tasks, self._place(config, stage, tasks), kept, monitor, on_done)

    def fit(self, config: Config, stage: Stage, kept: Superseded, tasks: list[Task], on_done: OnDone) -> None:
        self.finish_fits(lambda *_: None)  # Ray Train needs all of its workers at once
        monitor = WorkerMonitor(stage.name, tasks, kept, self.recorder)
        TrainRun(tasks, self._place(config, stage, tasks), kept, monitor).finish(on_done)

    def start_fits(self, config: Config, tasks: list[Task], kept: Superseded) -> bool:
        placement = self._place(config, STAGES["train"], tasks)
        fitting = [placement, *(run.placement for run in self._fits if not run.has_ended())]
        taken = sum(ceil(fits.workers * fits.gpus) for fits in fitting)
        if not placement.gpus or sum(node.gpus for node in self._session.nodes()) - taken < config.gpus:
            return False
        self._fits.append(TrainRun(tasks, placement, kept, WorkerMonitor("train", tasks, kept, self.recorder)))
        self._fits[-1].wait_for_workers()
        return True

    @property
    def is_fitting(self) -> bool:
        return bool(self._fits)

    def finish_fits(self, on_done: OnDone) -> None:
        while self._fits:
            self._fits.pop(0).finish(on_done)

    def _place(self, config: Config, stage: Stage, tasks: list[Task]) -> Placement:
        worker = tasks[0].worker
        task_count = len(data.in_groups(tasks))
        return place(config, self._session.nodes(), stage, task_count, worker.model, uses_gpu=worker.uses_gpu)
