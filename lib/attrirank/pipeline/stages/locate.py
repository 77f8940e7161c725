"""Finds the sentences that each answer relies on, within the passages that it relies on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from attrirank.auditing.claims import read_claims
from attrirank.auditing.schemas import RELIANCE
from attrirank.engines import ENGINES
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.generate import language_worker
from attrirank.pipeline.tasks import Step, Task
from attrirank.schemas import table
from attrirank.storage.shards import Output, Shard, by_question, number_of
from attrirank.types import Passage

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel

SCORED_COLUMNS = ("answer", "passages", "shown", "head", "pieces", "tail", "tokens")


class LocatePlanner(Planner):
    def steps(self, run: Run) -> Iterator[Step]:
        yield Step(("reliance",), [task for name in run.language_models for task in _tasks(run, name)])


def _tasks(run: Run, name: str) -> Iterator[Task]:
    worker, batch = language_worker(run, name), ENGINES[run.config.engine].scorings_at_once
    made_by = run.models[name].revision, run.settings("engine", "dtype")
    for scores, answers in zip(run.part("attributions", name), run.part("generations", name), strict=True):
        sources = scores.digest("question_id", "token_scores"), answers.digest(*SCORED_COLUMNS)
        shard = run.shard("reliance", number_of(answers), made_by, sources, model=name)
        size = answers.receipt.counts["answers"]
        yield Task(shard, worker, locate, (scores, answers, name), size, by_question=True, batch=batch)


def locate(model: LanguageModel, attributions: Shard, answers: Shard, name: str) -> Output:
    """A row for each sentence of each attributed answer, with its reliance on passages and on their sentences."""
    from attrirank.auditing.reliance import Attributed, measure_reliance
    from attrirank.generation.answer import Answer
    from attrirank.generation.prompt import Prompt

    scores, attributed = by_question(attributions, "token_scores"), {}
    for row in answers.only(scores).read("question_id", *SCORED_COLUMNS).to_pylist():
        claims = read_claims(row["answer"], list(map(Passage, row["passages"], row["shown"], strict=True)))
        attributed[row["question_id"]] = Attributed(
            Answer.of(model.prompts, Prompt.stored(row), row["tokens"]),
            row["passages"],
            np.array([passage["token_scores"] for passage in scores[row["question_id"]]]),
            [claim.written for claim in claims],
        )
    model.engine.counts.clear()
    measured = measure_reliance(model, list(attributed.values()))
    rows = [
        {"model": name, "question_id": question_id, "sentence": sentence} | reliance.row()
        for (question_id, answer), reliances in zip(attributed.items(), measured, strict=True)
        for sentence, reliance in zip(answer.sentences, reliances, strict=True)
    ]
    return Output(table(RELIANCE, rows), {"answers": len(attributed)} | model.engine.counts)


PLANNER = LocatePlanner()
