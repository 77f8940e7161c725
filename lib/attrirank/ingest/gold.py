"""Reads gold passages and their relevance grades from a question's row."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any

from attrirank.errors import InputError
from attrirank.ingest import layouts
from attrirank.ingest.passage_rows import paragraph_id
from attrirank.ingest.rows import SourceRow, parse_literal
from attrirank.types import DEFAULT_GRADE


@dataclass(frozen=True)
class Judgment:
    """The relevance grade of one passage for one question. `location` is the file and line, for error messages."""

    passage_id: str
    grade: float
    location: str


def select_gold(judgments: Iterable[Judgment]) -> dict[str, Judgment]:
    """Return the judgments with a grade above 0, by passage id. A repeated passage keeps its highest grade."""
    gold: dict[str, Judgment] = {}
    for judgment in judgments:
        previous = gold.get(judgment.passage_id)
        if judgment.grade > (previous.grade if previous else 0):
            gold[judgment.passage_id] = judgment
    return gold


def parse_number(text: str, location: str) -> float:
    """Return `text` as a finite number, or raise an `InputError` that names `location`."""
    try:
        if isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{location}: {text} is not a number")


def read_judgments(row: SourceRow, passage_ids: Container[str]) -> list[Judgment]:
    """Return the judgments in the row's `gold` column, or else in AQuAECHR's `citations` column."""
    if not row.has("gold"):
        return [Judgment(passage_id, DEFAULT_GRADE, row.place) for passage_id in _read_cited_ids(row)]
    value = row.raw("gold")
    if not isinstance(value, list | dict):
        value = _parse_cell(row, passage_ids)
    if isinstance(value, dict):
        # A Parquet struct has a field for every passage in the file, null where this question has no judgment.
        value = [(passage_id, grade) for passage_id, grade in value.items() if grade is not None]
    return [_parse_judgment(row, item) for item in value]


def _read_cited_ids(row: SourceRow) -> list[str]:
    return [
        paragraph_id(case.text("case_id"), case.clean(number, "paragraph_numbers"))
        for case in row.objects("citations", layouts.CITATION)
        for number in case.items("paragraph_numbers")
    ]


def _parse_cell(row: SourceRow, passage_ids: Container[str]) -> list[Any] | dict[Any, Any]:
    """Parse a `gold` string: a JSON list, a JSON object, or delimited ids."""
    text = row.text("gold")
    if text in passage_ids:
        return [text]
    if text.startswith("["):
        return row.items("gold")
    if text.startswith("{") and isinstance(grades := parse_literal(text), dict):
        return grades
    parts = [text]
    for separator in (r"[;|\n]", ",", r"\s"):  # an id may contain any of these, so split only what is not an id
        parts = [piece for part in parts for piece in ([part] if part in passage_ids else _split_ids(separator, part))]
    return parts


def _split_ids(separator: str, text: str) -> list[str]:
    return [piece.strip() for piece in re.split(separator, text) if piece.strip()]


def _parse_judgment(row: SourceRow, item: Any) -> Judgment:
    """Parse an id, an `(id, grade)` entry of a mapping, or an object with `id` and `grade`."""
    if isinstance(item, dict):
        fields = row.inner(item, layouts.JUDGMENT)
        if not fields.has("id") or not fields.has("grade"):
            raise row.error(f"each object in gold needs an id and a grade (there is: {', '.join(fields.values)})")
        item = (fields.raw("id"), fields.raw("grade"))
    if not isinstance(item, tuple) or len(item) != 2:
        return Judgment(row.clean(item, "gold").strip(), DEFAULT_GRADE, row.place)
    passage_id = row.clean(item[0], "gold").strip()
    grade = parse_number(str(item[1]), f"{row.place}, grade of {passage_id}")
    return Judgment(passage_id, grade, row.place)
