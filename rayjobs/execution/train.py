"""Does fits in one Ray Train run, whose workers each take several, so that its start-up is paid once."""

import json
import os
import socket
import uuid
from contextlib import suppress
from functools import partial

from attrirank.errors import RunError
from attrirank.pipeline.task_runner import Failure, OnDone, Runner
from attrirank.pipeline.tasks import Task
from attrirank.storage.location import Location
from attrirank.storage.superseded import IN_PROGRESS, Superseded
from rayjobs.cluster.session import live_nodes
from rayjobs.execution.monitor import WorkerMonitor
from rayjobs.execution.placement import Placement
from rayjobs.execution.worker_log import WorkerLog

_POLL_SECONDS = 1
_PLACING_ATTEMPTS = 30  # of a minute each
_STARTED = "started"


class TrainRun:
    """Begins at once, in a process of its own, so that the driver is free for other work."""

    def __init__(self, tasks: list[Task], placement: Placement, superseded: Superseded, monitor: WorkerMonitor) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._tasks, self.placement = tasks, placement
        self._monitor = monitor
        # Shards and their checkpoints do the resuming, so Ray Train's own state is thrown away. Every node must see it.
        self._storage = superseded.path / IN_PROGRESS / uuid.uuid4().hex
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        train = ray.remote(num_cpus=0, max_calls=1, max_retries=0, scheduling_strategy=here)(_train)
        self._outcome = train.remote(tasks, placement, superseded, self._storage, monitor.registry)

    def has_ended(self, patience: float = 0) -> bool:
        """Whether every fit has finished or failed, after waiting so many seconds for that."""
        import ray

        return bool(ray.wait([self._outcome], timeout=patience)[0])

    def wait_for_workers(self) -> None:
        """Until they hold their share of the cluster, which a pool that began now might otherwise take."""
        while not (self._storage / _STARTED).exists() and not self.has_ended(_POLL_SECONDS):
            self.placement.can_start(live_nodes())

    def finish(self, on_done: OnDone) -> None:
        """Report each task as it finishes or fails. If some fail, the others still finish."""
        import ray

        waiting, ended = list(self._tasks), False
        try:
            while not ended:
                ended = self.has_ended(_POLL_SECONDS)
                for task in _finished(waiting):
                    waiting.remove(task)
                    on_done(task, None)
            try:
                cause = ray.get(self._outcome)
            except ray.exceptions.RayError as error:
                cause = str(error)
            self._monitor.check_workers()
            for task in waiting:
                record = self._storage / task.shard.fingerprint
                if record.exists():
                    fields = json.loads(record.read_bytes())
                    on_done(task, Failure(RunError(fields.pop("message")), **fields))
                else:
                    death_cause = self._monitor.get_death_cause(task)
                    message = f"Its worker died: {death_cause}" if death_cause else cause
                    on_done(task, Failure(RunError(message), died=True))
        finally:
            self._monitor.close()
            with suppress(OSError):
                self._storage.remove()


def _finished(tasks: list[Task]) -> list[Task]:
    with suppress(OSError):  # the store may be out of reach for a while
        return [task for task in tasks if task.shard.is_finished]
    return []


def _train(
    tasks: list[Task], placement: Placement, superseded: Superseded, storage: Location, registry: Location
) -> str:
    """Gives the reason why a fit that is missing was not made."""
    import ray.train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    # `TorchTrainer` would open a store that listens on every interface, with no authentication.
    trainer = DataParallelTrainer(
        partial(_fit_share, tasks, placement, superseded, storage, registry),
        scaling_config=ray.train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=bool(placement.gpus),
            resources_per_worker={"CPU": placement.cpus} | ({"GPU": placement.gpus} if placement.gpus else {}),
        ),
        run_config=ray.train.RunConfig(
            storage_path=str(storage),
            failure_config=ray.train.FailureConfig(
                controller_failure_limit=_PLACING_ATTEMPTS if placement.grows else 0
            ),
        ),
    )
    try:
        trainer.fit()
    except Exception as error:
        return str(error)
    return "It was not finished"


def _fit_share(
    tasks: list[Task], placement: Placement, superseded: Superseded, storage: Location, registry: Location
) -> None:
    import ray.train
    from ray.train.collective import broadcast_from_rank_zero

    placement.enter()
    runner = Runner(superseded, on_gpu=bool(placement.gpus), log=WorkerLog(registry, on_gpu=bool(placement.gpus)))
    rank = ray.train.get_context().get_world_rank()
    if not rank:
        (storage / _STARTED).write_text("")
    if placement.together:
        _join_process_group(rank, placement)
    for task in tasks if placement.together else tasks[rank :: placement.workers]:
        if placement.together:
            broadcast_from_rank_zero(None)  # all must have the same view of what is finished
        if failure := runner.perform(task, writes=not (placement.together and rank)):
            fields = {"message": str(failure.error), "worker_id": failure.worker_id, "details": failure.details}
            with suppress(OSError):
                (storage / task.shard.fingerprint).write_text(json.dumps(fields))
            if placement.together:  # the others wait for this one. Raising makes Ray Train stop them all.
                raise failure.error


def _join_process_group(rank: int, placement: Placement) -> None:
    """The group's store listens only on the address that Ray itself uses, which on one machine is loopback."""
    import ray
    from ray.train.collective import broadcast_from_rank_zero
    from torch import distributed
    from torch._C._distributed_c10d import TCPStore

    listener = None if rank else socket.create_server((ray.util.get_node_ip_address(), 0))
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    descriptor = listener.detach() if listener else None
    store = TCPStore(host, port, placement.workers, not rank, master_listen_fd=descriptor)
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(placement.workers), LOCAL_RANK="0", LOCAL_SIZE="1")
    os.environ["DS_ACCELERATOR"] = "cuda" if placement.gpus else "cpu"
    backend = "nccl" if placement.gpus else "gloo"
    distributed.init_process_group(backend, store=store, rank=rank, world_size=placement.workers)
