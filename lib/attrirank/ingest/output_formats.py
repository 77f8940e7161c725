"""The file formats that the commands write, recognised by content under any file name."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pyarrow.parquet as pq

from attrirank.config.settings import Metric
from attrirank.config.stages import STAGE_OF
from attrirank.errors import InputError
from attrirank.ingest.sources import MAX_LINE, Source
from attrirank.schemas import PASSAGES

HEADER_SIZE = 4096
CORPUS_COMPRESSION = "zstd"
EXPORT_SCHEMA = pa.schema({"question": pa.string(), "passage": pa.string(), "score": pa.float32()})


class OutputFormat(ABC):
    """One kind of output file. Each method takes the `source` and its first `HEADER_SIZE` bytes as `header`."""

    @abstractmethod
    def matches_start(self, source: Source, header: bytes) -> bool:
        """Return whether the file starts as this output does. A user may have edited the rest."""

    def matches_all(self, source: Source, header: bytes) -> bool:
        """Return whether the file holds only this output, so that replacing it loses nothing that a user added."""
        return self.matches_start(source, header)


class _LineFormat(OutputFormat):
    """A format with one record a line."""

    @abstractmethod
    def matches_line(self, line: bytes) -> bool:
        """Return whether `line`, with its line terminator, is exactly as the command serialises a record."""

    def matches_all(self, source: Source, header: bytes) -> bool:
        with source.open() as stream:
            return all(map(self.matches_line, iter(lambda: stream.readline(MAX_LINE), b"")))


@dataclass(frozen=True)
class _JsonLines(_LineFormat):
    """Objects with the keys and value types of `fields`, in order, followed by all or none of `optional_keys`."""

    fields: Mapping[str, type]
    optional_keys: tuple[str, ...] = ()

    def matches_start(self, source: Source, header: bytes) -> bool:
        if not header.startswith(f'{{"{next(iter(self.fields))}": '.encode()):
            return False
        with source.open() as stream:
            return self.matches_line(stream.readline(MAX_LINE))

    def matches_line(self, line: bytes) -> bool:
        row = _parse_json_line(line)
        has_keys = list(row) in ([*self.fields], [*self.fields, *self.optional_keys])
        return has_keys and all(isinstance(row[key], value_type) for key, value_type in self.fields.items())


class _MetricMeans(OutputFormat):
    def matches_start(self, source: Source, header: bytes) -> bool:
        means = _parse_json_line(header)
        return bool(means) and means.keys() <= set(get_args(Metric))


class _TrecRun(_LineFormat):
    _LINE = re.compile(rb"\S+ Q0 \S+ \d+ \S+ attrirank\n")

    def matches_start(self, source: Source, header: bytes) -> bool:
        return self._LINE.match(header) is not None

    def matches_line(self, line: bytes) -> bool:
        return self._LINE.fullmatch(line) is not None


@dataclass(frozen=True)
class _HtmlPage(OutputFormat):
    title: str

    def matches_start(self, source: Source, header: bytes) -> bool:
        tags = ('<meta name="generator" content="attrirank">', f"<title>{self.title}</title>")
        return header.startswith(b"<!doctype html>") and all(tag.encode() in header for tag in tags)


@dataclass(frozen=True)
class _ParquetTable(OutputFormat):
    matches_schema: Callable[[pa.Schema], bool]
    compression: str

    def matches_start(self, source: Source, header: bytes) -> bool:
        if not header.startswith(b"PAR1"):
            return False
        with source.whole() if source.is_packed else source.open() as stream:
            file = pq.ParquetFile(stream)
            if not self.matches_schema(file.schema_arrow):
                return False
            row_groups = map(file.metadata.row_group, range(file.num_row_groups))
            return all(group.column(0).compression.lower() == self.compression for group in row_groups)


def _match_schemas(*expected: pa.Schema) -> Callable[[pa.Schema], bool]:
    """pandas and `datasets` add schema metadata, which tells their tables from an output with the same columns."""
    return lambda schema: schema in expected and not schema.metadata


_PASSAGES_WITHOUT_PARTS = pa.schema(field for field in PASSAGES if field.name not in ("part", "pinpoint"))

CORPUS = _ParquetTable(_match_schemas(PASSAGES, _PASSAGES_WITHOUT_PARTS), CORPUS_COMPRESSION)
EXPORTED_LABELS = _ParquetTable(_match_schemas(EXPORT_SCHEMA), "snappy")
_RUN_SHARD = _ParquetTable(lambda schema: b"attrirank" in (schema.metadata or {}), "zstd")
RANKINGS = _JsonLines({"question_id": str, "passage_id": str, "rank": int, "score": float})
TREC_RUN = _TrecRun()
ATTRIBUTIONS = _JsonLines({"question_id": str, "passage_id": str, "position": int, "score": float}, ("answer",))
TRACE = _JsonLines({"question_id": str, "head": list, "passages": list, "tail": list, "answer": list})
FINDINGS = _JsonLines(
    {"question_id": str, "sentence": str, "cited": list, "verdict": str, "passage_id": object}
    | {"evidence": list, "evidence_at": list, "nearest": object, "invalid_citations": int},
    ("reliance", "sentence_reliance"),
)
AUDIT_PAGE = _HtmlPage("attrirank audit")
_HITS = _JsonLines({"question": str, "rank": int, "score": float, "passage_id": str, "reference": str, "text": str})
_REPLIES = _JsonLines(
    {"question": str, "answer": str, "cited_by": str, "sources": list, "answered": bool, "note": str, "findings": list}
)
_FORMATS: tuple[OutputFormat, ...] = (
    *(CORPUS, EXPORTED_LABELS, RANKINGS, TREC_RUN, ATTRIBUTIONS, TRACE, FINDINGS, AUDIT_PAGE),
    *(_HtmlPage("attrirank report"), _HITS, _REPLIES, _MetricMeans()),
)


def is_output(source: Source, root: Path) -> bool:
    """Return whether any command wrote `source`, a file of the directory or archive `root`.

    Shards do not count if `root` is their table, which the user has then named. An unreadable file gives False.
    """
    is_named_table = source.path.parent == root and root.name in STAGE_OF
    formats = _FORMATS if is_named_table else (*_FORMATS, _RUN_SHARD)
    with suppress(InputError):
        header = _read_header(source)
        return any(output_format.matches_start(source, header) for output_format in formats)
    return False


def holds_only(source: Source, *formats: OutputFormat) -> bool:
    """Return whether all of `source` is in one of `formats`. An unreadable file gives False."""
    with suppress(InputError):
        header = _read_header(source)
        return any(output_format.matches_all(source, header) for output_format in formats)
    return False


def json_line(**values: object) -> str:
    """Serialise `values` as one line of a JSONL output."""
    return json.dumps(values) + "\n"


def _parse_json_line(line: bytes) -> dict[str, object]:
    """Return the values from which `json_line` gives exactly `line`, or an empty dict if there are none."""
    try:
        row = json.loads(line)
    except ValueError, RecursionError:
        return {}
    return row if isinstance(row, dict) and json_line(**row).encode() == line else {}


def _read_header(source: Source) -> bytes:
    with source.open() as stream:
        return stream.read(HEADER_SIZE)
