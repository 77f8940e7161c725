"""Runs a slow task in slices and checkpoints them, so that an interruption loses little work.

A slice has a fixed number of questions or rows, so the results do not depend on when checkpoints are written.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from attrirank.hashing import fingerprint
from attrirank.pipeline.tasks import Task
from attrirank.storage.location import Location
from attrirank.storage.progress import write_progress
from attrirank.storage.shards import Output, Shard

CHECKPOINT_INTERVAL_SECONDS = 10


def run_task(task: Task, resource: Any, checkpoint_directory: Location) -> Output:
    """Compute the output of `task` with the worker's `resource`, continuing from the checkpoints that exist."""
    if not task.batch:
        return _run_timed(task, resource)
    with _cache_inputs(task):
        slices = _split_task(task)
        if len(slices) < 2:
            return _run_timed(task, resource)
        key = fingerprint(task.batch, task.inputs[0].questions if task.by_question else None)
        outputs, start = _read_checkpoints(task, checkpoint_directory, key)
        unsaved: list[Output] = []
        for end, task_slice in enumerate(slices[start:], start + 1):
            unsaved.append(_run_timed(task_slice, resource))
            if sum(output.seconds for output in unsaved) >= CHECKPOINT_INTERVAL_SECONDS and end < len(slices):
                outputs.append(_merge_outputs(unsaved))
                Shard(checkpoint_directory / f"{key}-{start}-{end}.parquet", task.shard.fingerprint).write(outputs[-1])
                write_progress(checkpoint_directory, end / len(slices))
                unsaved = []
                start = end
        return _merge_outputs([*outputs, *unsaved])


def _run_timed(task: Task, resource: Any) -> Output:
    started = time.perf_counter()
    output = task.work(resource, *task.inputs)
    return replace(output, seconds=output.seconds or time.perf_counter() - started)


@contextmanager
def _cache_inputs(task: Task) -> Iterator[None]:
    """Every slice filters the same input shards, which are read from storage once."""
    shards = list(task.find_input_shards())
    for shard in shards:
        shard.cache = {}
    try:
        yield
    finally:
        for shard in shards:
            shard.cache = None


def _split_task(task: Task) -> list[Task]:
    if task.by_question:
        questions = task.questions()
        return [task.only(questions[first : first + task.batch]) for first in range(0, len(questions), task.batch)]
    row_ranges = (slice(first, first + task.batch) for first in range(0, task.size, task.batch))
    return [replace(task, inputs=(*task.inputs, row_range)) for row_range in row_ranges]


def _read_checkpoints(task: Task, directory: Location, key: str) -> tuple[list[Output], int]:
    """The outputs that are saved for consecutive slices from the first, and the number of those slices."""
    matches = (re.fullmatch(rf"{key}-(\d+)-(\d+)\.parquet", name) for name in directory.children())
    ends = {int(match[1]): int(match[2]) for match in matches if match}
    outputs = []
    start = 0
    while start in ends:
        checkpoint = Shard(directory / f"{key}-{start}-{ends[start]}.parquet", task.shard.fingerprint)
        if not checkpoint.is_finished:
            break
        receipt = checkpoint.receipt
        outputs.append(Output(checkpoint.read(), receipt.counts, receipt.notes, receipt.seconds))
        start = ends[start]
    return outputs, start


def _merge_outputs(outputs: Sequence[Output]) -> Output:
    counts: Counter[str] = Counter()
    for output in outputs:
        counts.update(output.counts)
    notes = list(dict.fromkeys(note for output in outputs for note in output.notes))
    content = pa.concat_tables(output.content for output in outputs)
    return Output(content, dict(counts), notes, sum(output.seconds for output in outputs))
