"""The local executor, which runs tasks in this process. `rayjobs` has the one for Ray."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from attrirank.config.settings import Config
from attrirank.config.stages import Stage
from attrirank.engines.selection import resolve
from attrirank.models.machine import Machine
from attrirank.pipeline.recorder import RunRecorder
from attrirank.pipeline.task_runner import OnDone, Runner
from attrirank.pipeline.tasks import Task
from attrirank.storage.superseded import Superseded


class Executor(ExitStack):
    """Does every task in this process, one after another. On exit, it ends whatever it started."""

    on_cluster = False
    recorder: RunRecorder
    """Set by the pipeline before the first task. It is told what happens to the workers."""

    def __init__(self) -> None:
        super().__init__()
        self._machine: Callable[[], Machine] = Machine.here

    def resolve(self, config: Config, *, runs_models: bool) -> Config:
        """`config` with its `auto` engine and dtype chosen for the workers' hardware, which must suffice."""
        return resolve(config, self._machine)

    def check_shared(self, run: Path) -> None:
        """Refuse a run's folder that some worker would not see."""

    def capacity(self, config: Config) -> tuple[int, bool]:
        """About how many workers will share the language model's work, and whether they have GPUs."""
        return config.workers or 1, config.device != "cpu" and self._machine().device == "cuda"

    def perform(self, config: Config, stage: Stage, kept: Superseded, tasks: list[Task], on_done: OnDone) -> None:
        """Do one worker's tasks, and report each as it finishes or fails."""
        runner = Runner(kept)
        for task in tasks:
            on_done(task, runner.perform(task))

    def fit(self, config: Config, stage: Stage, kept: Superseded, tasks: list[Task], on_done: OnDone) -> None:
        """`perform` for fits."""
        self.perform(config, stage, kept, tasks, on_done)

    def start_fits(self, config: Config, tasks: list[Task], kept: Superseded) -> bool:
        """Begin fits that can go on beside the language model's work, and say whether these could."""
        return False

    @property
    def is_fitting(self) -> bool:
        """Whether there are such fits."""
        return False

    def finish_fits(self, on_done: OnDone) -> None:
        """Wait for the fits that were begun."""
