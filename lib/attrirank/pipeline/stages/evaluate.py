"""Scores each arm's rankings and answers, analyses the attributions, and sums all of that up."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from attrirank.config.run_layout import METRICS
from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.evaluation.latency import latency
from attrirank.evaluation.metrics import closest_to, pool_metrics, ranking_metrics
from attrirank.evaluation.response import Reference, Response
from attrirank.evaluation.scorer import Scorer
from attrirank.evaluation.selection import Verdict
from attrirank.evaluation.summary import summarise
from attrirank.labeling import get_label_source
from attrirank.models.hub import Model
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.rerank import rankings
from attrirank.pipeline.stages.train import fits_of
from attrirank.pipeline.tasks import PLAIN, Step, Task, Worker
from attrirank.ranking.rankers import BLENDED, RERANKED, SIMILARITY, get_compared_rankers
from attrirank.runs.publishing import publish_checked
from attrirank.schemas import ANALYSES, EVALUATION, POOL_COLUMNS, SUMMARY, Row, pool_scores, table
from attrirank.storage.shards import Output, Shard, by_question
from attrirank.storage.tables import Table
from attrirank.training.rollback import reinstate, withdraw
from attrirank.types import Passage

if TYPE_CHECKING:
    from attrirank.models.tokenizer import PieceTokenizer

_SLICE_SIZE = 4  # questions between two checkpoints. Each has an answer to judge for every model and arm


class EvaluatePlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return config.metric_models() if goal.judges_answers else []

    def steps(self, run: Run) -> Iterator[Step]:
        folder = run.folder
        if not run.goal.judges_answers and folder.is_finished("answer") and folder.is_finished("evaluate"):
            return  # a study that is up to date has all that a smaller goal would give
        arms = _arms_by_shard(run)
        analyses = _analyses(run, arms) if run.goal.judges_answers else ()
        yield Step(("evaluation", "analyses"), [*_evaluation(run, arms), *analyses])

        sources = [shard.digest() for name in ("folds", "evaluation", "analyses") for shard in run.shards[name]]
        settings, unchecked = run.settings("top_k", "judge", "models", "arms"), _unchecked_order(run)
        shard = run.shard("summary", 0, settings | ({"order": unchecked} if unchecked == BLENDED.name else {}), sources)
        inputs = folder.table("folds"), folder.table("evaluation"), folder.table("analyses"), run.config, unchecked
        yield Step(("summary",), [Task(shard, PLAIN, sum_up, inputs, folder.references.questions)])

    def finish(self, run: Run) -> None:
        summary = json.loads(run.shards["summary"][0].read()["json"][0].as_py())
        summary |= latency(run.shards["reranked"], run.shards["generations"] if run.goal.judges_answers else [])
        if not (run.folder.path / METRICS).exists() or not run.folder.is_finished("evaluate"):
            for model, verdict in summary["verdicts"].items():
                _settle_final_fit(run, model, verdict)
            run.folder.write_summary(summary)
        publish_checked(run.folder, run.config, summary)


def _settle_final_fit(run: Run, model: str, verdict: Verdict) -> None:
    final = fits_of(run, model)[None]
    if verdict.get("fit") == "harms" and not get_label_source(run.config).keeps_harmful_fit:
        withdraw(final, run.models[run.config.reranker], run.folder.superseded)
        verdict["fit"] = "withdrawn"
    else:
        reinstate(final, run.folder.superseded)


def _unchecked_order(run: Run) -> str:
    """The blend, if it is the one that beat the retriever's order in docs/study.md with no labels."""
    config = run.config
    is_hybrid = config.retriever == "hybrid" and run.folder.searches
    has_starting_blend = get_label_source(config).teaches_nothing_new and BLENDED in get_compared_rankers(config)
    return BLENDED.name if is_hybrid and has_starting_blend else SIMILARITY.name


def _arms_by_shard(run: Run) -> list[list[ArmShards]]:
    """For each shard of questions, every model's arms."""
    found: list[list[ArmShards]] = [[] for _ in run.question_shards]
    for model in run.config.models:
        for arm in get_compared_rankers(run.config):
            pools, gold = rankings(run, model, arm), rankings(run, model, arm, of_gold=True)
            answers = run.part(arm.answers, model, arm.name) if run.goal.judges_answers and arm.answers else None
            for place, arms in enumerate(found):
                arms.append(ArmShards(model, arm.name, pools[place], gold[place], answers[place] if answers else None))
    return found


def _evaluation(run: Run, by_shard: list[list[ArmShards]]) -> Iterator[Task]:
    config, worker, settings = run.config, PLAIN, [run.settings("top_k")]
    if run.goal.judges_answers:
        judges = {name: run.models[name] for name in config.metric_models()}
        worker = Worker(load_scorer, (config, judges), next(iter(judges.values()), None))
        settings += [run.settings("metrics"), {name: model.revision for name, model in judges.items()}]
        settings += [run.settings("dtype", "bertscore_layer")] if judges else []
    batch = _SLICE_SIZE if worker.model else 0
    for (number, questions, size), gold, arms in zip(run.question_shards, run.shards["gold"], by_shard, strict=True):
        ranked = [(a.model, a.name, a.ranking.digest(*POOL_COLUMNS, "score"), a.gold_scores.digest()) for a in arms]
        answered = [arm.answers.digest("answer", "passages") for arm in arms if arm.answers]
        shard = run.shard("evaluation", number, settings, questions.digest(), gold.digest(), ranked, answered)
        yield Task(shard, worker, evaluate, (questions, gold, arms, config.top_k), size, by_question=True, batch=batch)


def _analyses(run: Run, by_shard: list[list[ArmShards]]) -> Iterator[Task]:
    models = run.config.models
    worker = Worker(load_tokenizers, ({name: run.models[name] for name in models},))
    attributed = {model: run.part("attributions", model) for model in models}
    for place, (number, questions, size) in enumerate(run.question_shards):
        arms = [arm for arm in by_shard[place] if arm.name in (SIMILARITY.name, RERANKED.name)]
        attributions = {model: shards[place] for model, shards in attributed.items()}
        sources = [
            *attributions.values(),
            *(arm.ranking for arm in arms),
            *(arm.answers for arm in arms if arm.answers),
        ]
        shard = run.shard("analyses", number, [source.digest() for source in sources])
        yield Task(shard, worker, analyse, (questions, attributions, arms, run.config), size, by_question=True)


def load_scorer(config: Config, judges: Mapping[str, Model]) -> Scorer:
    if judges:
        from attrirank.models import hardware

        hardware.reuse_freed_memory()
    return Scorer(config, judges, config.dtype)


def load_tokenizers(models: Mapping[str, Model]) -> dict[str, PieceTokenizer]:
    from attrirank.models.tokenizer import PieceTokenizer, load_tokenizer

    return {name: PieceTokenizer(load_tokenizer(model)) for name, model in models.items()}


def sum_up(_: None, folds: Table, evaluation: Table, analyses: Table, config: Config, unchecked: str) -> Output:
    summary = summarise(folds, evaluation, analyses, config, unchecked)
    return Output(pa.table([[json.dumps(summary)]], schema=SUMMARY))


@dataclass(frozen=True)
class ArmShards:
    """One model's shards in one arm. A run whose goal is a re-ranker has no answers."""

    model: str
    name: str
    ranking: Shard
    gold_scores: Shard
    answers: Shard | None


def evaluate(scorer: Scorer | None, questions: Shard, gold: Shard, arms: list[ArmShards], top_k: int) -> Output:
    """A row for each question, model, arm and metric. The first arm is similarity. All are judged together."""
    question_ids = questions.read("question_id")[0].to_pylist()
    gold_passages = by_question(gold)
    retrieved = by_question(arms[0].ranking.only(question_ids))
    asked = questions.read().to_pylist()
    references = {row["question_id"]: Reference.of(row, gold_passages[row["question_id"]]) for row in asked}
    closest = {name: closest_to(r.answer, _passages(retrieved[name])) for name, r in references.items() if r.answer}
    values: dict[tuple[str, str, str], dict[str, float]] = {}
    responses = {}
    for arm in arms:
        pools = by_question(arm.ranking.only(question_ids))
        gold_scores = by_question(arm.gold_scores.only(question_ids))
        answers = by_question(arm.answers.only(question_ids), "answer", "passages") if arm.answers else {}
        for name, reference in references.items():
            if reference.gold and not retrieved[name]:  # with no candidates, every arm has missed all gold passages
                values[arm.model, arm.name, name] = ranking_metrics([], reference.gold, top_k)
        for name in (name for name in references if name in pools):
            key, scores, reference = (arm.model, arm.name, name), pool_scores(pools[name]), references[name]
            values[key] = (
                pool_metrics(scores, pool_scores(gold_scores[name]), reference.gold, top_k) if reference.gold else {}
            )
            if closest.get(name):
                values[key]["reference_ndcg"] = ranking_metrics(list(scores), closest[name], top_k)["gold_ndcg"]
            for row in answers.get(name, []):
                responses[key] = Response.read(row["answer"], _passages(pools[name][: len(row["passages"])]), reference)
    counts = {"rankings": len(values)}
    if scorer:
        judged = scorer.judged
        for key, of_answer in zip(responses, scorer.score(list(responses.values())), strict=True):
            values[key] = of_answer | values[key]
        counts |= {"answers": len(responses), "pairs_judged": scorer.judged - judged}
    rows = (
        {"model": arm.model, "arm": arm.name, "question_id": name, "metric": metric, "value": value}
        for name in references
        for arm in arms
        for metric, value in values.get((arm.model, arm.name, name), {}).items()
    )
    return Output(table(EVALUATION, rows), counts)


def _passages(rows: list[Row]) -> list[Passage]:
    return [Passage(row["passage_id"], row["text"]) for row in rows]


def analyse(
    tokenizers: Mapping[str, PieceTokenizer],
    questions: Shard,
    attributions: Mapping[str, Shard],
    arms: list[ArmShards],
    config: Config,
) -> Output:
    """A row for each attributed answer."""
    from attrirank.evaluation.analyses import citation_use, sentence_reliance, spearman
    from attrirank.generation.answer import Answer
    from attrirank.generation.prompt import Prompt

    asked = set(questions.read("question_id")[0].to_pylist())
    labels = {model: by_question(shard) for model, shard in attributions.items()}
    pools = {(arm.model, arm.name): by_question(arm.ranking) for arm in arms}
    rows = []
    first_answers = {arm.model: arm.answers for arm in arms if arm.answers and arm.name == SIMILARITY.name}
    for model, answers in first_answers.items():
        other = config.other_model(model)
        for row in answers.read().to_pylist():
            if (name := row["question_id"]) not in asked or not (own := labels[model][name]):
                continue
            pairs = {"similarity_correlation": (own, pools[model, SIMILARITY.name][name])}
            if other != model:
                pairs["attribution_agreement"] = own, labels[other][name]
                pairs["reranker_agreement"] = pools[model, RERANKED.name][name], pools[other, RERANKED.name][name]
            answer = Answer(Prompt.stored(row), row["tokens"], tokenizers[model].spell(row["tokens"]))
            sentences = list(sentence_reliance(answer, row["added"], [label["token_scores"] for label in own]))
            values = {key: spearman(*map(pool_scores, pair)) for key, pair in pairs.items()} | citation_use(sentences)
            found = {key: value for key, value in values.items() if value is not None}
            rows.append(row | {"values": found, "scores": [label["score"] for label in own], "sentences": sentences})
    return Output(table(ANALYSES, rows))


PLANNER = EvaluatePlanner()
