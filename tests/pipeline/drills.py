"""Tasks that fail on purpose, on a real local Ray with two logical GPUs. It prints what became of them."""

import ctypes
import gc
import json
import os
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from attrirank import RunError
from attrirank.config.settings import Config
from attrirank.config.stages import STAGES
from attrirank.models.hub import Model
from attrirank.pipeline import recovery
from attrirank.pipeline.recorder import record_run
from attrirank.pipeline.tasks import Task, Worker
from attrirank.runs.directory import RunFolder
from attrirank.runs.status import read_last_status
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from attrirank.storage.superseded import Superseded
from rayjobs.cluster.local_ray import local_ray
from rayjobs.execution import data
from rayjobs.execution.executor import RayExecutor
from rayjobs.execution.monitor import WorkerMonitor
from rayjobs.execution.placement import Placement
from rayjobs.execution.train import TrainRun

USER_TEXT = "Ms Quillfeather was detained at the northern quay"


def work(_, questions, folder):
    for question in questions.read()[0].to_pylist():
        with (folder / question).open("a") as attempts:
            attempts.write("x")
        is_first_attempt = (folder / question).read_text() == "x"
        if question == "dies" or (question == "dies-once" and is_first_attempt):
            os.kill(os.getpid(), signal.SIGKILL)
        if question == "crashes-once" and is_first_attempt:
            print(f"native code was given {USER_TEXT} and {os.environ['ATTRIRANK_SERVER_KEY']}", flush=True)
            ctypes.string_at(0)
        time.sleep(2 * question.startswith("slow") + 12 * (question == "slower-than-the-timeout"))
        if question == "raises":
            raise ValueError("planted")
    return Output(questions.read(), notes=[os.environ["CUDA_VISIBLE_DEVICES"]])


def load_with_output():
    os.write(2, b"engine started in 3 s")


def fit(tasks, placement, kept, monitor, on_done):
    TrainRun(tasks, placement, kept, monitor).finish(on_done)


@contextmanager
def open_recorder(folder):
    (folder / "run").mkdir()
    with record_run(RunFolder(folder / "run"), []) as recorder:
        yield recorder


def tasks_for(folder, shards, *, by_question=False):
    from drills import load_with_output, work  # workers cannot import it from `__main__`

    root, tasks = Location.of(folder), []
    for number, questions in enumerate(shards):
        source = Shard(root / f"in-{number}.parquet", "in")
        source.write(Output(pa.table({"question_id": questions, "text": [USER_TEXT] * len(questions)})))
        shard = Shard(root / "model" / f"{number}.parquet", f"out{number}")
        tasks.append(Task(shard, Worker(load_with_output), work, (source, folder), by_question=by_question))
    return tasks


def side_by_side(folder):
    """Fits that leave a GPU free go on beside a pool. This one holds a model, so finds that its GPU is not real."""
    kept, config, failures = Superseded(Location.of(folder / "kept")), Config(fit_gpus=1), []
    [fitting], pool = tasks_for(folder / "fit", [["a"]]), tasks_for(folder / "pool", [["b"]])
    fitting = replace(fitting, worker=Worker(dict, (), Model("any", "revision", str(folder))))
    with RayExecutor() as executor, open_recorder(folder) as executor.recorder:
        started = [executor.start_fits(config, fits, kept) for fits in ([fitting, replace(fitting)], [fitting])]
        executor.perform(config, STAGES["generate"], kept, pool, lambda *_: None)
        executor.finish_fits(lambda _, failure: failures.append(str(failure.error)))
    return {"started": started, "pool": pool[0].shard.is_finished, "failures": failures}


def drill(perform, folder, shards, placement):
    tasks, error = tasks_for(folder, shards, by_question=perform is data.perform), None
    kept = Superseded(Location.of(folder / "kept"))
    try:
        with open_recorder(folder) as recorder:

            def perform_monitored(batch, on_done):
                perform(batch, placement, kept, WorkerMonitor("attribute", batch, kept, recorder), on_done)

            recovery.complete(tasks, perform_monitored, int, proven=False)
    except RunError as failure:
        error = str(failure)
    made = [task.shard for task in tasks if task.shard.is_finished]
    return {
        "kept": [question for shard in made for question in shard.read()[0].to_pylist()],
        "gpus": [shard.receipt.notes[0] for shard in made],
        "notes": [note for shard in made for note in shard.receipt.notes[1:]],
        "attempts": {
            file.name: len(file.read_text()) for file in folder.iterdir() if file.is_file() and not file.suffix
        },
        "error": error,
        "deaths": [failure.model_dump() for failure in read_last_status(Location.of(folder / "run")).failures],
        "logs": {file.name: file.read_text() for file in (folder / "run/logs").iterdir()},
        "startup_seconds": recorder.measurements["attribute"].summarize(1)["startup_seconds"],
    }


if __name__ == "__main__":
    base, one = Path(sys.argv[1]), Placement(1, 1, 0)
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    os.environ["RAY_DATA_EXECUTION_NO_PROGRESS_TIMEOUT_S"] = "5"
    os.environ["ATTRIRANK_SERVER_KEY"] = "key-of-the-server"
    gc.disable()  # so that chance frees no pool's actors. The fits need every CPU that the earlier pools had
    with local_ray(cpus=4, gpus=2):
        outcomes = {
            "once": drill(data.perform, base / "once", [["a", "dies-once"], ["b"]], Placement(1, 1, 2)),
            "always": drill(data.perform, base / "always", [["a", "dies", "raises"], ["b"]], one),
            "grows": drill(
                data.perform, base / "grows", [[f"slow{n}"] for n in range(6)], Placement(5, 1, 1, grows=True)
            ),
            "crash": drill(data.perform, base / "crash", [["crashes-once"], ["slower-than-the-timeout"]], one),
            "fit-killed": drill(fit, base / "fit-killed", [["dies-once"]], one),
            "all": drill(data.perform, base / "all", [["raises"]], one),
            "fit": drill(fit, base / "fit", [["raises"], ["a"], ["b"], ["c"], ["d"]], Placement(4, 1, 0.5)),
            "beside": side_by_side(base / "beside"),
        }
    print(json.dumps(outcomes))
