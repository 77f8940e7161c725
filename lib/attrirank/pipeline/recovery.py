"""Finds the questions that make a task fail, and does the task without them."""

from collections.abc import Callable
from dataclasses import replace

from attrirank.errors import RunError
from attrirank.pipeline.task_runner import Failure, OnDone
from attrirank.pipeline.tasks import Task

Perform = Callable[[list[Task], OnDone], None]

_NEW_POOLS = 2
_PATIENCE = 8  # tasks that may fail before any has succeeded


def complete(tasks: list[Task], perform: Perform, advance: Callable[[int], None], *, proven: bool) -> None:
    """Do all of one worker's tasks. `proven` says that the worker has made a shard before.

    Each question of a failed task is tried alone, and set aside if it fails again. If nothing at all succeeds, the
    fault is not a question's, and the run ends.
    """

    def attempt(batch: list[Task]) -> list[tuple[Task, Failure]]:
        failed = []

        def on_done(task: Task, failure: Failure | None) -> None:
            nonlocal proven
            if failure:
                failed.append((task, failure))
                if failure.fatal or (not proven and task.by_question and len(failed) > _PATIENCE):
                    raise failure.error
            else:
                proven = True
                advance(0 if task.trial else task.size)

        if batch:
            perform(batch, on_done)
        return failed

    failed = attempt(tasks)
    for _ in range(_NEW_POOLS):  # a lost node uses up Ray's own retries before Ray knows that it is lost
        lost = {task.shard: task for task, failure in failed if failure.died and not task.by_question}
        failed = [pair for pair in failed if pair[0].shard not in lost] + attempt(list(lost.values()))
    if not failed:
        return
    if whole := [(task, failure) for task, failure in failed if not task.by_question]:
        raise _error(whole)
    trials = [replace(task.only([name]), trial=True) for task, _ in failed for name in task.questions()]
    reasons = {(task.shard, *task.inputs[0].questions): failure.cause for task, failure in attempt(trials)}
    if not proven:
        raise failed[0][1].error
    retries = []
    for task, _ in failed:
        names = task.questions()
        aside = {name: reasons[task.shard, name] for name in names if (task.shard, name) in reasons}
        retries.append(replace(task.only([name for name in names if name not in aside]), set_aside=aside))
    if failed := attempt(retries):
        raise _error(failed)


def _error(failed: list[tuple[Task, Failure]]) -> Exception:
    if not isinstance(first := failed[0][1].error, RunError):
        return first
    names = ", ".join(f"{task.shard.path.parent.name}/{task.shard.path.name}" for task, _ in failed[:20])
    return RunError(f"These failed, and all other work is kept: {names}\n{first}")
