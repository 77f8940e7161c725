"""Slow tasks are checkpointed, whatever the size of their shard."""

import random
from contextlib import suppress

import pyarrow as pa
import pytest
import tiny
from runs import assert_same_rows, resume

from attrirank.pipeline import slices
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.stages import audit, evaluate, index, rerank
from attrirank.pipeline.tasks import PLAIN, Task
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard


@pytest.mark.parametrize("seed", range(5))
def test_an_interruption_loses_at_most_one_checkpoint_interval_and_one_slice(tmp_path, seed):
    generator = random.Random(seed)
    question_ids = [str(number) for number in range(200)]
    source = Shard(Location.of(tmp_path / "source.parquet"), "source")
    source.write(Output(pa.table({"question_id": question_ids})))
    interruptions = set(generator.sample(question_ids, 3))
    processed = []

    def take_two_seconds_a_question(_, questions):
        if interrupted := interruptions.intersection(questions.questions):
            interruptions.difference_update(interrupted)
            raise KeyboardInterrupt
        processed.extend(questions.questions)
        return Output(questions.read(), {"questions": len(questions.questions)}, seconds=2 * len(questions.questions))

    shard = Shard(Location.of(tmp_path / "output.parquet"), "output")
    task = Task(shard, PLAIN, take_two_seconds_a_question, (source,), by_question=True, batch=generator.randint(1, 4))
    output = None
    while not output:
        with suppress(KeyboardInterrupt):
            output = slices.run_task(task, None, Location.of(tmp_path / "checkpoints"))
    assert (output.content["question_id"].to_pylist(), output.counts) == (question_ids, {"questions": 200})
    assert 2 * (len(processed) - len(question_ids)) < 3 * slices.CHECKPOINT_INTERVAL_SECONDS


class BatchRecorder(Executor):
    def __init__(self):
        super().__init__()
        self.model_tasks = []

    def perform(self, config, stage, kept, tasks, on_done):
        self.model_tasks += [(stage.name, task.batch) for task in tasks if task.worker.model]
        super().perform(config, stage, kept, tasks, on_done)


def test_every_inference_task_is_sliced_and_the_slice_size_changes_no_row(quick, tmp_path, monkeypatch):
    encoder = str(tiny.save_bert(tmp_path / "encoder"))
    settings = quick | {"retriever": "dense", "encoder": encoder, "models": quick["models"][:1], "limit": 4}
    settings |= {"metrics": ["faithfulness_recall"], "arms": ["untrained"], "labels": "overlap"}
    executor = BatchRecorder()
    for goal in ("study", "attributions"):
        resume(tmp_path / "whole", goal, executor=executor, **settings)
    assert {stage for stage, batch in executor.model_tasks if not batch} == {"train"}
    assert {stage for stage, _ in executor.model_tasks} >= {"index", "rerank", "evaluate", "audit"}

    monkeypatch.setattr(index, "_CPU_SLICE_SIZE", 3)
    for stage in (audit, evaluate, rerank):
        monkeypatch.setattr(stage, "_SLICE_SIZE", 1)
    for goal in ("study", "attributions"):
        resume(tmp_path / "sliced", goal, **settings)
    assert_same_rows(tmp_path / "sliced", tmp_path / "whole")
