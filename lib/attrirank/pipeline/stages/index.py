"""Embeds the passages and the questions, counts the passages' terms, and finds how the passages belong together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.config.stages import Goal
from attrirank.hashing import fingerprint
from attrirank.models.cross_encoder.checks import check_int8_support
from attrirank.models.hub import Model
from attrirank.models.revisions import get_output_revision
from attrirank.models.vectors import to_column
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import PLAIN, Step, Task, Worker
from attrirank.retrieval import BM25, DENSE, LABEL_COLUMNS
from attrirank.retrieval.bm25 import count_terms, sum_terms
from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.retrieval.prefixes import prefixes
from attrirank.retrieval.structure import describe
from attrirank.runs.active import use_index
from attrirank.storage.shards import Output, Shard, number_of, read_all
from attrirank.storage.tables import Table

if TYPE_CHECKING:
    from attrirank.models.bi_encoder import Encoder

_QUESTIONS_A_BLOCK = 16_384
_CPU_SLICE_SIZE, _GPU_SLICE_SIZE = 1024, 16_384  # texts between two checkpoints
_ALL_ROWS = slice(None)


class IndexPlanner(Planner):
    def models(self, config: Config, goal: Goal) -> list[str]:
        return [] if config.retriever == BM25 else [config.encoder]

    def check_models(self, config: Config, goal: Goal, models: dict[str, Model]) -> None:
        for name in self.models(config, goal) if config.int8 else ():
            check_int8_support(models[name])

    def steps(self, run: Run) -> Iterator[Step]:
        """Pools that came with their questions need no index, unless orders are compared."""
        was_made = run.folder.manifest["in_use"].get("index", {}).get("structure")
        is_needed, retriever = run.folder.searches or run.goal.trains or was_made, run.config.retriever
        yield Step(
            ("embeddings", "queries"), list(_embeddings(run)) if is_needed and retriever != BM25 else [], "texts"
        )
        yield Step(("terms",), list(_terms(run)) if is_needed and retriever != DENSE else [], "passages")
        counted = run.shards["terms"]
        vocabulary = run.shard("vocabulary", 0, [shard.fingerprint for shard in counted])
        summing = Task(vocabulary, PLAIN, sum_terms, (run.folder.table("terms"),), len(counted))
        yield Step(("vocabulary",), [summing] if counted else [], "shards")
        yield Step(("structure",), list(_structure(run)) if is_needed else [], "passages")

    def finish(self, run: Run) -> None:
        use_index(run.folder, run.config, prefixes(run.config))


def _embeddings(run: Run) -> Iterator[Task]:
    encoder, made_by = run.models[run.config.encoder], encoding(run)
    worker = Worker(load_encoder, (encoder, run.config.encoder_dtype, prefixes(run.config)), encoder)
    _, on_gpu = run.capacity()
    batch = _GPU_SLICE_SIZE if on_gpu else _CPU_SLICE_SIZE
    for passages in run.shards["passages"]:
        shard = run.shard("embeddings", number_of(passages), made_by, passages.digest(*LABEL_COLUMNS))
        yield Task(shard, worker, embed_passages, (passages,), passages.receipt.counts["passages"], batch=batch)
    for number, block in enumerate(blocks(run)):
        shard = run.shard("queries", number, made_by, [questions.digest("question") for questions in block])
        size = sum(questions.receipt.counts["questions"] for questions in block)
        yield Task(shard, worker, embed_questions, (block,), size, batch=batch)


def _terms(run: Run) -> Iterator[Task]:
    for passages in run.shards["passages"]:
        shard = run.shard("terms", number_of(passages), passages.digest(*LABEL_COLUMNS))
        yield Task(shard, PLAIN, count_terms, (passages,), passages.receipt.counts["passages"])


def _structure(run: Run) -> Iterator[Task]:
    corpus, worker = whole_corpus(run), Worker(load_paragraphs, (run.folder.table("passages"),), is_light=True)
    for passages in run.shards["passages"]:
        shard = run.shard("structure", number_of(passages), corpus)
        yield Task(shard, worker, describe, (passages,), passages.receipt.counts["passages"])


def whole_corpus(run: Run) -> str:
    """A fingerprint of all the passages."""
    return fingerprint([shard.digest() for shard in run.shards["passages"]])


def encoding(run: Run) -> str:
    """What decides a text's vector: the encoder's revision, and what departs from its own dtype and prompts."""
    dtype = "" if run.config.encoder_dtype == "float32" else run.config.encoder_dtype
    chosen = "" if prefixes(run.config) == (None, None) else repr(prefixes(run.config))
    return get_output_revision(run.models[run.config.encoder], "SentenceTransformer") + dtype + chosen


def blocks(run: Run) -> list[list[Shard]]:
    """The shards of questions that are searched together, because every search reads all of the corpus."""
    return gathered(run.shards["questions"], "questions", _QUESTIONS_A_BLOCK)


def gathered(shards: list[Shard], unit: str, size: int) -> list[list[Shard]]:
    """Neighbouring shards in groups, each but the last with at least `size` of the `unit` that their receipts count."""
    groups: list[list[Shard]] = []
    room = 0
    for shard in shards:
        if room <= 0:
            groups.append([])
            room = size
        groups[-1].append(shard)
        room -= shard.receipt.counts[unit]
    return groups


def load_encoder(model: Model, dtype: str, chosen: tuple[str | None, str | None]) -> Encoder:
    from attrirank.models import hardware
    from attrirank.models.bi_encoder import Encoder

    hardware.reuse_freed_memory()
    return Encoder(model.folder(), dtype, chosen)


def load_paragraphs(passages: Table) -> Paragraphs:
    return Paragraphs(passages.shards())


def embed_passages(encoder: Encoder, passages: Shard, rows: slice = _ALL_ROWS) -> Output:
    encoder.cut = 0
    vectors = encoder.passages(passages.read(*LABEL_COLUMNS)[rows].to_pylist())
    return Output(pa.table({"vector": to_column(vectors)}), {"passages": len(vectors), "passages_cut": encoder.cut})


def embed_questions(encoder: Encoder, block: list[Shard], rows: slice = _ALL_ROWS) -> Output:
    vectors = encoder.questions(read_all(block, "question")[0][rows].to_pylist())
    return Output(pa.table({"vector": to_column(vectors)}), {"questions": len(vectors)})


PLANNER = IndexPlanner()
