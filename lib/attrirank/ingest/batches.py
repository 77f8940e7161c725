"""Reads a table of passages a batch at a time, in Arrow wherever a batch needs no more than that."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrirank.ingest.formats import Wanted, parquet_batches, plain_key, python_rows, read_table
from attrirank.ingest.passage_rows import OPTIONAL
from attrirank.ingest.rows import Columns, SourceRow, source_rows
from attrirank.ingest.sources import MAX_TEXT, Source
from attrirank.schemas import PASSAGES

_ROWS = 4096


@dataclass(frozen=True)
class Batch:
    """Some of a table's rows, as Parquet holds them or as a parser gave them."""

    source: Source
    columns: Columns
    content: pa.RecordBatch | tuple[dict[str, Any], ...]
    places: tuple[str, ...] | range

    def rows(self) -> Iterator[SourceRow]:
        """One by one, which is the way to every error."""
        values = self.content if isinstance(self.content, tuple) else python_rows(self.source, self.content)
        places = (f"row {place}" if isinstance(place, int) else place for place in self.places)
        return source_rows(self.source, zip(places, values, strict=True), self.columns)

    def plain_passages(self) -> pa.Table | None:
        """The passages that `rows` would give, if each has an id and a text, and nothing to mend but outer spaces."""
        if not (keys := self._keys()):
            return None
        header = SourceRow("", {plain_key(key): key for key in keys}, self.columns)
        if not header.has("id") or not header.has("text"):
            return None
        found = dict.fromkeys(["doc_id", *OPTIONAL], pa.repeat("", len(self.content)))
        for name in filter(header.has, ["id", "text", *found]):
            if (values := self._texts(header.raw(name))) is None:
                return None
            found[name] = values
        if any(pc.min(pc.binary_length(found[name])).as_py() == 0 for name in ("id", "text")):
            return None
        found |= {
            "passage_id": found["id"],
            "doc_id": pc.if_else(pc.equal(found["doc_id"], ""), found["id"], found["doc_id"]),
        }
        return pa.table([found[name] for name in PASSAGES.names], schema=PASSAGES)

    def _keys(self) -> Collection[str]:
        """The names of the columns, if every row has the same."""
        if not isinstance(self.content, tuple):
            return (
                list(self.content.schema.names)
                if len(set(self.content.schema.names)) == self.content.num_columns
                else []
            )
        shapes = set(map(tuple, self.content))
        return shapes.pop() if len(shapes) == 1 else []

    def _texts(self, key: str) -> pa.Array | None:
        try:
            rows = self.content
            values = pa.array(list(map(itemgetter(key), rows))) if isinstance(rows, tuple) else rows[key]
            if values.type not in (pa.string(), pa.large_string(), pa.null()) and not pa.types.is_integer(values.type):
                return None
            values = values.cast(pa.string()).fill_null("")
            values.validate(full=True)
        except pa.ArrowException, UnicodeError, OverflowError:
            return None
        if not isinstance(values, pa.Array) or pc.max(pc.binary_length(values)).as_py() > MAX_TEXT:
            return None
        has_returns = b"\r" in values.buffers()[2].to_pybytes()
        return None if has_returns else pc.utf8_trim(values, _spaces())


def read_batches(source: Source, columns: Columns, needed: Collection[str]) -> Iterator[Batch]:
    """As `read_rows` does, but in batches."""
    if source.kind == ".parquet":
        done = 0
        for batch in parquet_batches(source, _ROWS):
            yield Batch(source, columns, batch, range(done + 1, done + len(batch) + 1))
            done += len(batch)
        return
    rows = read_table(source, Wanted.of(columns, needed))
    while numbered := list(islice(rows, _ROWS)):
        places, values = zip(*numbered, strict=True)
        yield Batch(source, columns, values, places)


@cache
def _spaces() -> str:
    """What `str.strip` removes. All of it lies below U+3001."""
    return "".join(filter(str.isspace, map(chr, range(0x3001))))
