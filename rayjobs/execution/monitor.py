"""Watches one pool's workers from the driver, and records their start-up, their GPU usage and why any of them died."""

import re
import threading
import time
import uuid
from contextlib import suppress

from attrirank.pipeline.recorder import RunRecorder
from attrirank.pipeline.tasks import Task
from attrirank.redaction import redact_messages, redact_secrets
from attrirank.storage.location import concurrently
from attrirank.storage.superseded import IN_PROGRESS, Superseded
from rayjobs.cluster import ray_private
from rayjobs.execution.worker_log import RETIRED, WorkerRecord, count_oom_kills, read_output_file

_INSPECTION_TIMEOUT_SECONDS = 30
_FATAL_ERROR = re.compile(r"Fatal Python error: (.+)")


class WorkerMonitor:
    """Each worker of the pool writes a `WorkerRecord` into `registry`. Start-up is timed from `__init__`."""

    def __init__(self, stage: str, tasks: list[Task], superseded: Superseded, recorder: RunRecorder) -> None:
        self.registry = superseded.path / IN_PROGRESS / f"workers-{uuid.uuid4().hex}"
        self._stage = stage
        self._tasks = {task.shard.fingerprint: task for task in tasks}
        self._recorder = recorder
        self._created_at = time.time()
        self._workers: dict[str, WorkerRecord] = {}
        self._ended_workers: set[str] = set()
        self._death_causes: dict[str | None, str] = {}
        self._lock = threading.Lock()

    def check_workers(self) -> None:
        """Record the start-up output of each worker that has become ready, and the death of each that has died."""
        import ray

        with self._lock, suppress(OSError):  # the store may be unavailable for a while
            self._read_records(include_ready=False)
            lost_nodes = {node["NodeID"]: node["DeathReasonMessage"] for node in ray.nodes() if not node["Alive"]}
            for worker_id in self._workers.keys() - self._ended_workers:
                worker = self._workers[worker_id]
                if worker.node_id in lost_nodes:
                    self._record_death(worker, None, f"its node was lost ({lost_nodes[worker.node_id]})", "")
                elif worker_exit := ray_private.get_unexpected_exit(worker_id):
                    self._diagnose_exit(worker, worker_exit)

    def get_death_cause(self, task: Task) -> str | None:
        """Why the last worker that ran `task` died, or else why the last one died outside any known task."""
        return self._death_causes.get(task.shard.fingerprint) or self._death_causes.get(None)

    def close(self) -> None:
        """Record the pool's last deaths and its figures, and delete the registry."""
        self.check_workers()
        with suppress(OSError):
            self._read_records(include_ready=True)
            self.registry.remove()
        workers = self._workers.values()
        if ready_times := [worker.ready_at for worker in workers if worker.ready_at]:
            startup_seconds = max(0, min(ready_times) - self._created_at)
            self._recorder.record_pool(self._stage, startup_seconds, [worker.gpu_usage for worker in workers])

    def _read_records(self, *, include_ready: bool) -> None:
        ready = {worker.id for worker in self._workers.values() if worker.ready_at}
        names = [name for name in self.registry.children() if name.isalnum() and (include_ready or name not in ready)]
        for content in concurrently(lambda name: (self.registry / name).read_bytes(), names):
            worker = WorkerRecord.model_validate_json(content)
            self._workers[worker.id] = worker
            if worker.startup_output and worker.id not in ready:
                heading = f"Start-up output of process {worker.pid} on {worker.host}, in the stage {self._stage}"
                self._recorder.append_worker_log(worker.id, f"{heading}:\n{worker.startup_output}")

    def _diagnose_exit(self, worker: WorkerRecord, worker_exit: ray_private.WorkerExit) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        on_its_node = NodeAffinitySchedulingStrategy(worker.node_id, soft=False)
        inspection = ray.remote(num_cpus=0, scheduling_strategy=on_its_node)(_inspect_node).remote(worker.output_file)
        try:
            activity, output, oom_kill_count = ray.get(inspection, timeout=_INSPECTION_TIMEOUT_SECONDS)
        except ray.exceptions.RayError:
            self._record_death(worker, None, "its node does not respond", f"Ray reports: {worker_exit.detail}")
            return
        if activity == RETIRED:
            self._ended_workers.add(worker.id)
            return
        if fatal_error := _FATAL_ERROR.search(output):
            cause = f"it crashed ({fatal_error[1]})"
        elif worker_exit.is_out_of_memory:
            cause = "Ray killed it because its node ran out of memory"
        elif oom_kill_count > worker.oom_kill_count:
            cause = "it was killed, and the kernel's out-of-memory killer has been active on its node"
        else:
            cause = "it was killed by a signal such as SIGKILL, or exited, with no traceback"
        task = self._tasks.get(activity)
        output = redact_messages([output], task.read_user_texts())[0] if task else redact_secrets(output)
        details = f"Ray reports: {worker_exit.detail}\nIts last output:\n{output or '(none)'}"
        self._record_death(worker, task, cause, details)

    def _record_death(self, worker: WorkerRecord, task: Task | None, cause: str, details: str) -> None:
        self._ended_workers.add(worker.id)
        self._death_causes[task.shard.fingerprint if task else None] = cause
        summary = f"The worker with process id {worker.pid} on {worker.host} died: {cause}"
        self._recorder.record_failure(self._stage, task.shard if task else None, worker.id, summary, details)


def _inspect_node(output_file: str) -> tuple[str, str, int]:
    return *read_output_file(output_file), count_oom_kills()
