"""Has each model answer from the retriever's best passages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from attrirank.citations.markers import read_citations
from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.engines import ENGINES
from attrirank.engines.selection import find_language_model
from attrirank.generation.versions import get_prompt_version, has_unparsed_answers
from attrirank.labeling import get_label_source
from attrirank.logs import logger
from attrirank.models.hub import Model
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import Step, Task, Worker
from attrirank.ranking.rankers import SIMILARITY
from attrirank.schemas import ANSWERS, PROMPT_COLUMNS, Row, pools, table
from attrirank.storage.shards import Output, Shard, by_question
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.generation.answer import Answer
    from attrirank.generation.citing import CitedAnswer
    from attrirank.generation.prompt import PromptBuilder
    from attrirank.language_model import LanguageModel

PROMPT_SETTINGS = ("template", "show_sources", "passage_tokens", "window")
_SETTINGS = ("engine", "dtype", "citations", "answer_tokens", "top_k", *PROMPT_SETTINGS)


class GeneratePlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return list(config.models) if goal.attributes or get_label_source(config).runs_model else []

    def find(self, name: str, config: Config, revision: str | None) -> Model:
        return find_language_model(name, config, revision)

    def check_models(self, config: Config, goal: Goal, models: dict[str, Model]) -> None:
        for name in self.models(config, goal):
            ENGINES[config.engine].check(models[name], config)
            for note in ENGINES[config.engine].notes(models[name]):
                logger.warning(note)

    def steps(self, run: Run) -> Iterator[Step]:
        config, references, tasks = run.config, run.folder.references, []
        if not run.goal.attributes and not get_label_source(config).needs_answers(references):
            return
        are_given, batch = config.answers == "given", ENGINES[config.engine].answers_at_once
        needs_no_model = are_given and references.count == references.questions
        for name in run.language_models:
            worker = language_worker(run, name, scoring=False)
            if needs_no_model:
                worker = Worker(load_prompts, (run.models[name], config))
            generator = describe_generator(run, name)
            for (number, questions, size), pool in zip(run.question_shards, run.shards["retrieval"], strict=True):
                given = questions.digest("answer", "pool") if are_given else None
                shard = plan_answer_shard(
                    run, "generations", number, *generator, pool.digest(*PROMPT_COLUMNS), given, model=name
                )
                inputs = pool, name, config.top_k, questions if are_given else None
                work = take_given if needs_no_model else generate
                tasks.append(Task(shard, worker, work, inputs, size, by_question=True, batch=batch))
        yield Step(("generations",), tasks)


def describe_generator(run: Run, model: str) -> tuple[object, ...]:
    """The fingerprint inputs that stand for a model and the settings with which it answers."""
    return run.models[model].revision, run.settings(*_SETTINGS) | get_prompt_version(run.models[model], run.config)


def plan_answer_shard(run: Run, table: str, number: int, *made_from: object, model: str, arm: str = "") -> Shard:
    """`Run.shard` for answers. A stored shard in which a server's reasoning was taken for an answer is not reused."""
    shard = run.shard(table, number, *made_from, model=model, arm=arm)
    if not run.config.server:
        return shard
    revised = run.shard(table, number, *made_from, "final answers", model=model, arm=arm)
    return revised if revised.is_finished or has_unparsed_answers(shard) else shard


def language_worker(run: Run, name: str, *, scoring: bool = True) -> Worker:
    """A worker for one of the run's language models. One that is not for `scoring` may not need its weights."""
    held = ENGINES[run.config.engine].held(run.models[name], scoring=scoring)
    return Worker(load_language_model, (run.models[name], run.config), held)


def load_language_model(model: Model, config: Config) -> LanguageModel:
    from attrirank.language_model import LanguageModel

    return LanguageModel(model, **config.model_settings())


def load_prompts(model: Model, config: Config) -> PromptBuilder:
    from attrirank.generation.prompt import PromptBuilder

    return PromptBuilder.of(model, config)


def generate(model: LanguageModel, pool: Shard, name: str, top_k: int, given: Shard | None = None) -> Output:
    """Answer from each pool's best passages, unless the question has an answer in the questions that are `given`."""
    return _first_answers(name, *generate_answer_rows(model, _asked(pool, top_k, given)), model.notes)


def take_given(prompts: PromptBuilder, pool: Shard, name: str, top_k: int, given: Shard) -> Output:
    """`generate` where every question has its answer, so that no model is needed."""
    from attrirank.generation.answer import Answer
    from attrirank.generation.citing import as_written

    questions = _asked(pool, top_k, given)
    answers = [Answer.given(prompts, question) for question in questions]
    return _first_answers(name, *_rows(questions, answers, list(map(as_written, answers))))


def _asked(pool: Shard, top_k: int, given: Shard | None) -> list[Question]:
    """An answer that came with its passages was written from all of them."""
    brought, questions = by_question(given, "answer", "pool") if given else {}, []
    for question in pools(pool.read(*PROMPT_COLUMNS)):
        [row] = brought.get(question.id, [{"answer": None, "pool": []}])
        shown = None if row["answer"] and row["pool"] else top_k
        questions.append(replace(question, passages=question.passages[:shown], answer=row["answer"]))
    return questions


def generate_answer_rows(model: LanguageModel, questions: Sequence[Question]) -> tuple[list[Row], dict[str, int]]:
    from attrirank.generation.citing import as_written

    model.engine.counts.clear()
    answers = model.answer(questions)
    own = [answer for question, answer in zip(questions, answers, strict=True) if question.answer is None]
    added = iter(model.cite(own))
    cited = [
        next(added) if q.answer is None else as_written(answer) for q, answer in zip(questions, answers, strict=True)
    ]
    rows, counts = _rows(questions, answers, cited)
    engine_counts = model.engine.counts  # a server reports its own answers_cut
    return rows, counts | {"answers_cut": engine_counts.get("answers_cut", engine_counts["outputs_at_limit"])}


def _rows(
    questions: Sequence[Question], answers: Sequence[Answer], citing: Sequence[CitedAnswer]
) -> tuple[list[Row], dict[str, int]]:
    rows, counts = [], Counter(answers=len(questions))
    for question, answer, cited in zip(questions, answers, citing, strict=True):
        prompt = answer.prompt
        rows.append(
            {"question_id": question.id, "question": question.text, "passages": [p.id for p in question.passages]}
            | {"answer": cited.text, "cited_by": cited.cited_by, "added": cited.added, "tokens": answer.tokens}
            | {"shown": prompt.shown, "head": prompt.head, "pieces": prompt.passages, "tail": prompt.tail}
        )
        counts[f"cited_by_{cited.cited_by}"] += 1
        counts["invalid_citations"] += read_citations(cited.text, len(question.passages)).invalid
        counts["passages_cut"] += prompt.cut
    return rows, dict(counts)


def _first_answers(name: str, rows: list[Row], counts: dict[str, int], notes: Sequence[str] = ()) -> Output:
    return Output(table(ANSWERS, (row | {"model": name, "arm": SIMILARITY.name} for row in rows)), counts, list(notes))


PLANNER = GeneratePlanner()
