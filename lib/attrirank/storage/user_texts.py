"""Reads the text of users' documents and questions out of shards, so that it can be kept out of logs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from attrirank.storage.shards import Shard

_TEXT_COLUMNS = ("text", "title", "source", "question", "answer", "shown", "sentence")


def read_user_texts(shards: Iterable[Shard]) -> Iterator[str]:
    """Yield the distinct texts of each table in `shards`. A shard that cannot be read has none."""
    with suppress(OSError):
        for shard in shards:
            with suppress(OSError, pa.ArrowException):
                names = [name for name in _TEXT_COLUMNS if name in shard.receipt.digests]
                for column in _read_columns(shard, names):
                    values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
                    yield from values.drop_null().unique().to_pylist()


def _read_columns(shard: Shard, names: list[str]) -> list[pa.ChunkedArray]:
    if not names:
        return []
    rows = shard.read(*(["question_id"] if shard.questions is not None else []), *names)
    return [rows[name] for name in names]
