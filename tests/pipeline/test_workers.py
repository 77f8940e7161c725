"""Stages' workers, called with no Ray."""

import numpy as np
import pyarrow as pa
import pytest
from command import EXAMPLE

from attrirank.config.settings import Config
from attrirank.ingest.corpus import CorpusReader
from attrirank.models.hub import Model
from attrirank.models.vectors import to_column
from attrirank.pipeline import slices, task_runner
from attrirank.pipeline.stages.attribute import attribute
from attrirank.pipeline.stages.generate import generate, load_language_model
from attrirank.pipeline.stages.index import embed_passages, load_encoder
from attrirank.pipeline.tasks import Task, Worker
from attrirank.retrieval.bm25 import count_terms
from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.retrieval.parts import PartSearcher
from attrirank.retrieval.pools import Block, Pools
from attrirank.retrieval.retriever import Retriever
from attrirank.retrieval.structure import describe
from attrirank.schemas import ANSWERS, PASSAGES, QUESTIONS, RETRIEVAL, table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from attrirank.storage.superseded import Superseded
from attrirank.storage.tables import Table
from attrirank.terminal.text import shares


@pytest.fixture
def stored(tmp_path):
    def store(output):
        shard = Shard(Location.of(tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"), "any")
        shard.write(Output(output) if isinstance(output, pa.Table) else output)
        return shard

    return store


def pools_of(questions, texts):
    """A table of retrieval, in which every question has the same passages."""
    passages = [{"passage_id": name, "text": text, "source": ""} for name, text in texts.items()]
    return table(RETRIEVAL, ({"question_id": q, "question": f"Why {q}?"} | p for q in questions for p in passages))


def test_a_cut_passage_is_counted_and_an_empty_answer_is_named_and_not_scored(stored, tiny_folder):
    model = load_language_model(Model.find(str(tiny_folder)), Config(engine="torch", answer_tokens=4, window=200))
    texts = {"long": "word " * 5000, "short": "Brief."}
    answers = generate(model, stored(pools_of("ab", texts)), "tiny", 10)
    assert answers.counts["passages_cut"] == 2
    first, second = answers.content.to_pylist()
    scores = attribute(model, stored(table(ANSWERS, [first | {"tokens": []}, second])), "tiny")
    assert scores.content["question_id"].to_pylist() == ["b", "b"]
    assert scores.content["text"].to_pylist() == second["shown"]
    assert [note.split(":")[0] for note in scores.notes] == ["Question a was not attributed"]


def test_hybrid_retrieval_finds_both_a_paraphrase_and_a_rare_word_across_shards(stored):
    encoder = Model.find(Config().encoder)
    tables, loaded = CorpusReader([EXAMPLE / "corpus.jsonl"]).tables(10), load_encoder(encoder, "float32", (None, None))
    passages = [stored(Output(rows, {"passages": len(rows)})) for rows in tables]
    embeddings = [stored(embed_passages(loaded, shard)) for shard in passages]
    terms = [stored(count_terms(None, shard)) for shard in passages]
    shards = {"passages": passages, "embeddings": embeddings, "terms": terms, "structure": []}
    retriever = Retriever(shards, encoder, lexical=True)
    found = [retriever.search(question, 3).rows[0]["doc_id"] for question in ("Petroleum spillage?", "hatch")]
    assert found == ["saltmarsh", "north-wharf"]


def test_an_approximate_index_reports_the_recall_that_it_has(stored, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(9020, 24)).astype(np.float32)
    parts, queries = np.split(vectors[:9000], 2), stored(pa.table({"vector": to_column(vectors[9000:])}))
    shards = [[stored(pa.table({"vector": to_column(part)}))] for part in parts]
    corpus, structure, hits = (
        Table(Location.of(tmp_path / name), Location.of(tmp_path / "none")) for name in ("corpus", "structure", "hits")
    )
    for number, part in enumerate(shards):
        found = PartSearcher(10, approximate=True).by_vectors(part, 4500 * number, queries)
        Shard(hits.path / f"dense-{number}.parquet", "any").write(found)
    passages = table(PASSAGES, (dict.fromkeys(PASSAGES.names, "") | {"passage_id": str(n)} for n in range(9000)))
    (whole := Shard(corpus.path / "0.parquet", "any")).write(Output(passages, {"passages": 9000}))
    Shard(structure.path / "0.parquet", "any").write(describe(Paragraphs([]), whole))
    questions = stored(table(QUESTIONS, ({"question_id": str(n), "gold": [], "pool": []} for n in range(20))))
    pools = Pools(corpus, structure, hits, 10).retrieved(questions, Block([questions], {"dense": "dense-"}))
    exact = np.argsort(-vectors[9000:] @ (vectors[:9000] / np.linalg.norm(vectors[:9000], axis=1)[:, None]).T)[:, :10]
    found = sum(int(row["passage_id"]) in exact[int(row["question_id"])] for row in pools.content.to_pylist())
    assert 150 < found < 200
    assert shares(pools.counts) == {"index_recall": found / 200}


def test_an_interrupted_attribution_keeps_each_finished_question(stored, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "CHECKPOINT_INTERVAL_SECONDS", 0)
    answers, calls = stored(generate(tiny_model, stored(pools_of("abc", {"p": "So."})), "tiny", 10)), []

    def work(model, shard):
        calls.extend(shard.questions)
        if calls == ["a", "b", "c"]:
            raise OSError("interrupted")
        return attribute(model, shard, "tiny")

    kept, made = Superseded(Location.of(tmp_path / "superseded")), Shard(Location.of(tmp_path / "made.parquet"), "made")
    task = Task(made, Worker(lambda: tiny_model), work, (answers,), by_question=True, batch=1)
    assert task_runner.Runner(kept).perform(task).fatal
    assert task_runner.Runner(kept).perform(task) is None
    whole = stored(attribute(tiny_model, answers, "tiny"))
    assert (calls, kept.path.files()) == (["a", "b", "c", "c"], {})
    assert (made.digest(), made.receipt.counts) == (whole.digest(), whole.receipt.counts)
