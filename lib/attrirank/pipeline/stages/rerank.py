"""Orders each question's pool for each arm. A trained re-ranker is that of the fold that never saw the question."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.labeling import get_label_source
from attrirank.models.cross_encoder.checks import check_int8_support, check_trained
from attrirank.models.hub import Model
from attrirank.models.revisions import get_output_revision
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.train import fits_of
from attrirank.pipeline.tasks import PLAIN, Step, Task, Worker
from attrirank.ranking.candidates import read_pools
from attrirank.ranking.fusion import LEARNT
from attrirank.ranking.fusion_weights import ENOUGH_QUESTIONS, Lesson, learn_weights, read_weights
from attrirank.ranking.rankers import ARMS, BLENDED, SIMILARITY, arm_named, get_compared_rankers, order_pools
from attrirank.ranking.rankers.base import Arm, Rankers
from attrirank.schemas import PROMPT_COLUMNS, RERANKED, Row, table
from attrirank.storage.shards import Output, Shard, by_question, column_by_question

if TYPE_CHECKING:
    from attrirank.models.cross_encoder.reranker import Reranker

_SLICE_SIZE = 32  # pools between two checkpoints


class RerankPlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return [name for arm in get_compared_rankers(config) if (name := arm.cross_encoder(config))]

    def check_models(self, config: Config, goal: Goal, models: dict[str, Model]) -> None:
        for name in self.models(config, goal):
            check_trained(models[name])
        for name in [config.reranker, *self.models(config, goal)] if config.int8 else ():
            check_int8_support(models[name])

    def steps(self, run: Run) -> Iterator[Step]:
        """Arms that combine others' scores come after those, and after their weights."""
        yield _ranking_step(run, combines=False)
        models = run.config.models if BLENDED in get_compared_rankers(run.config) else ()
        yield Step(("blends",), [_weights(run, model) for model in models])
        yield _ranking_step(run, combines=True)


def rankings(run: Run, model: str, arm: Arm, *, of_gold: bool = False) -> list[Shard]:
    """The pools of a model's arm in order, or with `of_gold` that arm's scores for the gold passages."""
    name, model = arm.source(run.config, model)
    arm = arm_named(name)
    return run.part(arm.gold_scores if of_gold else arm.rankings, model if arm.per_model else None, name)


def _ranking_step(run: Run, *, combines: bool) -> Step:
    config = run.config
    kinds = [arm for arm in ARMS if arm != SIMILARITY and bool(arm.parts) == combines]
    tables = dict.fromkeys(name for arm in kinds for name in (arm.rankings, arm.gold_scores))
    own = [
        arm
        for arm in get_compared_rankers(config)
        if arm != SIMILARITY and arm.source(config, config.models[0])[0] == arm.name
    ]
    tasks = [task for arm in own if bool(arm.parts) == combines for task in _tasks(run, arm)]
    return Step(tuple(tables), sorted(tasks, key=lambda task: task.worker == PLAIN), "pools")


def _weights(run: Run, model: str) -> Task:
    source, folds, size = get_label_source(run.config), run.shards["folds"][0], 0
    lessons: list[Lesson] | None = [] if source.teaches_nothing_new else None
    if source.is_trusted(run.folder.references):
        parts, lessons = {name: rankings(run, model, ARMS[name]) for name in BLENDED.parts if name in LEARNT}, []
        for place, labels in enumerate(run.part(source.table, model)):
            if size < ENOUGH_QUESTIONS and labels.receipt.counts["labels"]:
                size += labels.receipt.counts["labels"] // run.config.labelled
                lessons.append(Lesson(run.shards["retrieval"][place], labels, {n: s[place] for n, s in parts.items()}))
    sources = [[shard.digest() for shard in (own.labels, *own.parts.values())] for own in lessons or ()]
    shard = run.shard("blends", 0, folds.digest(), sources, lessons is None or LEARNT, model=model)
    return Task(shard, PLAIN, learn_weights, (model, lessons, folds), size)


def _tasks(run: Run, arm: Arm) -> Iterator[Task]:
    """Where all language models learn from the same labels, the first one's rankings serve the others."""
    config, made = run.config, dict[tuple[str, str], Shard]()
    for model in config.models if arm.per_model else [None]:
        for table_name, task in _ranking_tasks(run, arm, model):
            first = made.setdefault((table_name, task.inputs[0].path.name), task.shard)
            is_copy = arm.uses_fits and first != task.shard and not get_label_source(config).runs_model
            yield Task(task.shard, PLAIN, copy_ranking, (first, model), 0) if is_copy else task


def _ranking_tasks(run: Run, arm: Arm, owner: str | None) -> Iterator[tuple[str, Task]]:
    config, model = run.config, owner or run.config.models[0]
    stock = run.models[name] if (name := arm.cross_encoder(config)) else None
    runs_model = stock or arm.uses_fits
    worker = (
        Worker(load_rankers, (config.folds, config.encoder_dtype), run.models[config.reranker]) if runs_model else PLAIN
    )
    batch = _SLICE_SIZE if runs_model else 0
    folds = run.shards["folds"][0] if arm.per_model else None
    fits = fits_of(run, model) if arm.uses_fits else {}
    weights = run.part("blends", model)[0] if arm.parts else None
    ranking = Ranking(arm.name, owner, config.seed, weights, stock, folds, fits)
    made_by: list[object] = [
        config.encoder_dtype if runs_model else config.seed,
        stock and get_output_revision(stock, "CrossEncoder"),
    ]
    made_by += [weights and weights.digest(), folds and folds.digest(), [fit.fingerprint for fit in fits.values()]]
    pools, gold = (
        {part: rankings(run, model, ARMS[part], of_gold=side) for part in arm.parts} for side in (False, True)
    )
    for place, (number, _, size) in enumerate(run.question_shards):
        of_pool, of_gold = ({part: shards[place] for part, shards in parts.items()} for parts in (pools, gold))
        for table_name, source, parts, beside, share in (
            (arm.rankings, run.shards["retrieval"][place], of_pool, None, size),
            (arm.gold_scores, run.shards["gold"][place], of_gold, of_pool, 0),
        ):
            read = source.digest(*PROMPT_COLUMNS) if runs_model else source.digest()
            sources = read, [shard.digest() for shard in (*parts.values(), *of_pool.values())]
            shard = run.shard(table_name, number, made_by, sources, model=owner, arm=arm.name)
            inputs = source, ranking, parts, beside
            yield (
                table_name,
                Task(
                    shard, worker, rank, inputs, share, by_question=True, batch=batch, group=(owner, arm.name, number)
                ),
            )


def load_rankers(folds: int, dtype: str) -> Loader:
    from attrirank.models import hardware

    hardware.reuse_freed_memory()
    return Loader(folds, dtype)


@dataclass(frozen=True)
class Ranking:
    """One arm of one model, and all that it scores with."""

    arm: str
    model: str | None
    seed: int
    weights: Shard | None = None
    stock: Model | None = None
    folds: Shard | None = None
    fits: Mapping[int | None, Shard] = field(default_factory=dict)


class Loader:
    """Loads each cross-encoder when it is first needed, and keeps the last few. `seconds` went into loading."""

    def __init__(self, size: int, dtype: str) -> None:
        self._dtype, self.seconds = dtype, 0.0
        self.load = lru_cache(size)(self._load)

    def _load(self, source: Shard | Model) -> Reranker:
        started = time.perf_counter()
        from attrirank.models.cross_encoder.reranker import Reranker

        loaded = (
            Reranker.stored(source.path, self._dtype) if isinstance(source, Shard) else Reranker(source, self._dtype)
        )
        self.seconds += time.perf_counter() - started
        return loaded


def rank(
    loader: Loader | None, source: Shard, ranking: Ranking, parts: dict[str, Shard], beside: dict[str, Shard] | None
) -> Output:
    """Order the passages of each question in `source`. `parts` has their scores in the arms that this one combines.

    Where they are gold passages, `beside` has those arms' pools.
    """
    loader = loader or Loader(0, "float32")
    rankers = Rankers(
        lambda fold: loader.load(ranking.fits[fold]),
        lambda _: loader.load(ranking.stock),
        read_weights(ranking.weights) if ranking.weights else {},
        ranking.seed,
    )
    pools, passages = list(read_pools(source, parts)), by_question(source, *PROMPT_COLUMNS[1:])
    if beside:
        pool_of = {pool.question_id: pool for pool in read_pools(beside[SIMILARITY.name], beside)}
        pools = [replace(pool, beside=pool_of[pool.question_id]) for pool in pools if pool.question_id in pool_of]
    fold_of = column_by_question(ranking.folds.only(passages), "fold") if ranking.folds else {}
    arm, rows, started, loading = arm_named(ranking.arm), [], time.perf_counter(), loader.seconds
    for pool in pools:
        labels: Row = {"model": ranking.model, "arm": ranking.arm, "fold": fold_of.get(pool.question_id)}
        [order] = order_pools(arm, [replace(pool, fold=labels["fold"])], rankers)
        for position, (place, score) in enumerate(order, 1):
            rows.append(passages[pool.question_id][place] | labels | {"rank": position, "score": score})
    seconds = time.perf_counter() - started - (loader.seconds - loading)
    counts = {"pools": len(pools), "pairs": len(rows)} if beside is None else {}
    return Output(table(RERANKED, rows), counts, seconds=seconds)


def copy_ranking(_: None, ranking: Shard, model: str) -> Output:
    """Another language model's rankings, where both have the same re-rankers."""
    rows = ranking.read()
    return Output(rows.set_column(0, "model", pa.repeat(model, len(rows))))


PLANNER = RerankPlanner()
