"""What a Ray worker records about itself, so that the driver can report its start-up, its GPU usage and its death."""

import faulthandler
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from attrirank.models.gpu_usage import GpuUsage, start_sampling
from attrirank.redaction import redact_secrets
from attrirank.storage.location import Location
from rayjobs.cluster import ray_private

LOADING, IDLE, RETIRED = "loading", "idle", "retired"
"""The activities of a worker other than a task, whose activity is its shard's fingerprint."""

_MAX_OUTPUT_LENGTH = 2**16
_STARTUP_LOG_VARIABLE = "ATTRIRANK_STARTUP_LOG"


class WorkerRecord(BaseModel):
    """A worker's entry in its pool's registry, which is a directory that all nodes share."""

    id: str
    node_id: str
    host: str
    pid: int
    output_file: str
    oom_kill_count: int
    """How many processes the node's kernel had killed for lack of memory when the worker started."""
    ready_at: float | None = None
    startup_output: str = ""
    gpu_usage: GpuUsage = GpuUsage()


class WorkerLog:
    """Registers this process, and redirects its standard output and error to a file on its node.

    The file's first line names the current activity. The rest is the output of that activity, including the
    traceback of a fatal signal.
    """

    def __init__(self, registry: Location, *, on_gpu: bool) -> None:
        import ray

        context = ray.get_runtime_context()
        self.record = WorkerRecord(
            id=context.get_worker_id(),
            node_id=context.get_node_id(),
            host=socket.gethostname(),
            pid=os.getpid(),
            output_file=str(ray_private.logs_folder() / f"attrirank-worker-{context.get_worker_id()}.log"),
            oom_kill_count=count_oom_kills(),
        )
        self.worker_id = self.record.id
        self.description = f"Process {self.record.pid} on {self.record.host}"
        self._record_file = registry / self.record.id
        self._on_gpu = on_gpu
        self._descriptor = os.open(self.record.output_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        for descriptor in (1, 2):
            os.dup2(self._descriptor, descriptor)
        faulthandler.enable(self._descriptor)
        self.set_activity(IDLE)
        self._save_record()

    def set_activity(self, activity: str) -> None:
        """Discard the output so far, and name what the next output belongs to."""
        _flush_streams()
        os.ftruncate(self._descriptor, 0)
        with suppress(OSError):
            os.write(self._descriptor, f"{activity}\n".encode())

    def read_output(self) -> str:
        """The output of the current activity."""
        _flush_streams()
        return read_output_file(self.record.output_file)[1]

    @contextmanager
    def record_startup(self) -> Iterator[None]:
        """Keep the output of the block, which loads the worker's model, and the time at which it ends."""
        self.set_activity(LOADING)
        os.environ[_STARTUP_LOG_VARIABLE] = "1"
        try:
            yield
        finally:
            del os.environ[_STARTUP_LOG_VARIABLE]
        self.record.startup_output = redact_secrets(self.read_output())
        self.record.ready_at = time.time()
        if self._on_gpu:
            self.record.gpu_usage = start_sampling()
        self._save_record()

    def finish_task(self) -> None:
        """Publish the GPU usage so far. Ray ends a pool's workers without notice."""
        self.set_activity(IDLE)
        if self._on_gpu:
            self._save_record()

    def _save_record(self) -> None:
        with suppress(OSError):  # a task reports unavailable storage itself
            self._record_file.write_text(self.record.model_dump_json())


def read_output_file(path: str) -> tuple[str, str]:
    """The activity that a worker's output file names, and the end of that activity's output."""
    activity, _, output = Path(path).read_text(errors="replace").partition("\n")
    return activity, output[-_MAX_OUTPUT_LENGTH:].strip()


def count_oom_kills() -> int:
    """How many processes this node's kernel has killed for lack of memory, or 0 if it does not report that."""
    with suppress(OSError):
        counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
        return int(counters.get("oom_kill", 0))
    return 0


def _flush_streams() -> None:
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
