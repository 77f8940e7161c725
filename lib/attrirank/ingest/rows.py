"""One row of a user's table, which knows where it came from and what its columns may be called."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from attrirank.errors import InputError
from attrirank.ingest.formats import Numbered, Wanted, parse_json, plain_key, read_table
from attrirank.ingest.sources import MAX_TEXT, Source

Columns = Mapping[str, tuple[str, ...]]
"""For each of our names, the names that a file may use, in order of preference."""


@dataclass(frozen=True)
class SourceRow:
    """A row whose values are looked up by our names."""

    place: str
    values: dict[str, Any]
    columns: Columns

    def error(self, cause: str) -> InputError:
        """An error that names the file and the row."""
        return InputError(f"{self.place}: {cause}")

    def has(self, name: str) -> bool:
        """Whether the row has that column."""
        return not self.values.keys().isdisjoint(self.columns[name])

    def key(self, name: str) -> str | None:
        """What the row calls that column."""
        for key in self.columns[name]:
            if key in self.values:
                return key
        return None

    def raw(self, name: str) -> Any:
        """The value in that column, or None."""
        key = self.key(name)
        return None if key is None else self.values[key]

    def text(self, name: str) -> str:
        """That value as text, without the white space around it. A missing value is empty."""
        return self.clean(self.raw(name), name).strip()

    def clean(self, value: Any, name: str) -> str:
        """`value` as text with Unix line ends."""
        if value is None or value != value:  # data frames write NaN for a missing value
            return ""
        if not isinstance(value, str | int | float):
            raise self.error(f"{name} must be text, not a {type(value).__name__}")
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if len(text) > MAX_TEXT:
            raise self.error(f"{name} has {len(text):,} characters, and the limit is {MAX_TEXT:,}")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise self.error(f"{name} holds half of a surrogate pair, which is not text") from None
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def items(self, name: str) -> list[Any]:
        """That value as a list, which a cell may hold as JSON or as Python prints it."""
        value = self.raw(name)
        if not isinstance(value, list):
            value = parse_literal(text) if (text := self.text(name)) else []
        if not isinstance(value, list):
            raise self.error(f"{self.key(name)} must be a JSON list")
        return value

    def objects(self, name: str, columns: Columns) -> list[SourceRow]:
        """That value as a list of rows."""
        items = self.items(name)
        if not all(isinstance(item, dict) for item in items):
            raise self.error(f"each item of {name} must be an object")
        return [self.inner(item, columns) for item in items]

    def inner(self, values: dict[Any, Any], columns: Columns) -> SourceRow:
        """An object within the row, as a row."""
        return SourceRow(self.place, _with_plain_keys(values), columns)


def read_rows(source: Source, columns: Columns, needed: Collection[str]) -> Iterator[SourceRow]:
    """The rows of a table that are not empty. Its header row has one of the names `needed`."""
    return source_rows(source, read_table(source, Wanted.of(columns, needed)), columns)


def source_rows(source: Source, numbered: Numbered, columns: Columns) -> Iterator[SourceRow]:
    """The same, of rows that have been parsed."""
    for place, values in numbered:
        if not all(value is None or (isinstance(value, str) and not value.strip()) for value in values.values()):
            yield SourceRow(f"{source}, {place}", _with_plain_keys(values), columns)


def renamed(columns: Columns, setting: str) -> Columns:
    """`columns` with the user's own names, which a setting gives as `text=body, id=uid`."""
    chosen = dict(columns)
    for pair in filter(str.strip, setting.split(",")):
        ours, _, theirs = map(plain_key, pair.partition("="))
        if ours not in columns or not theirs:
            raise InputError(f"Columns are named as NAME=YOURS, with one of {', '.join(columns)}; not as {pair}")
        chosen[ours] = (theirs,)
    return chosen


def _with_plain_keys(values: dict[Any, Any]) -> dict[str, Any]:
    return {plain_key(str(key)): value for key, value in values.items()}


def parse_literal(text: str) -> Any:
    """What a cell holds as JSON or as Python prints it, or None."""
    try:
        return parse_json(text)
    except ValueError, RecursionError:
        try:
            # NumPy prints no commas between strings, and Python would read those as one.
            return ast.literal_eval(re.sub(r"'\s+'", "', '", text))
        except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
            return None
