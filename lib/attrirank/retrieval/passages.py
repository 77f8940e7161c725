"""Reads chosen passages out of a run's corpus, in one pass."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from attrirank.schemas import PASSAGES, whole_passages
from attrirank.storage.shards import Shard


def find_passages(shards: Sequence[Shard], numbers: ArrayLike, ids: Collection[str] = ()) -> pa.Table:
    """The passages with these numbers in the corpus or these ids, in the corpus's order, each with its `number`."""
    wanted, named, end = np.unique(np.asarray(numbers, np.int64)), set(ids), 0
    found = [PASSAGES.empty_table().append_column("number", pa.array([], pa.int64()))]
    for shard in shards:
        first, end = end, end + shard.receipt.counts["passages"]
        places = wanted[wanted.searchsorted(first) : wanted.searchsorted(end)] - first
        if named:
            is_named = [name in named for name in shard.read("passage_id")[0].to_pylist()]
            places = np.union1d(places, np.flatnonzero(is_named))
        if len(places):
            found.append(whole_passages(shard.read().take(places)).append_column("number", pa.array(places + first)))
    return pa.concat_tables(found)


def large(passages: pa.Table) -> pa.Table:
    """The same rows in one chunk, from which many can be taken quickly however long their texts are."""
    columns = {name: pc.cast(passages[name], pa.large_string()) for name in PASSAGES.names}
    return pa.table(columns | {"number": passages["number"]}).combine_chunks()
