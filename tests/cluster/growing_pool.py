"""Runs two tasks that each wait for the other to start, so they finish only if their pool grows to two workers."""

import sys
import time
from pathlib import Path

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES
from attrirank.pipeline.recorder import record_run
from attrirank.pipeline.tasks import Task, Worker
from attrirank.runs.directory import RunFolder
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from rayjobs.execution.executor import RayExecutor

TIMEOUT_SECONDS = 240


def wait_for_other_task(_, directory, number):
    import ray

    (directory / f"started-{number}").touch()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (directory / f"started-{1 - number}").exists():
        assert time.monotonic() < deadline, "the other task never started"
        time.sleep(0.1)
    return Output(pa.table({"node_id": [ray.get_runtime_context().get_node_id()]}))


if __name__ == "__main__":
    import growing_pool  # workers cannot import a function from `__main__`

    directory = Path(sys.argv[1])
    shards = [Shard(Location.of(directory / f"out/{number}.parquet"), str(number)) for number in range(2)]
    tasks = [
        Task(shard, Worker(dict), growing_pool.wait_for_other_task, (directory, number))
        for number, shard in enumerate(shards)
    ]
    folder = RunFolder(directory / "run")
    folder.save()
    config = Config(autoscale=True, workers=2, device="cpu")
    with RayExecutor() as executor, record_run(folder, []) as executor.recorder:
        executor.perform(config, STAGES["index"], folder.superseded, tasks, lambda *_: None)
