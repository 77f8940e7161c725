"""The status record of one attempt at a run: its state, each stage's progress, and its failures."""

import re
import socket
import time
from collections.abc import Mapping
from typing import Literal

import psutil
from pydantic import BaseModel

from attrirank.config.run_layout import LOGS
from attrirank.config.stages import STAGES
from attrirank.storage.location import Location
from attrirank.terminal.progress import ProgressState
from attrirank.terminal.text import duration, in_words

HEARTBEAT_SECONDS = 20
LOG_FILE_NAME = re.compile(r"(?P<attempt>\d{3,})-(driver\.log|status\.json|worker-\w+\.log)")

_HEARTBEAT_TIMEOUT_SECONDS = 6 * HEARTBEAT_SECONDS
_MAX_FAILURES_SHOWN = 10

State = Literal["running", "succeeded", "incomplete", "failed", "stopped"]


class StageRecord(BaseModel):
    """The part of a stage's entry in the manifest that a status shows."""

    finished: bool
    seconds: float = 0
    counts: dict[str, int] = {}


class FailureRecord(BaseModel):
    """A task that failed, or a worker that died. The task may have succeeded in a retry."""

    stage: str
    shard: str | None
    cause: str
    log_file: str
    """The name of the file in the run's logs that has the details."""


class RunStatus(BaseModel):
    """One invocation of the pipeline. Its driver rewrites the record at least every `HEARTBEAT_SECONDS`."""

    run: str
    attempt: int
    state: State = "running"
    host: str
    pid: int
    updated_at: float = 0
    requested_stages: list[str]
    stages: dict[str, StageRecord] = {}
    progress: dict[str, ProgressState] = {}
    """The latest progress of each stage that has started and not finished."""
    failures: list[FailureRecord] = []
    error: str | None = None
    log_files: list[str] = []

    def is_driver_alive(self) -> bool:
        """Whether the driver of a running attempt has a recent heartbeat and, if it is on this host, a process."""
        if self.host == socket.gethostname() and not psutil.pid_exists(self.pid):
            return False
        return time.time() - self.updated_at < _HEARTBEAT_TIMEOUT_SECONDS


def get_log_file_name(attempt: int, name: str) -> str:
    """The name in a run's logs of the file `name` of an attempt."""
    return f"{attempt:03}-{name}"


def find_last_attempt(run: Location) -> int:
    """The number of the latest attempt that has a file in the logs of `run`, or 0."""
    matches = map(LOG_FILE_NAME.fullmatch, (run / LOGS).children())
    return max((int(match["attempt"]) for match in matches if match), default=0)


def read_last_status(run: Location) -> RunStatus | None:
    """The status of the latest attempt, or None if the run has no logs."""
    file = run / LOGS / get_log_file_name(find_last_attempt(run), "status.json")
    return RunStatus.model_validate_json(file.read_bytes()) if file.exists() else None


def format_stages(stages: Mapping[str, StageRecord], status: RunStatus | None) -> list[str]:
    """One line for each stage that has finished or has started, and one for those that have not started."""
    progress = status.progress if status else {}
    lines = []
    pending = []
    for name in STAGES.names:
        if name in stages and stages[name].finished:
            counts = in_words(stages[name].counts)
            lines.append(f"{name}: finished in {duration(stages[name].seconds)}" + (f" ({counts})" if counts else ""))
        elif name in progress:
            lines.append(progress[name].describe())
        elif name in stages or (status and name in status.requested_stages):
            pending.append(name)
    return [*lines, f"not finished: {', '.join(pending)}"] if pending else lines


def format_failures(status: RunStatus, run: str) -> list[str]:
    """One line for each of the latest failures, with the path of its log."""
    lines = [
        f"failure in {failure.shard or failure.stage}: {failure.cause} (see {run}/{LOGS}/{failure.log_file})"
        for failure in status.failures[-_MAX_FAILURES_SHOWN:]
    ]
    if len(status.failures) > _MAX_FAILURES_SHOWN:
        lines.insert(0, f"{len(status.failures):,} failures, of which the last {_MAX_FAILURES_SHOWN} follow")
    return lines
