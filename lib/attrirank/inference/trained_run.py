"""Puts a run to work, with no Ray."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrirank.citations.references import reference_of
from attrirank.errors import InputError
from attrirank.inference.question_answering import Asker, Corpus
from attrirank.inference.replies import Hit, Reply
from attrirank.logs import logger
from attrirank.models.hub import Model
from attrirank.ranking.fusion import START
from attrirank.ranking.rankers import BLENDED, ORDERS, PLAIN_ARMS, SIMILARITY, UNTRAINED, arm_named, order_pools
from attrirank.ranking.rankers.base import Arm, Pool, Rankers
from attrirank.ranking.rankers.pretrained import Stock
from attrirank.runs.active import index_in_use, located, rerankers_in_use
from attrirank.runs.directory import RunFolder
from attrirank.schemas import SIGNALS, whole_passages
from attrirank.storage.shards import Shard
from attrirank.types import Passage, checked_question, checked_texts

if TYPE_CHECKING:
    import pyarrow as pa

    from attrirank.models.cross_encoder.reranker import Reranker
    from attrirank.retrieval.retriever import Retriever

BEST = "best"


class TrainedRun:
    """The corpus of a run, one of its language models (by default the first) and the order that it chose for it.

    Each is loaded when first needed, and then kept. `dtype` is the cross-encoders': float32, bfloat16, int8 or auto.
    `order` is best, or one of blended, reranked, untrained, similarity, hybrid, dense and bm25.
    """

    def __init__(self, folder: str | Path, model: str | None = None, dtype: str = "float32", order: str = BEST) -> None:
        self._folder = RunFolder(folder)
        self.config, trained = self._folder.config(), rerankers_in_use(self._folder)
        if not trained:
            index_in_use(self._folder)  # which refuses a folder that has nothing to use
        known = self.config.model_copy(update={"models": tuple(dict.fromkeys([*trained, *self.config.models]))})
        self._model = known.pick_model(model)
        self._trained = trained.get(self._model)
        self._dtype, self._asked = dtype, order if order == BEST else ORDERS[order].name
        self._stock = cache(self._load_stock)

    @property
    def order(self) -> str:
        """The order in use. The best is the one that the run's verdict names, unless a model for it cannot be had."""
        return self._choice[0]

    def announce_order(self) -> None:
        """Say on standard error which order is the best, and why."""
        if self._asked == BEST:
            logger.info("Using the order {}, because {}. --order chooses another.".format(*self._choice))

    @cached_property
    def reranker(self) -> Reranker:
        """The re-ranker that was fitted on all of the run's questions."""
        from attrirank.models.cross_encoder.reranker import Reranker

        if not self._trained:
            raise InputError(f"{self._folder.path} has not finished the stage train for {self._model}")
        newest = self._folder.reranker(self._trained.short_name, None)
        checked = self._folder.superseded.copy_of(Shard(newest, self._trained.fingerprint)).path
        is_superseded = not Shard(newest, self._trained.fingerprint).is_finished and checked.exists()
        wants_checked = self._asked == BEST or not newest.exists()
        return Reranker.stored(checked if is_superseded and wants_checked else newest, self._dtype)

    def search(self, question: str, top: int | None = None) -> list[Hit]:
        """Retrieve a pool from the corpus and put it in order. Gives all of it, or its first `top` passages.

        With BM25 alone, the pool has only passages that share a term with `question`, and may be empty.
        """
        question = checked_question(question)
        found = self._retriever.search(question, max(self.config.pool, top or 0))
        if not found.rows:
            return []
        ids, texts = [row["passage_id"] for row in found.rows], [row["text"] for row in found.rows]
        pool = Pool("", question, ids, texts, {SIMILARITY.name: found.scores}, found.signals)
        [ranking] = order_pools(self._arm, [pool], self._rankers)
        return [
            Hit(rank, score, ids[place], reference_of(found.rows[place]), texts[place])
            for rank, (place, score) in enumerate(ranking[:top], 1)
        ]

    def rerank(self, question: str, passages: Sequence[str]) -> list[tuple[int, float]]:
        """Each passage's index and score, best first. Ties keep their order."""
        return self.rerank_passages(checked_question(question), [Passage("", text) for text in checked_texts(passages)])

    def rerank_passages(self, question: str, passages: Sequence[Passage]) -> list[tuple[int, float]]:
        """`rerank` for passages that have ids, and perhaps titles."""
        return self.rerank_many([(question, passages)])[0]

    def rerank_many(self, pools: Sequence[tuple[str, Sequence[Passage]]]) -> list[list[tuple[int, float]]]:
        """`rerank_passages` for several questions, which a cross-encoder reads in one batch."""
        filled = [self._pool(question, passages) for question, passages in pools if passages]
        rankings = iter(order_pools(self._arm, filled, self._rankers))
        return [next(rankings) if passages else [] for _, passages in pools]

    def passages(self) -> Iterator[pa.Table]:
        """The corpus, a shard at a time."""
        for shard in located(self._folder, "passages", index_in_use(self._folder).passages):
            yield whole_passages(shard.read())

    def ask(self, question: str, *, reliance: bool = False) -> Reply:
        """Retrieve, re-rank and answer. With `reliance`, also attribute the answer, which takes many times as long."""
        return self._asker.ask(question, reliance=reliance)

    def asker(self, **settings: Any) -> Asker:
        """What `ask` uses, with other settings than the run's, such as `model="a/larger-one"` or `top_k=5`."""
        corpus = Corpus(self.config, self._model, self.search, self._untrained_if_any, self._pinned)
        return Asker(corpus, settings)

    def _pool(self, question: str, passages: Sequence[Passage]) -> Pool:
        """The order of the user's own retriever stands for similarity, if it did in the run."""
        given = {SIMILARITY.name: [1 / rank for rank in range(1, len(passages) + 1)]}
        pool = Pool("", question, [p.id for p in passages], [p.text for p in passages], given)
        needed = {self.order, *self._arm.needs(self._rankers)}
        wants_similarity = SIMILARITY.name in needed and not index_in_use(self._folder).pools_given
        if not wants_similarity and needed.isdisjoint(SIGNALS):
            return pool
        found = self._retriever.score(question, passages, self.config.pool)
        return replace(
            pool, known={SIMILARITY.name: found.scores} if wants_similarity else given, signals=found.signals
        )

    @cached_property
    def _arm(self) -> Arm:
        arm = arm_named(self.order)
        if arm.parts and not self._rankers.weights[None]:
            raise InputError("The run has no blend. Run it again with blended among its arms.")
        if arm in PLAIN_ARMS and not index_in_use(self._folder).is_hybrid:
            raise InputError(f"The order {arm.name} needs an index that was made with retriever=hybrid")
        return arm

    @cached_property
    def _rankers(self) -> Rankers:
        return Rankers(lambda _: self.reranker, self._stock, {None: self._trained.weights if self._trained else START})

    @cached_property
    def _asker(self) -> Asker:
        return self.asker()

    def _untrained_if_any(self) -> Reranker | None:
        return self._stock(UNTRAINED.name) if self._can_have(UNTRAINED.name) else None

    @cached_property
    def _choice(self) -> tuple[str, str]:
        if self._asked != BEST:
            return self._asked, "it was asked for"
        if not self._trained:
            index = index_in_use(self._folder)
            order = BLENDED if index.is_hybrid and not index.pools_given else SIMILARITY
            return order.name, "the run has no re-ranker yet"
        arm = arm_named(self._trained.order)
        for name in {arm.name, *arm.needs(self._rankers).intersection(arm.parts)}:
            if isinstance(arm_named(name), Stock) and not self._can_have(name):
                return SIMILARITY.name, f"{arm.name} needs {self._cross_encoder(name)}, which cannot be had"
        if arm in PLAIN_ARMS and not index_in_use(self._folder).is_hybrid:
            return SIMILARITY.name, f"{arm.name} needs an index that was made with retriever=hybrid"
        return arm.name, self._trained.reason

    def _can_have(self, arm: str) -> bool:
        try:
            return self._stock(arm) is not None
        except InputError:
            return False

    def _cross_encoder(self, arm: str) -> str:
        start = self._trained.start if self._trained else self.config.reranker
        return start if arm == UNTRAINED.name else arm

    def _load_stock(self, arm: str) -> Reranker:
        from attrirank.models.cross_encoder.reranker import Reranker

        return Reranker(self._pinned(self._cross_encoder(arm)), self._dtype)

    @cached_property
    def _retriever(self) -> Retriever:
        from attrirank.retrieval.retriever import Retriever

        index = index_in_use(self._folder)
        tables = {name: located(self._folder, name, shards) for name, shards in index.tables().items()}
        encoder = self._pinned(index.encoder) if index.encoder else None
        return Retriever(tables, encoder, index.prefixes, lexical=index.lexical)

    def _pinned(self, name: str) -> Model:
        return Model.find(name, self._folder.manifest["models"].get(name))
