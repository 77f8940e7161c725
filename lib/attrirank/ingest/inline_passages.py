"""Finds the passages that a row's answer was written from, which it may give as texts, objects or ids."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from attrirank.ingest import layouts
from attrirank.ingest.passage_rows import listed_passages, look_like_ids, text_passages
from attrirank.ingest.rows import SourceRow
from attrirank.schemas import Row

_LONGEST_ID = 1000


def named_passages(rows: Iterable[SourceRow], corpus: Iterable[pa.Table], more: Collection[str] = ()) -> dict[str, Row]:
    """The corpus's passages that these rows name by id, and those with the ids `more`."""
    strings = {item for row in rows for item in _listed(row) if isinstance(item, str) and len(item) <= _LONGEST_ID}
    if not strings and not more:
        return {}
    wanted = pa.array([*strings, *more], pa.string())
    found = (rows.filter(pc.is_in(rows["passage_id"], wanted)) for rows in corpus)
    return {passage["passage_id"]: passage for rows in found for passage in rows.to_pylist()}


def shown_passages(row: SourceRow, known: Mapping[str, Row] | None) -> list[Row]:
    """A row's passages, from texts, objects or the ids in `known`. An id is never taken for a text."""
    items = _listed(row)
    strings = [item for item in items if isinstance(item, str)]
    if known is None or not (any(item in known for item in strings) or look_like_ids(strings)):
        return text_passages(row, items)
    if unknown := [item for item in strings if item not in known]:
        raise row.error(f"the passage {unknown[0][:200]} is not in the corpus, or is empty")
    return [known[item] if isinstance(item, str) else item for item in items]


def _listed(row: SourceRow) -> list[Row | str]:
    return next((listed_passages(row, column) for column in layouts.BROUGHT if row.has(column)), [])
