"""Reads questions, with their gold passages and any pools of their own."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import pyarrow as pa

from attrirank.citations.references import reference_of
from attrirank.citations.removal import without_sources
from attrirank.config.settings import INPUT_PATHS, Config
from attrirank.errors import InputError
from attrirank.ingest import layouts
from attrirank.ingest.answer_columns import AnswerColumns
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.gold import Judgment, read_judgments, select_gold
from attrirank.ingest.inline_passages import named_passages, shown_passages
from attrirank.ingest.passage_rows import listed_passages, text_passage
from attrirank.ingest.question_rows import identified_rows, read_answer
from attrirank.ingest.rows import SourceRow
from attrirank.ingest.sources import Source
from attrirank.ingest.trec import is_split, read_qrels, read_run
from attrirank.schemas import Row
from attrirank.types import DEFAULT_GRADE, Passage, Question

READING_SETTINGS = (*INPUT_PATHS, "corpus_columns", "question_columns", "limit", "allow_missing_gold", "shard_size")
"""The settings that decide a run's tables of passages and questions."""
_CHARACTERS_A_TOKEN = 10  # more than any tokenizer averages


def has_reference(answer: str | None) -> bool:
    """Whether a question's answer says more than where it comes from."""
    return bool(answer and without_sources(answer))


def read_questions(config: Config, passage_ids: Container[str], *, has_system_answers: bool = False) -> Iterator[Row]:
    """Yield the questions, up to `config.limit`, as rows of a run's table. Only a graded row has the key `grades`.

    Passages that they name must be in `passage_ids`. With `has_system_answers`, each input row has a system's answer,
    which is never read as the reference.
    """
    path, named = Path(config.questions), [Source(Path(config.qrels))] if config.qrels else []
    qrels = cache(lambda: read_qrels(named or layouts.qrels_beside(path)))
    candidates = read_run(Path(config.candidates)) if config.candidates else None
    ids_in = _passage_finder(config, passage_ids)
    answer_columns = AnswerColumns()
    is_given = config.answers == "given"
    select_answer_column = answer_columns.select_given if is_given else answer_columns.select_reference
    if has_system_answers:
        select_answer_column = answer_columns.select_reference_beside_system
    for question_id, row in islice(
        _of_split(config, qrels()) if any(map(is_split, named)) else _rows(config), config.limit or None
    ):
        if not config.qrels and (row.has("gold") or row.has("citations") or not row.has("id")):
            gold = select_gold(read_judgments(row, passage_ids))
        else:
            gold = qrels().get(question_id, {})
        if not gold and not config.qrels and not row.has("gold"):
            contexts = ids_in(row, "gold_contexts") + ids_in(row, "context")
            gold = select_gold(Judgment(name, DEFAULT_GRADE, row.place) for name in contexts if name in passage_ids)
        if candidates is not None:
            pool = candidates.get(question_id, {})
        else:  # what another retriever found is a pool only where there is no corpus to search
            pool = dict.fromkeys(
                ids_in(row, "passages" if row.has("passages") or config.corpus else "contexts"), row.place
            )
        if not pool and (candidates is not None or row.has("passages")):
            raise row.error(f"question {question_id} has no passages in {config.candidates or 'its row'}")
        _check_named({name: judgment.location for name, judgment in gold.items()}, pool, passage_ids, config)
        answer = read_answer(row, select_answer_column(row))
        if is_given and answer and len(pool) > config.pool:
            raise row.error(
                f"the answer to {question_id} has {len(pool)} passages, and pool is {config.pool}. Raise it."
            )
        texts = {"question": _bounded_question(row, config.window), "answer": answer or None}
        question: Row = {"question_id": question_id, **texts, "gold": list(gold), "pool": list(pool)}
        if any(judgment.grade != DEFAULT_GRADE for judgment in gold.values()):
            question["grades"] = [judgment.grade for judgment in gold.values()]
        yield question


def _rows(config: Config) -> Iterator[tuple[str, SourceRow]]:
    return identified_rows(Path(config.questions), config.corpus_columns, config.question_columns)


def _of_split(config: Config, judged: Container[str]) -> Iterator[tuple[str, SourceRow]]:
    rows = ((question_id, row) for question_id, row in _rows(config) if question_id in judged)
    if not (first := next(rows, None)):
        raise InputError(f"{config.qrels} judges none of the questions in {config.questions}")
    yield first
    yield from rows


def _passage_finder(config: Config, passage_ids: Container[str]) -> Callable[[SourceRow, str], list[str]]:
    """Gives the ids of the passages in a row's column. A text is the corpus's passage with the same words."""

    def key(text: str) -> int:
        return hash(" ".join(text.split()))

    @cache
    def by_text() -> dict[int, str]:
        items = (item for _, row in _rows(config) for name in layouts.BROUGHT for item in listed_passages(row, name))
        wanted = {key(text_passage(item)["text"]) for item in items}
        keyed = ((key(row["text"]), row["passage_id"]) for row in CorpusReader.of(config).passages())
        return {text: passage_id for text, passage_id in keyed if text in wanted}

    def id_of(item: Row | str) -> str:
        if config.corpus and isinstance(item, str) and item in passage_ids:
            return item
        passage = text_passage(item)
        if not config.corpus or passage["passage_id"] in passage_ids:
            return str(passage["passage_id"])
        return by_text().get(key(passage["text"]), item[:200] if isinstance(item, str) else passage["passage_id"])

    def ids_in(row: SourceRow, column: str) -> list[str]:
        items = listed_passages(row, column) if row.has(column) else []
        return [id_of(item) for item in items if (item if isinstance(item, str) else item["text"])]

    return ids_in


def _bounded_question(row: SourceRow, window: int) -> str:
    question = row.text("question")
    if len(question) > _CHARACTERS_A_TOKEN * window or len(question.split()) > window:
        raise row.error(
            f"the question is too long for a window of {window:,} tokens. "
            f"The limit is {window:,} words and {_CHARACTERS_A_TOKEN * window:,} characters."
        )
    return question


def check_passages_known(question: Row, passage_ids: Container[str], config: Config) -> None:
    """Refuse a row of a run's questions that names a passage which the corpus no longer has."""
    place = f"Question {question['question_id']}"
    _check_named(dict.fromkeys(question["gold"], place), dict.fromkeys(question["pool"], place), passage_ids, config)


def read_texts(path: Path, config: Config) -> Iterator[tuple[str, str]]:
    """Only each question's id and text."""
    for question_id, row in identified_rows(path, config.corpus_columns, config.question_columns):
        yield question_id, _bounded_question(row, config.window)


def bring_passages(config: Config) -> bool:
    """Whether the questions have their passages inline, and so need no corpus."""
    return any(map(next(_rows(config))[1].has, layouts.BROUGHT))


def read_pools(path: Path, *, answers: bool = True, corpus: Iterable[pa.Table] | None = None) -> Iterator[Question]:
    """Questions with their own passages. `corpus` is read only if some may be given by their ids.

    The system's answer is kept to the letter, since its tokens are scored.
    """
    known = None if corpus is None else named_passages((row for _, row in identified_rows(path)), corpus)
    answer_columns = AnswerColumns()
    for question_id, row in identified_rows(path):
        passages = tuple(map(_record, shown_passages(row, known)))
        column = answer_columns.select_system(row) if answers else None
        answer = None if column is None or row.values[column] is None else row.clean(row.values[column], column)
        if len({passage.id for passage in passages}) < len(passages):
            raise row.error(f"question {question_id} has two passages with one id")
        try:
            question = Question(question_id, row.text("question"), passages, answer)
        except InputError as error:
            raise row.error(str(error)) from None
        yield question


def _record(passage: Row) -> Passage:
    source = reference_of(passage) if passage["title"] else ""
    return Passage(passage["passage_id"], passage["text"], passage["title"], passage["paragraph"], source)


def _check_named(gold: dict[str, str], pool: dict[str, str], passage_ids: Container[str], config: Config) -> None:
    if not config.allow_missing_gold:
        _check_known(gold, passage_ids, "gold passage", " To count it as never found, set allow_missing_gold=true.")
    _check_known(pool, passage_ids, "passage")


def _check_known(named: dict[str, str], passage_ids: Container[str], what: str, advice: str = "") -> None:
    for passage_id, place in named.items():
        if passage_id not in passage_ids:
            raise InputError(f"{place}: the {what} {passage_id} is not in the corpus, or is empty.{advice}")
