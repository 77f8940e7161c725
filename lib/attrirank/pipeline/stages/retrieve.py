"""Searches each part of the corpus on its own, and merges the hits into each question's pool."""

from collections.abc import Iterator
from dataclasses import dataclass

from attrirank.hashing import fingerprint
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.stages.index import blocks, encoding, gathered, whole_corpus
from attrirank.pipeline.tasks import Step, Task, Worker
from attrirank.retrieval import BM25, DENSE
from attrirank.retrieval.matches import search_depth
from attrirank.retrieval.parts import PartSearcher
from attrirank.retrieval.pools import Block, Pools
from attrirank.storage.shards import Shard, number_of

_BM25_VERSION = 2  # increment it, not the stage's version, if only the results of BM25 change
_PASSAGES_A_PART = 65_536
_PAIRS_A_POOL = 100_000  # of question and passage, which are searched in about the time that one pool is put together
_MIN_GPU_PASSAGES = 250_000  # a smaller index does not repay a second actor pool and its CUDA contexts


@dataclass(frozen=True)
class _Part:
    """Consecutive shards of the corpus. A passage's embedding and its terms are in shards of the same number."""

    number: int
    shard_numbers: slice
    first_passage: int
    passage_count: int

    def compute_burden(self, question_count: int) -> int:
        return self.passage_count + question_count + self.passage_count * question_count // _PAIRS_A_POOL


class RetrievePlanner(Planner):
    def steps(self, run: Run) -> Iterator[Step]:
        config, corpus = run.config, whole_corpus(run)
        retrievers = [name for name, table in ((DENSE, "embeddings"), (BM25, "terms")) if run.shards[table]]
        yield Step(("hits",), [*_plan_dense_searches(run), *_plan_bm25_searches(run, corpus)], "searches")

        dense = [encoding(run), config.index] if DENSE in retrievers else None
        settings = [dense, retrievers, config.pool, corpus, *([_BM25_VERSION] if BM25 in retrievers else [])]
        tables = (run.folder.table(name) for name in ("passages", "structure", "hits"))
        merger, tasks = Worker(Pools, (*tables, config.pool), is_light=True), []
        for number, shards in enumerate(blocks(run)):
            block = Block(shards, {retriever: _hits_prefix(retriever, number) for retriever in retrievers})
            for asked in shards:
                pool, gold = (
                    run.shard(table, number_of(asked), *settings, asked.digest("question_id", "question", column))
                    for table, column in (("retrieval", "pool"), ("gold", "gold"))
                )
                size = asked.receipt.counts["questions"]
                tasks.append(Task(pool, merger, Pools.retrieved, (asked, block), size, group=number))
                tasks.append(Task(gold, merger, Pools.gold, (asked, block), 0, group=number))
        yield Step(("retrieval", "gold"), tasks)


def _plan_dense_searches(run: Run) -> Iterator[Task]:
    """The device is in no fingerprint, because the hits are the same on all of them."""
    if not run.shards["embeddings"]:
        return
    settings = _get_search_settings(run)
    worker = _create_worker(run, uses_gpu=_should_search_on_gpu(run))
    question_blocks = blocks(run)
    for part in _split_corpus(run):
        vectors = run.shards["embeddings"][part.shard_numbers]
        embedded = fingerprint([shard.digest() for shard in vectors], part.first_passage, settings)
        for block, questions in enumerate(question_blocks):
            queries = run.shards["queries"][block]
            shard = _hits_shard(run, _hits_prefix(DENSE, block), part.number, embedded, queries.digest())
            inputs = vectors, part.first_passage, queries
            size = _count(questions, "questions")
            burden = part.compute_burden(size)
            yield Task(shard, worker, PartSearcher.by_vectors, inputs, size, burden, group=part.number)


def _plan_bm25_searches(run: Run, corpus: str) -> Iterator[Task]:
    if not run.shards["terms"]:
        return
    worker = _create_worker(run, uses_gpu=False)
    question_blocks = blocks(run)
    for part in _split_corpus(run):
        terms = run.shards["terms"][part.shard_numbers]
        for block, questions in enumerate(question_blocks):
            made_from = corpus, search_depth(run.config.pool), [shard.digest("question") for shard in questions]
            shard = _hits_shard(run, _hits_prefix(BM25, block), part.number, *made_from, _BM25_VERSION)
            inputs = terms, part.first_passage, run.shards["vocabulary"][0], questions
            size = _count(questions, "questions")
            burden = part.compute_burden(size)
            yield Task(shard, worker, PartSearcher.by_terms, inputs, size, burden, group=part.number)


def _should_search_on_gpu(run: Run) -> bool:
    """Whether GPU actors would run the dense search on their GPUs, so that none is reserved and left idle."""
    depth, is_approximate = _get_search_settings(run)
    if is_approximate or _count(run.shards["passages"], "passages") < _MIN_GPU_PASSAGES:
        return False
    from attrirank.retrieval.dense import supports_gpu_search

    _, has_gpus = run.capacity()
    return has_gpus and supports_gpu_search(depth)


def _create_worker(run: Run, *, uses_gpu: bool) -> Worker:
    """A GPU worker is never light, so that the driver creates no CUDA context."""
    return Worker(PartSearcher, (*_get_search_settings(run), uses_gpu), is_light=not uses_gpu, uses_gpu=uses_gpu)


def _get_search_settings(run: Run) -> tuple[int, bool]:
    """The number of hits per search, and whether the dense index is approximate."""
    return search_depth(run.config.pool), run.config.index == "approximate"


def _split_corpus(run: Run) -> Iterator[_Part]:
    first_passage = 0
    for number, shards in enumerate(gathered(run.shards["passages"], "passages", _PASSAGES_A_PART)):
        passage_count = _count(shards, "passages")
        yield _Part(number, slice(number_of(shards[0]), number_of(shards[-1]) + 1), first_passage, passage_count)
        first_passage += passage_count


def _count(shards: list[Shard], unit: str) -> int:
    return sum(shard.receipt.counts[unit] for shard in shards)


def _hits_prefix(retriever: str, block: int) -> str:
    return f"{retriever}-{block:06}-"


def _hits_shard(run: Run, prefix: str, part: int, *made_from: object) -> Shard:
    name = f"{prefix}{part:06}.parquet"
    return Shard(run.folder.path / "hits" / name, run.fingerprint("hits", name, *made_from))


PLANNER = RetrievePlanner()
