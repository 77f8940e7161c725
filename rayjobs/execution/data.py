"""Does tasks on a pool of Ray Data actors.

Only the tasks' descriptions flow through Ray. Actors read and write shards themselves, so no read or write operator
competes with them for a CPU, and a pool may take every core.
"""

import gc
import os
import pickle
import threading
import time
import warnings
from contextlib import closing
from itertools import groupby
from typing import Any

from attrirank.errors import InputError, RunError
from attrirank.pipeline.task_runner import Failure, OnDone, Runner, is_complete
from attrirank.pipeline.tasks import Task
from attrirank.storage.location import Location
from attrirank.storage.superseded import Superseded
from rayjobs.cluster import ray_private
from rayjobs.cluster.ray_logging import redirect_ray_logging
from rayjobs.cluster.session import live_nodes
from rayjobs.execution.monitor import WorkerMonitor
from rayjobs.execution.placement import Placement
from rayjobs.execution.worker_log import RETIRED, WorkerLog

_RETRIES = 2  # Ray's default is no limit, so an input that kills its process would loop for ever
_DEATHS = 8  # and a tenth of the tasks, before the pool is given up
_WATCH_SECONDS = 20


class _Actor:
    def __init__(self, placement: Placement, superseded: Superseded, registry: Location) -> None:
        placement.enter()
        self._log = WorkerLog(registry, on_gpu=bool(placement.gpus))
        self._runner = Runner(superseded, on_gpu=bool(placement.gpus), log=self._log)

    def __call__(self, batch: Any) -> dict[str, Any]:
        if self._runner.tainted:
            self._log.set_activity(RETIRED)
            os._exit(1)  # Ray gives the batch to a new process
        groups = map(pickle.loads, batch["tasks"].to_pylist())
        failures = [pickle.dumps([self._runner.perform(task) for task in group]) for group in groups]
        return {"number": batch["number"].to_pylist(), "failures": failures}


def perform(
    tasks: list[Task], placement: Placement, superseded: Superseded, monitor: WorkerMonitor, on_done: OnDone
) -> None:
    """Report each of one worker's tasks as it finishes or fails. Afterwards, the pool's CPUs and GPUs are free."""
    with closing(monitor):
        _perform_in_pool(tasks, placement, superseded, monitor, on_done)
    # Ray ends an actor when its handle is freed, and after a death the handles are caught in a cycle of references.
    gc.collect()


def _perform_in_pool(
    tasks: list[Task], placement: Placement, superseded: Superseded, monitor: WorkerMonitor, on_done: OnDone
) -> None:
    import ray.data

    redirect_ray_logging()
    # `map_batches` has no other way to bound its retries, so this is not the user's concern.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    waiting = dict(enumerate(in_groups(tasks)))
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_no_progress_timeout_s = -1  # a shard may take hours, and `watch` detects a lack of nodes
    context.max_errored_blocks = _DEATHS + len(waiting) // 10
    rows = [{"number": number, "tasks": pickle.dumps(group)} for number, group in waiting.items()]
    results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
        _Actor,
        fn_constructor_args=(placement, superseded, monitor.registry),
        batch_size=1,
        batch_format="pyarrow",
        # Work begins with the first actor. Those that find no room are the demand that makes a cluster grow.
        compute=ray.data.ActorPoolStrategy(size=placement.workers, max_tasks_in_flight_per_actor=1),
        num_cpus=placement.cpus,
        num_gpus=placement.gpus,
        memory=placement.memory or None,
        max_task_retries=_RETRIES,
    )
    execution = ray_private.Execution(results)
    ended, stranded = threading.Event(), list[Exception]()

    def watch() -> None:
        """Ray would wait for ever for nodes that have gone, or that never come."""
        last_seen = time.monotonic()
        while not ended.wait(_WATCH_SECONDS):
            monitor.check_workers()
            try:
                if placement.can_start(live_nodes(), time.monotonic() - last_seen):
                    last_seen = time.monotonic()
            except (InputError, RunError) as error:
                stranded.append(error)
                execution.stop()
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        for row in execution.rows():
            for task, failure in zip(waiting.pop(row["number"]), pickle.loads(row["failures"]), strict=True):
                task.shard.known = None
                on_done(task, failure)
    except ray.exceptions.RayError as error:
        raise RunError(f"Workers keep dying. Finished shards are kept.\n{error}") from None
    finally:  # a thread that calls Ray as it shuts down ends the process on the spot
        ended.set()
        watcher.join()
        monitor.check_workers()
        execution.stop()
        if stranded:
            raise stranded[0]
    for task in (task for group in waiting.values() for task in group):
        task.shard.known = None
        on_done(task, None if is_complete(task.shard) else _describe_death(monitor, task))


def _describe_death(monitor: WorkerMonitor, task: Task) -> Failure:
    cause = monitor.get_death_cause(task) or "Ray lost contact with it"
    return Failure(RunError(f"Its worker died each time: {cause}"), died=True)


def in_groups(tasks: list[Task]) -> list[list[Task]]:
    """What one process does in one go."""
    return [list(group) for _, group in groupby(tasks, lambda task: id(task) if task.group is None else (task.group,))]
