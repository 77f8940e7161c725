"""Reads each format of table as numbered rows."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from attrirank.errors import InputError
from attrirank.ingest.sources import MAX_LINE, Source

Numbered = Iterator[tuple[str, dict[str, Any]]]

_HEADER_LINES = 20  # how far down a title may push the header
_LONGEST_NAME = 60
_DELIMITERS = ",;\t|"
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")


@dataclass(frozen=True)
class Wanted:
    """How to know a header row: it has a `needed` name, and more of the `known` ones than a title above it has."""

    needed: Collection[str]
    known: Collection[str]

    @classmethod
    def of(cls, columns: Mapping[str, Collection[str]], needed: Collection[str]) -> Self:
        """From the names that each column may have."""
        return cls(needed, {name for names in columns.values() for name in names})


def read_table(source: Source, wanted: Wanted) -> Numbered:
    """Each row's place and values."""
    return _READERS[source.kind](source, wanted)


def parse_json(text: str) -> Any:
    """JSON with its numbers as they were written, so that the id 1.10 is not 1.1."""
    return _JSON.decode(text)


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """A column's name in lower case, with underscores for spaces."""
    return re.sub(r"[\s-]+", "_", key.strip(' \t"\ufeff').lower())


def has_header(source: Source, wanted: Wanted) -> bool:
    """Whether a text is a table: near its top, a line has a needed name beside another known one."""
    try:
        lines = source.start(2**12).splitlines()[:_HEADER_LINES]
    except InputError:
        return False  # reading it will name the cause
    splits = (line.split(mark) for line in lines for mark in _DELIMITERS if mark in line)
    headers = ({plain_key(cell) for cell in cells if len(cell) < _LONGEST_NAME} for cells in splits)
    return any(not names.isdisjoint(wanted.needed) and len(names.intersection(wanted.known)) > 1 for names in headers)


def _find_header(source: Source, rows: Sequence[Sequence[Any]], wanted: Wanted) -> tuple[int, list[str]] | None:
    """Which of the rows is the header, and its names."""
    named = [[plain_key(cell) if isinstance(cell, str) else "" for cell in row] for row in rows]
    places = [place for place, names in enumerate(named) if not set(names).isdisjoint(wanted.needed)]
    if not places:
        return None
    place = max(places, key=lambda place: len(set(named[place]).intersection(wanted.known)))
    names = named[place]
    while not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{source}: two columns are named {twice[0]}")
    return place, names


def _no_header(source: Source, wanted: Wanted, first: object) -> InputError:
    return InputError(
        f"{source} has no column named {' or '.join(wanted.needed)} (it begins: {str(first).strip()[:200]}). "
        "Name yours in the setting corpus_columns or question_columns."
    )


def _delimited(source: Source, wanted: Wanted) -> Numbered:
    csv.field_size_limit(MAX_LINE)
    lines = source.lines()
    top = list(islice(lines, _HEADER_LINES))
    splits = [next(csv.reader([line[:100_000]], delimiter=mark)) for line in top for mark in _DELIMITERS]
    if not (found := _find_header(source, splits, wanted)):
        raise _no_header(source, wanted, top[0] if top else "")
    above, delimiter, header = found[0] // len(_DELIMITERS) + 1, _DELIMITERS[found[0] % len(_DELIMITERS)], found[1]
    line, width = above + 1, len(header)
    try:
        for cells, taken in _records(chain(top[above:], lines), delimiter, width):
            is_short = len(cells) < width and any(map(str.strip, cells))
            if is_short or (len(cells) > width and any(map(str.strip, cells[width:]))):
                raise csv.Error(f"it has {len(cells)} values and the header has {width}")
            yield f"line {line}", dict(zip(header, cells, strict=False))
            line += taken
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: the row is broken or wrongly quoted: {error}") from None


def _records(lines: Iterator[str], delimiter: str, width: int) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and how many lines it takes.

    Spreadsheets quote between tabs as between commas, but to most other programs a quotation mark there is text.
    """
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    def are_whole_rows() -> bool:
        return delimiter == "\t" and all(line.count("\t") == width - 1 for line in taken)

    reader = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if not are_whole_rows():
                raise
            yield from ((line.rstrip("\r\n").split("\t"), 1) for line in taken)
        else:
            if len(taken) > 1 and width > 1 and are_whole_rows():
                raise csv.Error(
                    f"a quotation mark joins {len(taken)} lines that look like rows. Save it as CSV or JSONL."
                )
            yield cells, len(taken)
        taken.clear()


def _workbook(source: Source, wanted: Wanted) -> Numbered:
    """Every sheet that has the header."""
    import openpyxl

    with source.whole() as data:
        try:
            sheets = openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets
        except (KeyError, ValueError, SyntaxError) as error:
            raise InputError(f"{source} is not a workbook: {error}") from None
        headers = 0
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record too small a size
            if found := _find_header(source, list(sheet.iter_rows(max_row=_HEADER_LINES, values_only=True)), wanted):
                headers += 1
                first, header = found[0] + 2, found[1]
                for number, cells in enumerate(sheet.iter_rows(min_row=first), first):
                    values = dict.fromkeys(header) | dict(zip(header, map(_as_shown, cells), strict=False))
                    yield f"sheet {sheet.title}, row {number}", values
    if not headers:
        raise _no_header(source, wanted, f"the sheet {sheets[0].title}")


def _as_shown(cell: Any) -> Any:
    """A spreadsheet keeps the id 007 as the number 7 and the format 000."""
    if type(cell.value) not in (int, float) or not (digits := _FIXED_DIGITS.fullmatch(cell.number_format)):
        return cell.value
    return f"{cell.value:0{len(digits[0])}.{len(digits[2] or '')}f}"


def _json_lines(source: Source, _: Wanted) -> Numbered:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            yield _object(source, f"line {number}", _parsed(source, line, number))


def _json(source: Source, wanted: Wanted) -> Numbered:
    """A list of objects, alone or as the only list in an object, as ALCE has it; or JSON lines by another name."""
    text = source.text()
    if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
        yield from _json_lines(source, wanted)
        return
    items = _parsed(source, text, 1)
    if isinstance(items, dict):
        lists = [value for value in items.values() if isinstance(value, list)]
        is_row = not set(map(plain_key, items)).isdisjoint(wanted.needed)
        items = [items] if is_row or len(lists) != 1 else lists[0]
    for number, item in enumerate(items if isinstance(items, list) else [items], 1):
        for values in _flattened(item):
            yield _object(source, f"item {number}", values)


def _flattened(item: Any) -> list[Any]:
    """SQuAD nests its questions in paragraphs, and those in articles."""
    match item:
        case {"paragraphs": [{"qas": list(), "context": str()}, *_] as paragraphs}:
            nested = [
                _flattened({"title": item.get("title")} | inner) for inner in paragraphs if isinstance(inner, dict)
            ]
            return list(chain.from_iterable(nested))
        case {"qas": list(questions), "context": str(context)}:
            shared = {"title": item.get("title"), "context": context}
            return [shared | question if isinstance(question, dict) else question for question in questions]
    return [item]


def _parsed(source: Source, text: str, first_line: int) -> Any:
    try:
        return parse_json(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {first_line + error.lineno - 1}: not JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{source}, line {first_line}: the JSON is nested too deeply") from None


def _object(source: Source, place: str, value: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise InputError(f"{source}, {place}: it must be one JSON object")
    return place, value


def parquet_batches(source: Source, size: int) -> Iterator[pa.RecordBatch]:
    """A Parquet file's rows, at most `size` at a time."""
    with source.whole() if source.is_packed else source.open() as data:
        yield from pq.ParquetFile(data).iter_batches(size, use_threads=False)


def _parquet(source: Source, _: Wanted) -> Numbered:
    rows = (row for batch in parquet_batches(source, 1024) for row in python_rows(source, batch))
    for number, values in enumerate(rows, 1):
        yield f"row {number}", values


def python_rows(source: Source, batch: pa.RecordBatch) -> list[dict[str, Any]]:
    """Parquet does not promise that its strings are UTF-8."""
    with source.naming_failures():
        return list(batch.to_pylist())


_READERS: dict[str, Callable[[Source, Wanted], Numbered]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
