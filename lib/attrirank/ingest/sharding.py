"""Cuts rows into shards, such that adding rows leaves the shards that there were."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, tee
from math import ceil

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from attrirank.ingest.streams import in_tables, python_values, resized
from attrirank.schemas import QUESTIONS, Row
from attrirank.storage.shards import Shard, number_of

_FEWEST_PASSAGES, _MOST_PASSAGES, _SHARDS_OF_A_SIZE = 512, 16_384, 32
_FEWEST_QUESTIONS, _FEWEST_ON_A_GPU, _MOST_QUESTIONS = 4, 256, 1024
_FEWEST_SHARDS, _SHARDS_A_WORKER = 40, 10


def passages_in_shard(number: int) -> int:
    """Later shards are larger, so a small corpus can be shared out and a large one has few files."""
    return int(min(_MOST_PASSAGES, _FEWEST_PASSAGES * 2 ** (number // _SHARDS_OF_A_SIZE)))


def questions_in_shard(questions: int, workers: int, *, on_gpu: bool) -> int:
    """Few files, but enough that workers seldom wait for the last one. A GPU needs many prompts to be full."""
    size = max(_FEWEST_QUESTIONS, ceil(questions / max(_FEWEST_SHARDS, _SHARDS_A_WORKER * workers)))
    if on_gpu:
        size = max(size, min(_FEWEST_ON_A_GPU, ceil(questions / workers)))
    return min(size, _MOST_QUESTIONS)


def cut(
    read: Callable[[], Iterable[Row]],
    size: Callable[[int], int],
    earlier: Sequence[Shard],
    make: Callable[[int, list[Row]], Shard],
) -> list[Shard]:
    """`cut_tables` for rows of questions."""
    return cut_tables(
        lambda: in_tables(QUESTIONS, read(), _MOST_QUESTIONS), size, earlier, lambda n, rows: make(n, rows.to_pylist())
    )


def cut_tables(
    read: Callable[[], Iterable[pa.Table]],
    size: Callable[[int], int],
    earlier: Sequence[Shard],
    make: Callable[[int, pa.Table], Shard],
) -> list[Shard]:
    """Those `earlier` shards whose every row is still in `read()`, and new ones from `make` for the other rows.

    `size` gives a new shard's rows from its number.
    """
    shards, placed = _still_whole(read(), earlier) if earlier else ([], np.zeros(0, bool))
    if earlier and placed.all():
        return shards
    taken = set(map(number_of, shards))
    numbers, for_sizes = tee(number for number in count() if number not in taken)
    for rows in resized(_unplaced(read(), placed), map(size, for_sizes)):
        shards.append(make(next(numbers), rows))
    return sorted(shards, key=number_of)


def _still_whole(tables: Iterable[pa.Table], earlier: Sequence[Shard]) -> tuple[list[Shard], NDArray[np.bool_]]:
    """The shards to keep, and for each row of `tables` whether one of them has it."""
    names: list[str] = []
    hashed = []
    for rows in tables:
        names = rows.column_names
        hashed.append(_row_hashes(rows, names))
    hashes = np.concatenate(hashed)
    order = hashes.argsort()
    hashes, placed, shards = hashes[order], np.zeros(len(hashes), bool), []
    for shard in earlier:
        wanted = _row_hashes(shard.read(), names)
        found = hashes.searchsorted(wanted).clip(max=len(hashes) - 1)
        if (hashes[found] == wanted).all() and not placed[order[found]].any():
            placed[order[found]] = True
            shards.append(shard)
    return shards, placed


def _row_hashes(rows: pa.Table, names: list[str]) -> NDArray[np.int64]:
    """A shard of an earlier format lacks some columns, which count as empty."""
    columns = [python_values(rows[name]) if name in rows.column_names else [""] * len(rows) for name in names]
    return np.fromiter(map(hash, zip(*columns, strict=True)), np.int64)


def _unplaced(tables: Iterable[pa.Table], placed: NDArray[np.bool_]) -> Iterator[pa.Table]:
    done = 0
    for rows in tables:
        yield rows.filter(~placed[done : done + len(rows)]) if len(placed) else rows
        done += len(rows)
