"""Gives each sentence of each answer its verdict."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from attrirank.auditing.result import Audit, Finding
from attrirank.auditing.schemas import AUDITS, RELIANCE_COLUMNS
from attrirank.auditing.sources import titled
from attrirank.auditing.verdicts import audit_answers
from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.errors import InputError
from attrirank.models.hub import Model
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import Step, Task, Worker
from attrirank.runs.directory import RunFolder
from attrirank.schemas import pools, table
from attrirank.storage.shards import Output, Shard, by_question, number_of
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.models.nli import Judge

_SLICE_SIZE = 16  # answers between two checkpoints
ANSWER_COLUMNS = ("question_id", "question", "answer", "passages")


class AuditPlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return [config.audit_judge]

    def steps(self, run: Run) -> Iterator[Step]:
        yield Step(("audits",), [task for name in run.language_models for task in _tasks(run, name)])


def _tasks(run: Run, name: str) -> Iterator[Task]:
    judge = run.models[run.config.audit_judge]
    worker = Worker(load_judge, (judge, run.config.dtype), judge)
    parts = run.part("generations", name), run.shards["retrieval"], run.part("reliance", name)
    for answers, pool, reliance in zip(*parts, strict=True):
        sources = answers.digest(*ANSWER_COLUMNS), pool.digest(), reliance.digest()
        shard = run.shard("audits", number_of(answers), judge.revision, run.settings("dtype"), sources, model=name)
        size = answers.receipt.counts["answers"]
        yield Task(shard, worker, audit, (answers, pool, reliance, name), size, by_question=True, batch=_SLICE_SIZE)


def load_judge(model: Model, dtype: str) -> Judge:
    from attrirank.models import hardware
    from attrirank.models.nli import Judge

    hardware.reuse_freed_memory()
    return Judge(model, dtype)


def audit(judge: Judge, answers: Shard, pool: Shard, reliance: Shard, name: str) -> Output:
    """A row for each sentence of each answer. One whose reliance could not be measured still gets its verdict."""
    questions, rows = _answered(answers, pool), []
    measured = by_question(reliance.only(question.id for question in questions), *RELIANCE_COLUMNS)
    for found in audit_answers(questions, judge):
        reliances = measured.get(found.question_id) or [{}] * len(found.findings)
        for finding, relied in zip(found.findings, reliances, strict=True):
            rows.append({"model": name, "question_id": found.question_id} | finding.row() | relied)
    return Output(table(AUDITS, rows), {"answers": len(questions)} | Counter(row["verdict"] for row in rows))


def stored_audits(folder: RunFolder, model: str | None) -> Iterator[Audit]:
    """The audits that a run has made for one of its models, by default the first."""
    if not folder.is_finished("audit"):
        raise InputError(f"{folder.path} has not finished the stage audit. Run it with --goal attributions.")
    config = folder.config()
    name = config.pick_model(model)

    def of_model(name_of_table: str) -> list[Shard]:
        shards = folder.whole_shards(name_of_table)
        return [shard for shard in shards if shard.path.name.rpartition("-")[0] == config.short_name(name)]

    ranked = {number_of(shard): shard for shard in folder.whole_shards("retrieval")}
    for audits, answers in zip(of_model("audits"), of_model("generations"), strict=True):
        rows = by_question(audits)
        for q in _answered(answers.only(rows), ranked[number_of(answers)]):
            findings = tuple(map(Finding.of, rows[q.id]))
            yield Audit(q.id, q.text, q.answer or "", q.passages, findings, config.audit_judge, name)


def _answered(answers: Shard, pool: Shard) -> list[Question]:
    """The questions whose answer is not empty, each with the whole text of the passages that it was written from."""
    rows = [row for row in answers.read(*ANSWER_COLUMNS).to_pylist() if row["answer"].strip()]
    ranked = pools(pool.only(row["question_id"] for row in rows).read())
    passages = {(question.id, passage.id): titled(passage) for question in ranked for passage in question.passages}
    return [
        Question(
            row["question_id"],
            row["question"],
            tuple(passages[row["question_id"], passage_id] for passage_id in row["passages"]),
            row["answer"],
        )
        for row in rows
    ]


PLANNER = AuditPlanner()
