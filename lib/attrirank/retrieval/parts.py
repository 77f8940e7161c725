"""Searches one part of a run's corpus for a block of questions."""

from typing import TYPE_CHECKING

from attrirank.retrieval.bm25 import Bm25, Postings, Vocabulary
from attrirank.retrieval.hits import hits_table
from attrirank.storage.shards import Output, Shard, read_all

if TYPE_CHECKING:
    from attrirank.retrieval.dense import Index

_CHECKED_QUESTIONS = 64  # of each block, which an approximate search also searches exactly


class PartSearcher:
    """Holds the indexes of the part that it last searched, whose passages are numbered from `first`.

    With `uses_gpu`, exact dense searches run on this process's GPU, if it has one and faiss-gpu is installed.
    """

    def __init__(self, k: int, approximate: bool, uses_gpu: bool = False) -> None:
        self._k = k
        self._approximate = approximate
        self._uses_gpu = uses_gpu
        self._dense_index: Index | None = None
        self._embedded: list[Shard] = []
        self._counted: list[Shard] = []

    def by_vectors(self, embeddings: list[Shard], first: int, queries: Shard) -> Output:
        """The dense hits. The count `gpu_searches` is the number of queries that a GPU searched this part for."""
        from attrirank.retrieval import dense

        on_gpu = self._uses_gpu and dense.can_search_on_gpu(self._k)
        if self._dense_index is None or self._embedded != embeddings:
            self._dense_index = None  # free the previous part first, so that memory never holds two
            passages = dense.read_vectors(embeddings)
            self._dense_index = dense.Index(passages, first, approximate=self._approximate, on_gpu=on_gpu)
            self._embedded = embeddings
        vectors = dense.read_vectors([queries])
        hits = self._dense_index.search(vectors, self._k)
        exact = self._dense_index.search(vectors[:_CHECKED_QUESTIONS], self._k, exact=True) if self._approximate else []
        return Output(hits_table(hits, exact), {"gpu_searches": len(vectors)} if on_gpu else {})

    def by_terms(self, terms: list[Shard], first: int, vocabulary: Shard, questions: list[Shard]) -> Output:
        """BM25's hits."""
        if self._counted != terms:
            self._words = Bm25(list(map(Postings.stored, terms)), first, Vocabulary.stored(vocabulary))
            self._counted = terms
        texts = read_all(questions, "question")[0].to_pylist()
        return Output(hits_table([self._words.search(text, self._k) for text in texts]))
