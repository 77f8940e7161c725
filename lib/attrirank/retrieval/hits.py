"""Hits as a run stores them: a row a question, in a shard for each retriever and part of the corpus."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from attrirank.retrieval import Hits, best_hits, merge
from attrirank.schemas import HITS
from attrirank.storage.shards import Shard

_NONE = best_hits([], [], 1)


def hits_table(hits: Sequence[Hits], exact: Sequence[Hits] = ()) -> pa.Table:
    """`exact` has an exact search's hits for the first few questions, to measure an approximate one by."""
    return pa.table([_to_column(hits), _to_column([*exact, *[_NONE] * (len(hits) - len(exact))])], schema=HITS)


def merged_hits(parts: Sequence[Shard], column: str, k: int) -> list[Hits]:
    """Each question's best hits over all parts."""
    best = _from_column(parts[0].read(column)[0], k)
    for part in parts[1:]:
        best = [merge(pair, k) for pair in zip(best, _from_column(part.read(column)[0], k), strict=True)]
    return best


def _to_column(hits: Sequence[Hits]) -> pa.Array:
    flat = np.concatenate(hits)
    pairs = pa.StructArray.from_arrays([flat["number"], flat["score"]], ["number", "score"])
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, hits)]), pairs)


def _from_column(column: pa.ChunkedArray, k: int) -> list[Hits]:
    lists = column.combine_chunks()
    flat = np.empty(len(lists.values), _NONE.dtype)
    flat["number"], flat["score"] = lists.values.field("number"), lists.values.field("score")
    return [hits[:k] for hits in np.split(flat, lists.offsets.to_numpy()[1:-1])]
