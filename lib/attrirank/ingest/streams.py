"""Regroups streams of rows and of tables."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

import pyarrow as pa

from attrirank.schemas import Row, table


def in_tables(schema: pa.Schema, rows: Iterable[Row], size: int) -> Iterator[pa.Table]:
    """The rows, `size` at a time."""
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield table(schema, batch)


def resized(tables: Iterable[pa.Table], sizes: Iterator[int]) -> Iterator[pa.Table]:
    """The same rows in tables of these sizes. The last may be smaller."""
    waiting, held, size = [], 0, next(sizes)
    for rows in tables:
        waiting.append(rows)
        held += len(rows)
        while held >= size:
            joined = pa.concat_tables(waiting)
            yield joined.slice(0, size).combine_chunks()
            waiting, held, size = [joined.slice(size)], held - size, next(sizes)
    if held:
        yield pa.concat_tables(waiting).combine_chunks()


def python_values(column: pa.ChunkedArray) -> list[Hashable]:
    """A column's texts, or its lists as tuples. Through NumPy, that is several times faster than `to_pylist`."""
    if pa.types.is_list(column.type):
        return list(map(tuple, column.to_pylist()))
    return list(column.to_numpy())
