"""Labels the passages that training needs, and scores each passage by how much a model's answer relies on it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config.settings import Config
from attrirank.engines import ENGINES
from attrirank.generation.versions import get_prompt_version
from attrirank.labeling import get_label_source
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.generate import PROMPT_SETTINGS, language_worker
from attrirank.pipeline.tasks import PLAIN, Step, Task
from attrirank.schemas import ATTRIBUTIONS, LABELS, POOL_COLUMNS, pools, read_gold, table
from attrirank.storage.shards import Output, Shard, column_by_question, number_of

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel

_MODEL_SETTINGS = ("engine", "dtype", "reference_tokens", *PROMPT_SETTINGS)
COLUMNS = ("question_id", "question", "passages", "shown", "head", "pieces", "tail", "tokens")


class AttributePlanner(Planner):
    def steps(self, run: Run) -> Iterator[Step]:
        learnt_from, models = get_label_source(run.config).table, run.language_models
        if run.goal.trains:
            labelling = models if learnt_from == "labels" else ()
            yield Step(("labels",), [task for name in labelling for task in _labels(run, name)])
        if run.goal.attributes or learnt_from == "attributions":
            yield Step(("attributions",), [task for name in models for task in _attributions(run, name)])


def _labels(run: Run, name: str) -> Iterator[Task]:
    config, source = run.config, get_label_source(run.config)
    worker = language_worker(run, name) if source.runs_model else PLAIN
    made_by: list[object] = [source.version]
    if source.runs_model:
        model = run.models[name]
        made_by = [model.revision, run.settings(*_MODEL_SETTINGS) | get_prompt_version(model, config)]
    own = run.part("generations", name) if source.needs_answers(run.folder.references) else None
    batch = ENGINES[config.engine].scorings_at_once if source.runs_model else 0
    for place, (number, questions, size) in enumerate(run.question_shards):
        pool, answers = run.shards["retrieval"][place], own[place] if own else None
        sources = (
            pool.digest(*POOL_COLUMNS),
            questions.digest(*source.select_columns(questions.receipt.digests)),
            answers and answers.digest("question_id", "answer"),
        )
        shard = run.shard("labels", number, made_by, run.settings("labels", "labelled"), sources, model=name)
        yield Task(shard, worker, label, (pool, questions, answers, name, config), size, by_question=True, batch=batch)


def _attributions(run: Run, name: str) -> Iterator[Task]:
    config, settings = run.config, run.settings("engine", "dtype", "method")
    estimator, most = ESTIMATORS[config.method], config.pool if config.answers == "given" else config.top_k
    if estimator.subsets(most, seed=0) != estimator.subsets(most, seed=1):
        settings |= run.settings("seed")
    if estimator.version > 1:
        settings["version"] = estimator.version
    worker, batch = language_worker(run, name), ENGINES[config.engine].scorings_at_once
    for answers in run.part("generations", name):
        made_from = run.models[name].revision, settings, answers.digest(*COLUMNS)
        shard = run.shard("attributions", number_of(answers), *made_from, model=name)
        yield Task(
            shard, worker, attribute, (answers, name), answers.receipt.counts["answers"], by_question=True, batch=batch
        )


def attribute(model: LanguageModel, answers: Shard, name: str) -> Output:
    """A row for each passage of each answer. An empty answer is named, and not scored."""
    from attrirank.generation.answer import Answer
    from attrirank.generation.prompt import Prompt

    stored, notes = [], [*model.notes]
    for row in answers.read(*COLUMNS).to_pylist():
        answer = Answer.of(model.prompts, Prompt.stored(row), row["tokens"])
        if answer.is_empty:
            notes.append(f"Question {row['question_id']} was not attributed: {name} gave an empty answer")
        else:
            stored.append((row, answer))
    model.engine.counts.clear()
    attributions = model.attribute_answers([answer for _, answer in stored])
    rows = [
        {"model": name, "question_id": row["question_id"], "passage_id": row["passages"][position]}
        | {"position": position, "score": score, "token_scores": attribution.token_scores[position]}
        | {"question": row["question"], "text": row["shown"][position]}
        for (row, _), attribution in zip(stored, attributions, strict=True)
        for position, score in enumerate(attribution.scores)
    ]
    counts = {"answers": len(stored), "subsets": sum(len(attribution.subsets) for attribution in attributions)}
    return Output(table(ATTRIBUTIONS, rows), counts | model.engine.counts, notes)


def label(model: Any, pool: Shard, questions: Shard, answers: Shard | None, name: str, config: Config) -> Output:
    """`model` is the language model `name`, or None if the source runs none. `answers` are its own, if needed."""
    question_rows = {row["question_id"]: row for row in questions.read().to_pylist()}
    asked = []
    for question in pools(pool.read(*POOL_COLUMNS)):
        question_row = question_rows[question.id]
        asked.append(replace(question, answer=question_row["answer"], gold=read_gold(question_row)))
    if model:
        model.engine.counts.clear()
    rows = get_label_source(config).label(
        model, asked, column_by_question(answers, "answer") if answers else {}, config
    )
    counts = {"labels": len(rows), **(model.engine.counts if model else {})}
    return Output(table(LABELS, (row | {"model": name} for row in rows)), counts, list(model.notes) if model else [])


PLANNER = AttributePlanner()
