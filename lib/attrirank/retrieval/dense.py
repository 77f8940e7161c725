"""Cosine search with FAISS, in one part of a corpus, on the CPU or on a GPU.

A matrix product rounds differently on each device and for each batch size. So FAISS only selects candidates, and the
CPU rescores them one pair at a time. The hits and their scores are then the same on every device.
"""

from collections.abc import Sequence
from math import isqrt

import faiss
import numpy as np
from numpy.typing import NDArray

from attrirank.errors import InputError
from attrirank.models.vectors import Vectors, from_column
from attrirank.retrieval import Hits, best_hits
from attrirank.storage.shards import Shard, read_all

MAX_GPU_K = 2048
"""FAISS's limit on `k` on a GPU. A search for more candidates runs on the CPU."""

_MIN_IVF_PASSAGES = 4096
_PROBED_FRACTION = 1 / 4
_EXTRA_CANDIDATES = 32
_MAX_BATCH_CANDIDATES = 2**20  # queries times candidates in one FAISS call, which bounds the memory of its results

Scores = NDArray[np.float32]
Indices = NDArray[np.int64]


def read_vectors(shards: Sequence[Shard]) -> Vectors:
    """The vectors of a run's embeddings or queries."""
    return from_column(read_all(shards)["vector"])


def supports_gpu_search(k: int) -> bool:
    """Whether the installed FAISS is faiss-gpu, and `k` is within its limit. This does not initialise CUDA."""
    return hasattr(faiss, "StandardGpuResources") and k + _EXTRA_CANDIDATES <= MAX_GPU_K


def can_search_on_gpu(k: int) -> bool:
    """Whether `supports_gpu_search(k)` holds, and this process has a GPU."""
    return supports_gpu_search(k) and faiss.get_num_gpus() > 0


class Index:
    """A cosine index of passage vectors.

    Args:
        vectors: One row per passage.
        first: The number in the corpus of the first passage.
        approximate: Cluster the passages (IVF), and search only the nearest quarter of the clusters, on the CPU.
        on_gpu: Run exact searches on the first GPU, which requires faiss-gpu.
    """

    def __init__(self, vectors: Vectors, first: int = 0, *, approximate: bool = False, on_gpu: bool = False) -> None:
        self._first = first
        self._dimension = vectors.shape[1]
        self._vectors = self._normalize_vectors(vectors)
        # A float32 inner product of unit vectors errs by at most dimension * eps / 2, in any order of summation.
        self._max_score_error = self._dimension * np.finfo(np.float32).eps
        is_clustered = approximate and len(vectors) >= _MIN_IVF_PASSAGES
        self._ivf_index = _build_ivf_index(self._vectors) if is_clustered else None
        self._gpu_index = _build_gpu_index(self._vectors) if on_gpu else None

    def search(self, vectors: Vectors, k: int, *, exact: bool = False) -> list[Hits]:
        """Return the number and cosine of the best `k` passages for each query vector. Ties go to the lower number.

        `exact` makes an approximate index search all of its passages.
        """
        return self._search_batches(self._normalize_vectors(vectors), k, k + _EXTRA_CANDIDATES, exact)

    def cosines(self, question: Vectors, passages: Vectors) -> list[float]:
        """What any passages would score for one question."""
        return list((self._normalize_vectors(passages) @ self._normalize_vectors(question)[0]).tolist())

    def _search_batches(self, queries: Vectors, k: int, candidate_count: int, exact: bool) -> list[Hits]:
        candidate_count = min(candidate_count, len(self._vectors))
        batch_size = max(1, _MAX_BATCH_CANDIDATES // candidate_count)
        hits = []
        for start in range(0, len(queries), batch_size):
            hits += self._search_batch(queries[start : start + batch_size], k, candidate_count, exact)
        return hits

    def _search_batch(self, queries: Vectors, k: int, candidate_count: int, exact: bool) -> list[Hits]:
        device_scores, indices = self._find_candidates(queries, candidate_count, exact)
        scores = self._rescore_candidates(queries, indices)
        hits = [
            best_hits(row_indices[is_valid] + self._first, row_scores[is_valid], k)
            for row_indices, row_scores, is_valid in zip(indices, scores, indices >= 0, strict=True)
        ]
        if candidate_count == len(self._vectors):
            return hits

        # A passage that is not a candidate could tie with the k-th hit, or beat it within rounding error: fetch more.
        kth_scores = np.partition(scores, -k, axis=1)[:, -k]
        is_exhausted = indices[:, -1] < 0
        unresolved = np.flatnonzero(~is_exhausted & (kth_scores <= device_scores[:, -1] + self._max_score_error))
        deeper_hits = self._search_batches(queries[unresolved], k, 4 * candidate_count, exact)
        for query_index, query_hits in zip(unresolved, deeper_hits, strict=True):
            hits[query_index] = query_hits
        return hits

    def _find_candidates(self, queries: Vectors, candidate_count: int, exact: bool) -> tuple[Scores, Indices]:
        """Scores in descending order, and passage indices, which are -1 where the probed clusters have no more."""
        if self._ivf_index is not None and not exact:
            scores, indices = self._ivf_index.search(queries, candidate_count)
        elif self._gpu_index is not None and candidate_count <= MAX_GPU_K:
            scores, indices = self._gpu_index.search(queries, candidate_count)
        else:
            scores, indices = faiss.knn(queries, self._vectors, candidate_count, faiss.METRIC_INNER_PRODUCT)
        return scores, indices

    def _rescore_candidates(self, queries: Vectors, indices: Indices) -> Scores:
        """The inner product of each query with each of its candidates, and -inf for an index of -1."""
        scores = np.empty(indices.shape, np.float32)
        pointers = map(faiss.swig_ptr, (scores, queries, self._vectors, indices))
        faiss.fvec_inner_products_by_idx(*pointers, self._dimension, *indices.shape)
        return scores

    def _normalize_vectors(self, vectors: Vectors) -> Vectors:
        if vectors.shape[1] != self._dimension:
            raise InputError(f"The index holds vectors of width {self._dimension}, not {vectors.shape[1]}")
        if not np.isfinite(vectors).all():
            raise InputError("The encoder gave vectors that are not finite")
        normalized = np.array(vectors, dtype=np.float32, order="C")
        faiss.normalize_L2(normalized)
        return normalized


def _build_ivf_index(vectors: Vectors) -> faiss.Index:
    index = faiss.index_factory(vectors.shape[1], f"IVF{isqrt(len(vectors))},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = 64
    index.nprobe = int(index.nlist * _PROBED_FRACTION)
    index.train(vectors)
    index.add(vectors)
    return index


def _build_gpu_index(vectors: Vectors) -> faiss.Index:
    """The index owns its GPU memory: the vectors, and FAISS's scratch buffer of at most 1.5 GiB."""
    resources = faiss.StandardGpuResources()
    resources.setPinnedMemory(0)  # FAISS pages only batches of over 256 MiB through it, and allocating it is slow
    index = faiss.GpuIndexFlatIP(resources, vectors.shape[1])
    index.add(vectors)
    return index
