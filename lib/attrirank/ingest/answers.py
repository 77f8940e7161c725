"""Reads a file of any system's answers, and finds each one's question and passages."""

from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from attrirank.config.settings import Config
from attrirank.errors import InputError
from attrirank.ingest import layouts
from attrirank.ingest.answer_columns import AnswerColumns
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.inline_passages import named_passages, shown_passages
from attrirank.ingest.listing import find_sources
from attrirank.ingest.question_rows import read_answer
from attrirank.ingest.questions import bring_passages, read_questions
from attrirank.ingest.rows import SourceRow, read_rows, renamed
from attrirank.ingest.sources import TABLE_KINDS
from attrirank.schemas import Row

_COLUMNS = {**layouts.QUESTION, "id": ("question_id", *layouts.QUESTION["id"])}
_BATCH = 8192


@dataclass(frozen=True)
class GivenAnswer:
    """An answer, with rows of the tables of questions and of passages."""

    text: str
    question: Row
    shown: list[Row]
    gold: list[Row]


def read_answers(file: Path, config: Config) -> tuple[list[GivenAnswer], int]:
    """The answers, and how many questions have none. Where the config names no questions, the file holds them too."""
    rows = _rows(file, config.question_columns)
    is_whole = not config.questions or Path(config.questions).samefile(file)
    config = config.model_copy(update={"questions": config.questions or str(file), "answers": "model"})
    corpus = CorpusReader.of(config)
    has_corpus = bool(config.corpus) or bring_passages(config)
    known = named_passages(rows.values(), corpus.tables(_BATCH)) if has_corpus else None
    shown = {question_id: shown_passages(row, known) for question_id, row in rows.items()}
    passages = {passage["passage_id"]: passage for listed in shown.values() for passage in listed}
    if has_corpus and not corpus.ids:
        deque(corpus.tables(_BATCH), 0)
    question_rows = read_questions(config, corpus.ids if has_corpus else passages, has_system_answers=is_whole)
    questions = {row["question_id"]: row for row in question_rows}
    if missing := {name for row in questions.values() for name in row["gold"]} - passages.keys():
        passages |= named_passages((), corpus.tables(_BATCH) if has_corpus else (), missing)
    answers = []
    answer_columns = AnswerColumns()
    for question_id, row in rows.items():
        if not (question := questions.get(question_id)):
            raise row.error(f"there is no question {question_id} in {config.questions}")
        gold = [passages[name] for name in question["gold"] if name in passages]
        listed = _as_gold(shown[question_id], gold, corpus.ids if config.corpus else ())
        answers.append(GivenAnswer(read_answer(row, answer_columns.select_system(row)), question, listed, gold))
    return answers, len(questions) - len(answers)


def _rows(file: Path, question_columns: str) -> dict[str, SourceRow]:
    """By their questions' ids. Rows without one are numbered from 1, as questions are."""
    rows: dict[str, SourceRow] = {}
    columns = _COLUMNS | {"response": renamed(layouts.QUESTION, question_columns)["response"]}
    for source in find_sources(file, TABLE_KINDS):
        for row in read_rows(source, columns, columns["response"]):
            if (
                not (row.has("id") or row.has("question"))
                or not row.has("response")
                or not any(map(row.has, layouts.BROUGHT))
            ):
                raise row.error(f"it needs question_id, answer and passages (there is: {', '.join(row.values)})")
            if (question_id := row.text("id") if row.has("id") else str(len(rows) + 1)) in rows:
                raise row.error(f"question {question_id} is answered twice. Evaluate one system at a time.")
            rows[question_id] = row
    if not rows:
        raise InputError(f"There are no answers in {file}")
    return rows


def _as_gold(shown: list[Row], gold: Iterable[Row], corpus_ids: Container[str]) -> list[Row]:
    """A passage that is given only by its text is the gold passage that has that text."""
    by_text = {passage["text"]: passage for passage in gold}
    return [
        passage if passage["passage_id"] in corpus_ids else by_text.get(passage["text"], passage) for passage in shown
    ]
