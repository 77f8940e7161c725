"""Has each model answer again, from the best passages of each arm."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from attrirank.engines import ENGINES
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.generate import (
    describe_generator,
    generate_answer_rows,
    language_worker,
    plan_answer_shard,
)
from attrirank.pipeline.stages.rerank import rankings
from attrirank.pipeline.tasks import Step, Task
from attrirank.ranking.rankers import get_answered_rankers
from attrirank.schemas import ANSWERS, PROMPT_COLUMNS, Row, pools, table
from attrirank.storage.shards import Output, Shard

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel


class AnswerPlanner(Planner):
    def steps(self, run: Run) -> Iterator[Step]:
        tasks, batch = [], ENGINES[run.config.engine].answers_at_once
        for name in run.language_models:
            worker, firsts = language_worker(run, name, scoring=False), run.part("generations", name)
            generator = describe_generator(run, name)
            arms = {arm: rankings(run, name, arm) for arm in get_answered_rankers(run.config)[1:]}
            for place, (number, _, _) in enumerate(run.question_shards):
                first, earlier = firsts[place], [firsts[place]]
                for arm, ranked in arms.items():
                    sources = *generator, ranked[place].digest(*PROMPT_COLUMNS), first.digest("question_id")
                    shard = plan_answer_shard(run, str(arm.answers), number, *sources, model=name, arm=arm.name)
                    inputs, size = (
                        (first, ranked[place], earlier, arm.name, run.config.top_k),
                        first.receipt.counts["answers"],
                    )
                    tasks.append(
                        Task(
                            shard,
                            worker,
                            answer_again,
                            inputs,
                            size,
                            by_question=True,
                            batch=batch,
                            group=(name, number),
                        )
                    )
                    earlier = [*earlier, shard]
        yield Step(("answers", "arm_answers"), tasks, "answers")


def answer_again(
    model: LanguageModel, first: Shard, ranking: Shard, earlier: list[Shard], arm: str, top_k: int
) -> Output:
    """Answer the questions that have a `first` answer. A prompt that an `earlier` arm had is not answered again."""
    names = {row["question_id"]: row["model"] for row in first.read("question_id", "model").to_pylist()}
    ranked = pools(ranking.only(names).read(*PROMPT_COLUMNS), top_k)
    prompts = {(question.id, *(passage.id for passage in question.passages)): question for question in ranked}
    known: dict[tuple[str, ...], Row] = {}
    for shard in (shard.only(names) for shard in earlier if shard.is_finished):
        answers = shard.read()
        keys = [
            (row["question_id"], *row["passages"]) for row in answers.select(["question_id", "passages"]).to_pylist()
        ]
        shared = answers.filter([key in prompts and key not in known for key in keys]) if keys else answers
        known |= {(row["question_id"], *row["passages"]): row for row in shared.to_pylist()}
    new = [key for key in prompts if key not in known]
    written, counts = generate_answer_rows(model, [prompts[key] for key in new])
    known.update(zip(new, written, strict=True))
    answered = (known[key] | {"model": names[key[0]], "arm": arm} for key in prompts)
    return Output(table(ANSWERS, answered), counts | {"answers_shared": len(prompts) - len(new)})


PLANNER = AnswerPlanner()
