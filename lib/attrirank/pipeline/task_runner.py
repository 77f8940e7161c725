"""Does tasks in this process, and turns what goes wrong into something that can travel to the driver."""

import gc
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

from attrirank.errors import InputError, RunError
from attrirank.pipeline.slices import run_task
from attrirank.pipeline.tasks import Task, Worker
from attrirank.redaction import format_redacted_traceback, redact_messages, redact_secrets
from attrirank.storage.shards import Output, Shard
from attrirank.storage.superseded import Superseded

_IN_PROCESS = "local"


@dataclass(frozen=True)
class Failure:
    """Why a task made no shard."""

    error: InputError | RunError
    fatal: bool = False
    """The model or the storage failed, so no question is to blame."""
    died: bool = False
    """The process or its node went away, so another pool may do better."""
    worker_id: str = _IN_PROCESS
    details: str = ""
    """The traceback and the worker's output, without keys or user text."""

    @property
    def cause(self) -> str:
        """The last line of the error."""
        return str(self.error).rpartition("\n")[2]


OnDone = Callable[[Task, Failure | None], None]


class WorkerOutput(Protocol):
    """The captured standard output and error of a worker process."""

    worker_id: str
    description: str
    """The process and its host."""

    def set_activity(self, activity: str) -> None: ...
    def read_output(self) -> str: ...
    def record_startup(self) -> AbstractContextManager[None]: ...
    def finish_task(self) -> None: ...


class Runner:
    """Loads the worker when the first task arrives.

    `on_gpu` says that this process was given a GPU. A Ray worker has a `log`, and the driver has none.
    """

    def __init__(self, superseded: Superseded, *, on_gpu: bool = False, log: WorkerOutput | None = None) -> None:
        self._superseded = superseded
        self._on_gpu = on_gpu
        self._log = log
        self._is_loaded = False
        self._resource = None
        self.tainted = False
        """Whether an unexpected error may have left this process unsound, as one on a GPU does."""

    def perform(self, task: Task, *, writes: bool = True) -> Failure | None:
        """Make the task's shard, unless an attempt that died afterwards has made it."""
        try:
            if not is_complete(task.shard):
                self._load(task.worker)
                if self._log:
                    self._log.set_activity(task.shard.fingerprint)
                output = run_task(task, self._resource, self._superseded.progress_of(task.shard))
                if writes and not task.trial:
                    task.shard.write(_note_skipped_questions(output, task.set_aside), self._superseded.put_away)
                    self._superseded.progress_of(task.shard).remove()
        except Exception as error:
            return self._describe_failure(task, error)
        finally:
            if self._log:
                self._log.finish_task()
        return None

    def _load(self, worker: Worker) -> None:
        if self._is_loaded:
            return
        gc.disable()  # torch and transformers make so many objects that collecting would take a fifth of the time
        try:
            with self._log.record_startup() if self._log else nullcontext():
                if self._on_gpu and worker.model:
                    from attrirank.models import hardware

                    hardware.require_gpu()
                self._resource = worker.load(*worker.arguments)
            self._is_loaded = True
        finally:
            gc.enable()

    def _describe_failure(self, task: Task, error: Exception) -> Failure:
        is_storage_error = isinstance(error, OSError)
        has_read_inputs = self._is_loaded and not is_storage_error
        details = format_redacted_traceback(error, task.read_user_texts() if has_read_inputs else ())
        if isinstance(error, InputError | RunError):
            reported = error
        else:
            self.tainted = True
            cause = f" {error}" if is_storage_error else f"\n{details}"
            reported = RunError(f"Making {task.shard.path} failed:{cause}")
        failure = Failure(reported, fatal=not has_read_inputs, details=details)
        if not self._log:
            return failure
        if output := self._log.read_output():
            output = redact_messages([output], task.read_user_texts())[0] if self._is_loaded else redact_secrets(output)
            details += f"\nThe worker's output:\n{output}"
        return replace(failure, worker_id=self._log.worker_id, details=f"{self._log.description}\n{details}")


def _note_skipped_questions(output: Output, reasons: Mapping[str, str]) -> Output:
    if not reasons:
        return output
    notes = [f"Question {question} was set aside: {reason}" for question, reason in reasons.items()]
    return replace(output, counts={"set_aside": len(reasons), **output.counts}, notes=[*output.notes, *notes])


def is_complete(shard: Shard) -> bool:
    """Whether a shard is finished, with no question set aside. Those get another chance in every run."""
    return shard.is_finished and not shard.receipt.counts.get("set_aside")
