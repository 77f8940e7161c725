"""Reads the rows of a file of questions, each with its id."""

from collections.abc import Iterator
from pathlib import Path

from attrirank.errors import InputError
from attrirank.ingest import layouts
from attrirank.ingest.rows import SourceRow, parse_literal, read_rows, renamed

LONGEST_ANSWER = 1_000_000
"""Characters."""


def identified_rows(
    path: Path, corpus_columns: str = "", question_columns: str = ""
) -> Iterator[tuple[str, SourceRow]]:
    """Questions without ids are numbered from 1. The other arguments are the settings of those names."""
    columns, seen = renamed(layouts.QUESTION, question_columns), set()
    sources = layouts.question_sources(path, renamed(layouts.PASSAGE, corpus_columns), columns)
    rows = (row for source in sources for row in read_rows(source, columns, columns["question"]))
    for number, row in enumerate(rows, 1):
        question_id = row.text("id") if row.has("id") else str(number)
        if not row.has("question"):
            raise row.error(f"there is no question (there is: {', '.join(row.values)}). Name it in question_columns.")
        if not question_id or not row.text("question"):
            raise row.error(f"the {'question' if question_id else 'id'} is empty")
        if question_id in seen:
            raise row.error(f"the id {question_id} already belongs to another question")
        seen.add(question_id)
        yield question_id, row
    if not seen:
        raise InputError(f"There are no questions in {path}")


def read_answer(row: SourceRow, column: str | None) -> str:
    """Return the answer in `row.values[column]`, or "" if `column` is None. Of SQuAD's several answers, the first."""
    if column is None:
        return ""
    value = row.values[column]
    if column in ("answers", "ground_truths"):
        value = parse_literal(value) if isinstance(value, str) and value[:1] in ("[", "{") else value
        while isinstance(value, list | dict):
            value = value.get("text") if isinstance(value, dict) else next(iter(value), None)
    if len(answer := row.clean(value, column).strip()) > LONGEST_ANSWER:
        raise row.error(f"the answer has {len(answer):,} characters, and the limit is {LONGEST_ANSWER:,}")
    return answer
