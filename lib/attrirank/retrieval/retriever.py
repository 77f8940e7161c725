"""Searches a run's corpus in one process, for a question at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from attrirank.models.hub import Model
from attrirank.retrieval import BM25, DENSE
from attrirank.retrieval.bm25 import Bm25, Postings
from attrirank.retrieval.dense import Index, read_vectors
from attrirank.retrieval.matches import IN_CONTEXT, Floats, Matches, Signals, search_depth, weighted
from attrirank.retrieval.passages import find_passages
from attrirank.retrieval.structure import Structure
from attrirank.schemas import Row
from attrirank.storage.shards import Shard
from attrirank.text.passages import labelled
from attrirank.types import Passage


@dataclass(frozen=True)
class Retrieved:
    """Passages, each with the retriever's score and its signals."""

    rows: list[Row]
    scores: list[float]
    signals: Signals


class Retriever:
    """Dense with an `encoder`, BM25 if `lexical`, and hybrid with both. It holds the index, but no passage's text.

    `tables` has the shards of a run's passages, embeddings, terms and structure.
    """

    def __init__(
        self,
        tables: Mapping[str, Sequence[Shard]],
        encoder: Model | None,
        prefixes: Sequence[str | None] = (None, None),
        *,
        lexical: bool,
    ) -> None:
        self._passages, self._encoder, self._words = tables["passages"], None, None
        self._count = sum(shard.receipt.counts["passages"] for shard in self._passages)
        self._structure = Structure.stored(tables["structure"], self._count)
        if lexical:
            stored = list(map(Postings.stored, tables["terms"]))
            self._words = Bm25(stored or list(map(Postings.of_passages, self._passages)))
        if encoder:
            from attrirank.models.bi_encoder import Encoder

            self._encoder = Encoder(encoder.folder(), prefixes=prefixes)
            self._dense = Index(read_vectors(tables["embeddings"]))

    def search(self, question: str, k: int) -> Retrieved:
        """A pool of at most `k` passages. With BM25 alone, it is empty if no passage shares a term with `question`."""
        matches = self._matches(question, k)
        pool = matches.pool(k)
        found = {row["number"]: row for row in find_passages(self._passages, pool["number"]).to_pylist()}
        rows = [found[number] for number in pool["number"]]
        return Retrieved(rows, pool["score"].tolist(), matches.signals(pool["number"]))

    def score(self, question: str, passages: Sequence[Passage], k: int) -> Retrieved:
        """What `search` gives each passage. One that the corpus lacks has no neighbours, and nothing cites it."""
        matches, rows = self._matches(question, k), self._as_in_corpus(passages)
        numbers = np.array([row["number"] for row in rows])
        is_foreign = numbers < 0
        signals = {name: np.where(is_foreign, 0, found) for name, found in matches.signals(numbers.clip(0)).items()}
        if not (self._encoder and self._words):
            [(retriever, scores)] = self._own_scores(question, rows).items()
            signals[retriever][is_foreign] = matches.strength(retriever, scores[is_foreign])
            return Retrieved(rows, scores.tolist(), signals)
        if foreign := [row for row in rows if row["number"] < 0]:
            for retriever, scores in self._own_scores(question, foreign).items():
                signals[retriever][is_foreign] = matches.strength(retriever, scores)
        return Retrieved(rows, weighted(signals, IN_CONTEXT).tolist(), signals)

    def _matches(self, question: str, k: int) -> Matches:
        hits = {}
        if self._encoder:
            [hits[DENSE]] = self._dense.search(self._encoder.questions([question]), search_depth(k))
        if self._words:
            hits[BM25] = self._words.search(question, search_depth(k))
        return Matches(hits, self._structure)

    def _own_scores(self, question: str, rows: list[Row]) -> dict[str, Floats]:
        scores = {}
        if self._encoder:
            scores[DENSE] = self._dense.cosines(self._encoder.questions([question]), self._encoder.passages(rows))
        if self._words:
            scores[BM25] = self._words.score(question, list(map(labelled, rows)))
        return {retriever: np.array(values) for retriever, values in scores.items()}

    def _as_in_corpus(self, passages: Sequence[Passage]) -> list[Row]:
        """Several passages can have one text. Of those, the one with the same id is taken, or else the first."""
        hashes, numbers = self._numbers_by_text
        same = [
            numbers[hashes.searchsorted(hash(p.text)) : hashes.searchsorted(hash(p.text), "right")] for p in passages
        ]
        found = {row["number"]: row for row in find_passages(self._passages, np.concatenate(same)).to_pylist()}
        rows = []
        for passage, candidates in zip(passages, same, strict=True):
            known = sorted((found[number] for number in candidates), key=lambda row: row["passage_id"] != passage.id)
            foreign = {"title": passage.title, "paragraph": passage.paragraph, "text": passage.text, "number": -1}
            rows.append(known[0] if known else foreign)
        return rows

    @cached_property
    def _numbers_by_text(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        texts = (text for shard in self._passages for text in shard.read("text")[0].to_pylist())
        hashes = np.fromiter(map(hash, texts), np.int64, self._count)
        order = hashes.argsort(kind="stable")
        return hashes[order], order
