"""The dense search gives the same hits on every device, and reserves a GPU only if it uses it."""

import json
import subprocess
import sys
import weakref
from itertools import groupby
from types import SimpleNamespace

import faiss
import numpy as np
import pyarrow as pa
import pytest
import tiny
from runs import resume, rows, written

from attrirank.models.vectors import to_column
from attrirank.pipeline.executor import Executor
from attrirank.retrieval import dense
from attrirank.retrieval.dense import Index
from attrirank.retrieval.parts import PartSearcher
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard

DIMENSION = 64
requires_gpu = pytest.mark.skipif(not dense.can_search_on_gpu(1), reason="requires faiss-gpu and a GPU")


@pytest.fixture
def mock_gpu(monkeypatch):
    """Replace FAISS's GPU index by a CPU one with the same limit on k, other rounding errors and another tie order."""
    gpu = SimpleNamespace(live_indexes=weakref.WeakSet(), peak_index_count=0, search_shapes=[])

    class MockGpuIndex:
        def __init__(self, resources, dimension):
            gpu.live_indexes.add(self)
            gpu.peak_index_count = max(gpu.peak_index_count, len(gpu.live_indexes))

        def add(self, vectors):
            self.vectors = vectors.astype(np.float64)

        def search(self, queries, k):
            assert k <= 2048
            gpu.search_shapes.append((len(queries), k))
            scores = queries @ self.vectors.T
            scores += np.random.default_rng(0).uniform(-1e-6, 1e-6, scores.shape)
            indices = np.ascontiguousarray(np.argsort(-scores)[:, :k])
            return np.take_along_axis(scores, indices, 1).astype(np.float32), indices

    resources = SimpleNamespace(setPinnedMemory=lambda size: None)
    monkeypatch.setattr(faiss, "StandardGpuResources", lambda: resources, raising=False)
    monkeypatch.setattr(faiss, "GpuIndexFlatIP", MockGpuIndex, raising=False)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    return gpu


@pytest.fixture(params=["mock", pytest.param("real", marks=requires_gpu)])
def gpu(request):
    if request.param == "mock":
        request.getfixturevalue("mock_gpu")


def create_vectors(count, seed=0, dimension=DIMENSION):
    return np.random.default_rng(seed).standard_normal((count, dimension), np.float32)


def create_passages(distribution, seed):
    generator = np.random.default_rng(seed)
    passages = create_vectors(3000, seed)
    if distribution == "duplicates":
        return passages[generator.integers(20, size=3000)]
    if distribution == "near duplicates":
        return passages[generator.integers(20, size=3000)] + 1e-6 * passages
    if distribution == "identical":  # one tie, which is longer than the GPU's limit on k
        return passages[np.zeros(3000, int)]
    return passages


def search(index, queries, k):
    return [hits.tolist() for hits in index.search(queries, k)]


def write_vectors(path, vectors):
    shard = Shard(Location.of(path), "any")
    shard.write(Output(pa.table({"vector": to_column(vectors)})))
    return shard


@pytest.mark.parametrize("k", [1, 200, 2016, 2500])
@pytest.mark.parametrize("distribution", ["normal", "duplicates", "near duplicates", "identical"])
def test_gpu_hits_equal_cpu_hits_and_an_exhaustive_ranking(gpu, distribution, k):
    passages = create_passages(distribution, seed=k)
    queries = np.vstack([create_vectors(30, seed=k + 1), np.zeros((1, DIMENSION), np.float32)])
    cpu_index = Index(passages, 7)
    expected = [hits[:k] for hits in search(cpu_index, queries, len(passages))]
    assert search(cpu_index, queries, k) == expected
    assert search(Index(passages, 7, on_gpu=True), queries, k) == expected


def test_scores_are_cosines_and_duplicates_are_in_corpus_order(gpu):
    passages = create_passages("duplicates", seed=0)
    query = create_vectors(1, seed=1)
    normalized = passages / np.linalg.norm(passages.astype(np.float64), axis=1, keepdims=True)
    cosines = (normalized * query[0]).sum(axis=1) / np.linalg.norm(query)
    expected = np.argsort(-cosines, kind="stable")[:400]
    [hits] = Index(passages, on_gpu=True).search(query, 400)
    assert hits["number"].tolist() == expected.tolist()
    assert hits["score"] == pytest.approx(cosines[expected], abs=1e-6)


def test_hits_do_not_depend_on_the_query_batch():
    index = Index(create_vectors(3000, dimension=384))
    queries = create_vectors(400, seed=1, dimension=384)
    assert [search(index, query[None], 10)[0] for query in queries[:20]] == search(index, queries, 10)[:20]


@requires_gpu
@pytest.mark.parametrize("dimension", [3, 384, 1024])
def test_gpu_rounding_error_is_within_the_float32_bound(dimension):
    """The search relies on this bound, which TF32 or float16 products would exceed."""
    passages = create_vectors(5000, dimension=dimension)
    faiss.normalize_L2(passages)
    scores, indices = dense._build_gpu_index(passages).search(passages[:256], 100)
    expected = np.take_along_axis(passages[:256].astype(np.float64) @ passages.T, indices, 1)
    assert np.abs(scores - expected).max() <= dimension * np.finfo(np.float32).eps / 2


def test_results_of_one_faiss_call_are_bounded_when_everything_ties(mock_gpu, monkeypatch):
    monkeypatch.setattr(dense, "_MAX_BATCH_CANDIDATES", 5000)
    hits = Index(create_passages("identical", seed=0), on_gpu=True).search(create_vectors(150), 10)
    assert [query_hits["number"].tolist() for query_hits in hits] == [list(range(10))] * 150
    assert max(query_count * k for query_count, k in mock_gpu.search_shapes) <= 5000


def test_a_worker_holds_one_part_on_the_gpu(mock_gpu, tmp_path):
    searcher = PartSearcher(10, approximate=False, uses_gpu=True)
    queries = write_vectors(tmp_path / "queries.parquet", create_vectors(5))
    for number in range(3):
        part = write_vectors(tmp_path / f"{number}.parquet", create_vectors(100, seed=number))
        assert searcher.by_vectors([part], 100 * number, queries).counts == {"gpu_searches": 5}
    assert mock_gpu.peak_index_count == 1


def test_a_gpu_worker_searches_without_torch_on_any_machine(tmp_path):
    shard = write_vectors(tmp_path / "vectors.parquet", create_vectors(50))
    script = f"""
import sys
import rayjobs.execution.data, attrirank.pipeline.stages.retrieve
from attrirank.retrieval.parts import PartSearcher
from attrirank.storage.location import Location
from attrirank.storage.shards import Shard
shard = Shard(Location.of({str(shard.path)!r}), "any")
hits = PartSearcher(1, False, True).by_vectors([shard], 0, shard).content["hits"].to_pylist()
assert [query_hits[0]["number"] for query_hits in hits] == list(range(50))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class RecordingExecutor(Executor):
    def __init__(self, has_gpus):
        super().__init__()
        self.has_gpus = has_gpus
        self.searches = []

    def capacity(self, config):
        return 1, self.has_gpus

    def perform(self, config, stage, kept, tasks, on_done):
        self.searches += [task for task in tasks if task.worker.load is PartSearcher]
        super().perform(config, stage, kept, tasks, on_done)


@pytest.fixture
def retrieve(tmp_path, monkeypatch):
    """A function that retrieves from 1,500 passages, one shard per part, and returns the search tasks that ran."""
    monkeypatch.setattr("attrirank.pipeline.dispatch._LITTLE", 0)
    monkeypatch.setattr("attrirank.pipeline.stages.retrieve._PASSAGES_A_PART", 1)
    monkeypatch.setattr("attrirank.pipeline.stages.retrieve._MIN_GPU_PASSAGES", 1500)
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text("\n".join(json.dumps({"id": number, "text": f"Rule {number}."}) for number in range(1500)))
    questions = tmp_path / "questions.jsonl"
    questions.write_text("\n".join(json.dumps({"id": number, "question": f"Rule {number}?"}) for number in range(4)))
    defaults = {"corpus": str(corpus), "questions": str(questions), "device": "cpu"}
    defaults["encoder"] = str(tiny.save_bert(tmp_path / "encoder"))
    defaults["models"] = [str(tiny.save_language_model(tmp_path / "model"))]

    def run_retrieval(name, *, has_gpus, **settings):
        executor = RecordingExecutor(has_gpus)
        resume(tmp_path / name, "attributions", until="retrieve", executor=executor, **defaults | settings)
        return executor.searches

    return run_retrieval


def test_a_large_index_has_one_gpu_pool_for_dense_searches_and_one_cpu_pool_for_bm25(gpu, retrieve):
    tasks = retrieve("run", has_gpus=True)
    pools = [(worker.uses_gpu, {task.work for task in pool}) for worker, pool in groupby(tasks, lambda t: t.worker)]
    assert pools == [(True, {PartSearcher.by_vectors}), (False, {PartSearcher.by_terms})]
    assert len({task.group for task in tasks}) > 1
    assert all(task.shard.receipt.counts["gpu_searches"] == 4 for task in tasks if task.worker.uses_gpu)


def test_results_and_fingerprints_do_not_depend_on_the_device(gpu, retrieve, tmp_path):
    gpu_tasks = retrieve("gpu", has_gpus=True)
    cpu_tasks = retrieve("cpu", has_gpus=False)
    assert [task.shard.fingerprint for task in gpu_tasks] == [task.shard.fingerprint for task in cpu_tasks]
    assert rows(tmp_path / "gpu", "retrieval") == rows(tmp_path / "cpu", "retrieval")
    write_times = written(tmp_path / "cpu")
    assert retrieve("cpu", has_gpus=True) == []
    assert written(tmp_path / "cpu") == write_times


@pytest.mark.parametrize("cause", ["no GPU", "faiss-cpu", "small index", "approximate index", "pool above the k limit"])
def test_no_gpu_is_reserved_for_a_search_on_the_cpu(mock_gpu, retrieve, monkeypatch, cause):
    if cause == "faiss-cpu":
        monkeypatch.delattr(faiss, "StandardGpuResources")
    if cause == "small index":
        monkeypatch.setattr("attrirank.pipeline.stages.retrieve._MIN_GPU_PASSAGES", 1501)
    settings = {"approximate index": {"index": "approximate"}, "pool above the k limit": {"pool": 2048}}.get(cause, {})
    tasks = retrieve("run", has_gpus=cause != "no GPU", **settings)
    assert {task.worker.uses_gpu for task in tasks} == {False}
    assert mock_gpu.peak_index_count == 0
