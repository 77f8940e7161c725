"""The one way that stages keep their work: fingerprinted shards, written whole or not at all.

A shard is a Parquet file or a folder. It carries a receipt with the fingerprint of all that it was made from, so it is
finished exactly when its receipt has the fingerprint that the stage now asks for.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from attrirank.hashing import checksum
from attrirank.schemas import Row
from attrirank.storage.location import Location, concurrently

_FOOTER_KEY = b"attrirank"
RECEIPT_FILE = "attrirank.json"


@dataclass(frozen=True)
class Output:
    """What a piece of work made: a table, or a function that fills a folder."""

    content: pa.Table | Callable[[Path], None]
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should be told, such as the name of a question that was set aside."""
    seconds: float = 0
    """How long the work took, less loading its model."""


@dataclass(frozen=True)
class Receipt:
    """What a finished shard says about itself."""

    fingerprint: str
    digests: dict[str, str]
    """A hash of each column of a table, or of each file of a folder."""
    sizes: dict[str, int]
    """The size of each file of a folder."""
    counts: dict[str, int]
    notes: list[str]
    seconds: float


@dataclass(unsafe_hash=True)
class Shard:
    """A place for one output, and the fingerprint that belongs there."""

    path: Location
    fingerprint: str
    questions: tuple[str, ...] | None = None
    """If given, reading gives only the rows of these questions."""
    known: Receipt | None = field(default=None, compare=False, repr=False)
    """The receipt, once it has been read. Set it to None to have it read again."""
    cache: dict[tuple[str, ...], pa.Table] | None = field(default=None, compare=False, repr=False)
    """If it is a dict, it keeps the tables that are read, by their columns. Copies made by `only` share it."""

    @property
    def is_finished(self) -> bool:
        """Whether the output is there, whole, and made from the right inputs."""
        if not self.known and (receipt := receipt_at(self.path)) and receipt.fingerprint == self.fingerprint:
            self.known = receipt
        return bool(self.known)

    @property
    def receipt(self) -> Receipt:
        """The receipt of a finished shard."""
        if not self.is_finished or not self.known:
            raise FileNotFoundError(f"{self.path} is missing, damaged or was made with other settings")
        return self.known

    def digest(self, *columns: str) -> list[str]:
        """Hashes of some columns, or of everything. Work that reads them puts these into its fingerprint."""
        digests = self.receipt.digests
        return [digests[name] for name in columns or sorted(digests)]

    def read(self, *columns: str) -> pa.Table:
        """Some columns of a table, or all."""
        cache = {} if self.cache is None else self.cache
        if columns not in cache:
            cache[columns] = self._read_file(columns)
        rows = cache[columns]
        if self.questions is None:
            return rows
        return rows.filter(pc.is_in(rows["question_id"], pa.array(self.questions, pa.string())))

    def only(self, questions: Iterable[str]) -> Shard:
        """The same shard, for some of its questions."""
        return replace(self, questions=tuple(questions))

    def write(self, output: Output, make_room: Callable[[Location], None] = lambda _: None) -> None:
        """Publish `output`, whole. `make_room` may save the folder that it replaces, once the new one is ready."""
        self.known = None
        with self.path.replacing() as hidden:
            self._fill(output, hidden)
            if hidden.is_dir():
                make_room(self.path)

    def __getstate__(self) -> dict[str, Any]:
        """A shard travels to a worker without its receipt, which keeps a task's description small."""
        return self.__dict__ | {"known": None, "cache": None}

    def _read_file(self, columns: tuple[str, ...]) -> pa.Table:
        with self.path.open() as opened, pq.ParquetFile(opened, page_checksum_verification=True) as file:
            if json.loads(file.metadata.metadata[_FOOTER_KEY])["fingerprint"] != self.fingerprint:
                raise OSError(f"{self.path} was replaced by another process")
            return file.read(list(columns) or None, use_threads=False)

    def _fill(self, output: Output, path: Path) -> None:
        def receipt(digests: dict[str, str], sizes: dict[str, int]) -> str:
            made = Receipt(self.fingerprint, digests, sizes, output.counts, output.notes, output.seconds)
            return json.dumps(asdict(made))

        if isinstance(table := output.content, pa.Table):
            footer = {_FOOTER_KEY: receipt(column_digests(table), {})}
            pq.write_table(table.replace_schema_metadata(footer), path, compression="zstd", write_page_checksum=True)
            return
        path.mkdir()
        output.content(path)
        files = Location(str(path)).files()
        digests = {name: checksum((path / name).open("rb")) for name in files}
        (path / RECEIPT_FILE).write_text(receipt(digests, {name: info.size for name, info in files.items()}))


def number_of(shard: Shard) -> int:
    """The number that ends a shard's name."""
    return int(shard.path.name.removesuffix(".parquet").rpartition("-")[2])


def read_all(shards: Iterable[Shard], *columns: str) -> pa.Table:
    """The rows of several shards, in order."""
    return pa.concat_tables(concurrently(lambda shard: shard.read(*columns), shards))


def by_question(shard: Shard, *columns: str) -> dict[str, list[Row]]:
    """The rows of each question in a shard, in order, with some columns or all. One that is not there has none."""
    rows = defaultdict(list)
    for row in (shard.read("question_id", *columns) if columns else shard.read()).to_pylist():
        rows[row["question_id"]].append(row)
    return rows


def column_by_question(shard: Shard, column: str) -> dict[str, Any]:
    """One column of a table that has a row a question."""
    return dict(zip(*shard.read("question_id", column).to_pydict().values(), strict=True))


def column_digests(table: pa.Table) -> dict[str, str]:
    """A hash of each column's values."""
    digests = {}
    for name in table.column_names:
        values = pa.record_batch({name: table[name].combine_chunks()})
        digests[name] = hashlib.sha256(values.serialize()).hexdigest()
    return digests


def receipt_at(path: Location) -> Receipt | None:
    """The receipt of the output at `path`, or None if there is none or it is cut short.

    A user may add to a folder and edit its settings, so only its weights must still have their size.
    """
    try:
        if path.name.endswith(".parquet") or path.is_file():
            with path.open() as file:
                return Receipt(**json.loads(pq.read_metadata(file).metadata[_FOOTER_KEY]))
        receipt, files = Receipt(**json.loads((path / RECEIPT_FILE).read_bytes())), path.files()
        sizes = [(files[name].size, size, name) for name, size in receipt.sizes.items()]
        return (
            receipt if all(found == size or not name.endswith(".safetensors") for found, size, name in sizes) else None
        )
    except FileNotFoundError, KeyError, TypeError, ValueError:
        return None
