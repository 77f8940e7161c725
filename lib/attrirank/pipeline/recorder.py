"""Records one attempt at a run while it proceeds: its logs, its status record, and each stage's measurements."""

import logging
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from attrirank.errors import InputError, RunError
from attrirank.logs import logger
from attrirank.models.gpu_usage import GpuUsage
from attrirank.pipeline.measurements import StageMeasurements
from attrirank.pipeline.run_log import RunLog
from attrirank.redaction import format_redacted_traceback, redact_messages
from attrirank.runs.directory import RunFolder
from attrirank.runs.status import HEARTBEAT_SECONDS, FailureRecord, RunStatus, StageRecord, State, get_log_file_name
from attrirank.storage.location import Location
from attrirank.storage.shards import Shard
from attrirank.storage.user_texts import read_user_texts
from attrirank.terminal.progress import ProgressState

_FLUSH_INTERVAL_SECONDS = 2
_INGEST_ERROR = "An input was refused. The command printed the cause, which may quote the input and so is not logged."


class RunRecorder:
    """Collects what happens during an attempt. `record_run` creates it and writes it out. It is thread-safe."""

    def __init__(self, folder: RunFolder, log: RunLog, stages: Sequence[str], status_copy: Location | None) -> None:
        self.measurements: dict[str, StageMeasurements] = defaultdict(StageMeasurements)
        self.is_reading_inputs = True
        """While it is true, an `InputError` may quote a user's file."""
        self._folder = folder
        self._log = log
        self._status = RunStatus(
            run=str(folder.path),
            attempt=log.attempt,
            host=socket.gethostname(),
            pid=os.getpid(),
            requested_stages=list(stages),
        )
        own_status_file = log.directory / get_log_file_name(log.attempt, "status.json")
        self._status_files = [status_copy, own_status_file] if status_copy else [own_status_file]
        self._is_changed = True
        self._lock = threading.Lock()
        self.refresh_stages()

    def refresh_stages(self) -> None:
        """Copy the manifest's stage records into the status. Call it from the thread that changes the manifest."""
        stages = {name: StageRecord.model_validate(entry) for name, entry in self._folder.manifest["stages"].items()}
        with self._change_status() as status:
            status.stages = stages
            for name in filter(self._folder.is_finished, stages):
                status.progress.pop(name, None)

    def skip_stage(self, stage: str) -> None:
        """Record that the goal needs nothing of `stage`."""
        with self._change_status() as status:
            status.requested_stages.remove(stage)

    def record_progress(self, stage: str, progress: ProgressState) -> None:
        """Replace the progress of `stage`."""
        with self._change_status() as status:
            status.progress[stage] = progress

    def record_pool(self, stage: str, startup_seconds: float, gpu_usages: list[GpuUsage]) -> None:
        """Add a finished pool, which has one entry in `gpu_usages` for each worker, to the stage's measurements."""
        logger.debug("%s: the first of %d workers was ready after %.1f s", stage, len(gpu_usages), startup_seconds)
        self.measurements[stage].add_pool(startup_seconds, gpu_usages)

    def append_worker_log(self, worker_id: str, redacted_text: str) -> Location:
        """Add text to a worker's log, and return that file."""
        with self._change_status() as status:
            file = self._log.append_worker_log(worker_id, redacted_text)
            status.log_files = self._log.file_names
        return file

    def record_failure(self, stage: str, shard: Shard | None, worker_id: str, cause: str, details: str) -> None:
        """Log a one-line `cause` on the driver, and it and the redacted `details` in the worker's log."""
        shard_name = shard.path.uri.removeprefix(f"{self._folder.path}/") if shard else None
        [cause] = redact_messages([cause])
        summary = f"{stage}: {shard_name} failed. {cause}" if shard_name else f"{stage}: {cause}"
        file = self.append_worker_log(worker_id, f"{summary}\n{details}")
        with self._change_status() as status:
            status.failures.append(FailureRecord(stage=stage, shard=shard_name, cause=cause, log_file=file.name))
        logger.warning("%s (see %s)", summary, file)

    def record_end(self, error: BaseException | None) -> None:
        """Set the attempt's final state, and log the `error` that ended it."""
        state: State = (
            "incomplete" if set(self._folder.incomplete_stages) & set(self._status.requested_stages) else "succeeded"
        )
        message = None
        if isinstance(error, Exception):
            state = "failed"
            message = self._describe_error(error)
            self._log.write(logging.ERROR, message)
        elif error:
            state = "stopped"
        self._log.write(logging.INFO, f"The attempt ended in the state {state}")
        self.refresh_stages()
        with self._change_status() as status:
            status.state = state
            status.error = message and message.rpartition("\n")[2]

    def get_most_relevant_log(self) -> Location:
        """The log of the last failed worker, or else the driver's."""
        failures = self._status.failures
        return self._log.directory / failures[-1].log_file if failures else self._log.driver_log

    def flush(self) -> None:
        """Write the status record if it has changed or its heartbeat is due, and upload the driver's log."""
        with self._lock:
            if not self._is_changed and time.time() - self._status.updated_at < HEARTBEAT_SECONDS:
                return
            self._is_changed = False
            self._status.updated_at = time.time()
            self._status.log_files = self._log.file_names
            content = self._status.model_dump_json(indent=2)
        with suppress(OSError):  # unavailable storage is reported by the work that it stops
            for file in self._status_files:
                file.write_text(content + "\n")
            self._log.upload()

    @contextmanager
    def _change_status(self) -> Iterator[RunStatus]:
        with self._lock:
            yield self._status
            self._is_changed = True

    def _describe_error(self, error: Exception) -> str:
        if isinstance(error, InputError) and self.is_reading_inputs:
            return _INGEST_ERROR
        if isinstance(error, InputError | RunError | OSError):
            return redact_messages([str(error)])[0]
        shards = (shard for table in ("passages", "questions") for shard in self._folder.shards(table))
        return format_redacted_traceback(error, read_user_texts(shards))


@contextmanager
def record_run(folder: RunFolder, stages: Sequence[str], status_copy: Location | None = None) -> Iterator[RunRecorder]:
    """Record the block as an attempt at `stages`, also writing its status to `status_copy`.

    A `RunError` that ends the block is raised again with the path of the log to read.
    """
    with RunLog(folder.path) as log:
        recorder = RunRecorder(folder, log, stages, status_copy)
        libraries = ", ".join(f"{name} {version}" for name, version in folder.manifest.get("libraries", {}).items())
        log.write(logging.INFO, f"Attempt {log.attempt} on {socket.gethostname()}, with {libraries}")
        try:
            with _flush_periodically(recorder):
                yield recorder
        except BaseException as error:
            recorder.record_end(error)
            if isinstance(error, RunError):
                raise RunError(f"{error}\nSee {recorder.get_most_relevant_log()}") from None
            error.add_note(f"See {recorder.get_most_relevant_log()}")
            raise
        else:
            recorder.record_end(None)
        finally:
            recorder.flush()


@contextmanager
def _flush_periodically(recorder: RunRecorder) -> Iterator[None]:
    stopped = threading.Event()

    def flush_until_stopped() -> None:
        while not stopped.wait(_FLUSH_INTERVAL_SECONDS):
            recorder.flush()

    recorder.flush()
    thread = threading.Thread(target=flush_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
