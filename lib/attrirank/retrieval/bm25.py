"""Lexical retrieval with BM25, as Lucene scores it. Each shard's terms are counted once, and stored."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from attrirank.retrieval import LABEL_COLUMNS, Hits, best_hits
from attrirank.storage.shards import Output, Shard
from attrirank.storage.tables import Table
from attrirank.text.passages import labelled
from attrirank.text.terms import terms

_SATURATION, _LENGTH_SHARE = 1.5, 0.75  # BM25's k1 and b


@dataclass(frozen=True)
class Postings:
    """For so many texts, a row a term: the `places` of the texts that hold it, and its `counts` there."""

    rows: pa.Table
    texts: int

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """With English stemming and stop words."""
        found = list(map(terms, texts))
        words = pa.array(chain.from_iterable(found), pa.string()).dictionary_encode()
        places = np.repeat(np.arange(len(found)), list(map(len, found)))
        shape = len(words.dictionary), len(found)
        counts = csr_array((np.ones(len(words), np.int32), (words.indices.to_numpy(), places)), shape)
        lists = {"places": counts.indices.astype(np.int32), "counts": counts.data}
        columns = {name: pa.ListArray.from_arrays(counts.indptr, values) for name, values in lists.items()}
        return cls(pa.table({"term": words.dictionary, **columns}), len(found))

    @classmethod
    def of_passages(cls, passages: Shard) -> Self:
        """Counts the terms of a shard of a run's passages."""
        return cls.of(map(labelled, passages.read(*LABEL_COLUMNS).to_pylist()))

    @classmethod
    def stored(cls, shard: Shard) -> Self:
        """A shard of a run's table `terms`."""
        return cls(shard.read(), shard.receipt.counts["passages_counted"])


def count_terms(_: object, passages: Shard) -> Output:
    """A shard of the table `terms`."""
    postings = Postings.of_passages(passages)
    return Output(postings.rows, {"passages_counted": postings.texts})


@dataclass(frozen=True)
class Vocabulary:
    """A whole corpus of so many texts and terms, with a row a term: how many texts are `holding` it."""

    rows: pa.Table
    texts: int
    length: int

    @classmethod
    def of(cls, shards: Iterable[Postings]) -> Self:
        """Reads one shard at a time."""
        rows, texts, length = pa.schema({"term": pa.string(), "holding": pa.int64()}).empty_table(), 0, 0
        for shard in shards:
            holding = pc.list_value_length(shard.rows["places"]).cast(pa.int64())
            both = pa.concat_tables([rows, pa.table([shard.rows["term"], holding], rows.column_names)])
            summed = both.group_by("term", use_threads=False).aggregate([("holding", "sum")])
            rows = pa.table({"term": summed["term"], "holding": summed["holding_sum"]})
            texts, length = texts + shard.texts, length + (pc.sum(pc.list_flatten(shard.rows["counts"])).as_py() or 0)
        return cls(rows, texts, length)

    @classmethod
    def stored(cls, shard: Shard) -> Self:
        """A run's table `vocabulary`."""
        return cls(shard.read(), shard.receipt.counts["passages_summed"], shard.receipt.counts["terms"])


def sum_terms(_: None, counted: Table) -> Output:
    """The table `vocabulary`."""
    whole = Vocabulary.of(map(Postings.stored, counted.shards()))
    return Output(whole.rows, {"passages_summed": whole.texts, "terms": whole.length})


class Bm25:
    """An index of passages that are numbered from `first`. They are all of the corpus, or a part of the `whole`."""

    def __init__(self, shards: Sequence[Postings], first: int = 0, whole: Vocabulary | None = None) -> None:
        whole = whole or Vocabulary.of(shards)
        self._first, self._texts, self._mean_length = first, whole.texts, whole.length / whole.texts or 1
        self._row_of = {term: row for row, term in enumerate(whole.rows["term"].to_pylist())}
        self._holding = whole.rows["holding"].to_numpy()

        rows = pa.concat_tables(shard.rows for shard in shards)
        firsts = np.cumsum([0, *(shard.texts for shard in shards)])
        sizes = pc.list_value_length(rows["places"]).to_numpy()
        term = np.repeat(pc.index_in(rows["term"], whole.rows["term"]).to_numpy(), sizes)
        shift = np.repeat(firsts[:-1].astype(np.int32), [len(shard.rows) for shard in shards])
        place = pc.list_flatten(rows["places"]).to_numpy() + np.repeat(shift, sizes)
        count = pc.list_flatten(rows["counts"]).to_numpy()
        damping = self._damping(np.bincount(place, count, firsts[-1])).astype(np.float32)
        saturated = np.divide(count, count + damping[place], dtype=np.float32)
        self._saturated = csr_array((saturated, (term, place)), (len(whole.rows), firsts[-1]))

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """An index of these texts alone."""
        return cls([Postings.of(texts)])

    def search(self, question: str, k: int) -> Hits:
        """Return at most `k` passages that share a term with `question`, best first. Ties go to the earlier."""
        rows = [self._row_of[term] for term in terms(question) if term in self._row_of]
        scores = self._rarity(self._holding[rows]) @ self._saturated[rows]
        matching = np.flatnonzero(scores)
        return best_hits(matching + self._first, scores[matching], k)

    def score(self, question: str, texts: Sequence[str]) -> list[float]:
        """What any texts would score in this index."""
        asked, scores = terms(question), []
        holding = [self._holding[self._row_of[term]] if term in self._row_of else 0 for term in asked]
        for counts in (Counter(terms(text)) for text in texts):
            found = np.array([counts[term] for term in asked])
            scores.append(float(self._rarity(np.array(holding)) @ (found / (found + self._damping(counts.total())))))
        return scores

    def _rarity(self, holding: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(np.log(1 + (self._texts - holding + 0.5) / (holding + 0.5)), float)

    def _damping(self, lengths: NDArray[np.number] | int) -> NDArray[np.float64]:
        return np.asarray(_SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths / self._mean_length), float)
