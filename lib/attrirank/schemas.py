"""The columns of every table in a run."""

from collections.abc import Iterable
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import pyarrow as pa

from attrirank.citations.references import reference_of
from attrirank.types import DEFAULT_GRADE, Passage, Question

Row = dict[str, Any]

_TEXT, _INT, _FLOAT = pa.string(), pa.int32(), pa.float64()
_TEXTS, _TOKENS = pa.list_(_TEXT), pa.list_(_INT)

PASSAGES = pa.schema(dict.fromkeys(["passage_id", "doc_id", "paragraph", "title", "text", "part", "pinpoint"], _TEXT))
QUESTIONS = pa.schema({"question_id": _TEXT, "question": _TEXT, "answer": _TEXT, "gold": _TEXTS, "pool": _TEXTS})
GRADED_QUESTIONS = QUESTIONS.append(pa.field("grades", pa.list_(_FLOAT)))
"""The questions of a run with graded relevance. `grades` is parallel to `gold`, and null where every grade is 1."""
_PAIR = {"question_id": _TEXT, "passage_id": _TEXT}
_PAIR_TEXTS = {"question": _TEXT, "text": _TEXT}
SIGNALS = ("dense", "bm25", "before", "after", "near", "far", "document", "cited", "cited_by")
"""What retrieval knows of a passage, in the order of the column `signals`."""
_RETRIEVED = {"source": _TEXT, "signals": pa.list_(pa.float32())}
RETRIEVAL = pa.schema(_PAIR | {"rank": _INT, "score": _FLOAT} | _PAIR_TEXTS | _RETRIEVED)
GOLD = pa.schema(_PAIR | {"doc_id": _TEXT} | _PAIR_TEXTS | _RETRIEVED)
STRUCTURE = pa.schema(
    {"document": pa.int64(), "cites": pa.list_(pa.struct({"number": pa.int64(), "share": pa.float32()}))}
)
_HITS = pa.list_(pa.struct({"number": pa.int64(), "score": _FLOAT}))
HITS = pa.schema({"hits": _HITS, "exact": _HITS})
RERANKED = pa.schema(
    {"model": _TEXT, "arm": _TEXT}
    | _PAIR
    | {"rank": _INT, "score": _FLOAT, "fold": _INT}
    | _PAIR_TEXTS
    | {"source": _TEXT}
)
ANSWERS = pa.schema(
    {"model": _TEXT, "question_id": _TEXT, "question": _TEXT, "answer": _TEXT, "cited_by": _TEXT, "passages": _TEXTS}
    | {"shown": _TEXTS, "head": _TOKENS, "pieces": pa.list_(_TOKENS), "tail": _TOKENS, "tokens": _TOKENS}
    | {"arm": _TEXT, "added": pa.list_(_INT)}
)
ATTRIBUTIONS = pa.schema(
    {"model": _TEXT} | _PAIR | {"position": _INT, "score": _FLOAT, "token_scores": pa.list_(pa.float32())} | _PAIR_TEXTS
)
LABELS = pa.schema({"model": _TEXT} | _PAIR | {"score": _FLOAT, "target": _TEXT} | _PAIR_TEXTS)
FOLDS = pa.schema({"question_id": _TEXT, "group": _INT, "fold": _INT})
EVALUATION = pa.schema({"model": _TEXT, "arm": _TEXT, "question_id": _TEXT, "metric": _TEXT, "value": _FLOAT})
ANALYSES = pa.schema(
    {"model": _TEXT, "question_id": _TEXT, "values": pa.map_(_TEXT, _FLOAT), "scores": pa.list_(_FLOAT)}
    | {"sentences": pa.list_(pa.struct({"text": _TEXT, "cited": pa.list_(_INT), "scores": pa.list_(_FLOAT)}))}
)

SUMMARY = pa.schema({"json": _TEXT})

SHARED_BY_ARMS = ("arm_rankings", "gold_scores", "arm_answers")
"""The tables whose files are named after their arm."""
POOL_COLUMNS = ("question_id", "question", "passage_id", "text")
PROMPT_COLUMNS = (*POOL_COLUMNS, "source")


def table(schema: pa.Schema, rows: Iterable[Row]) -> pa.Table:
    """Rows as a table."""
    return pa.Table.from_pylist(list(rows), schema)


def whole_passages(rows: pa.Table) -> pa.Table:
    """Stored passages with every column. Runs of formats 1 to 3 lack some, which are then empty."""
    empty = pa.repeat("", len(rows))
    return pa.table({name: rows[name] if name in rows.column_names else empty for name in PASSAGES.names})


def read_gold(question: Row) -> dict[str, float]:
    """Return the relevance grade of each gold passage in a row of questions, by passage id."""
    grades = question.get("grades") or [DEFAULT_GRADE] * len(question["gold"])
    return dict(zip(question["gold"], grades, strict=True))


def paragraph_of(row: Row) -> str:
    """Where a row of passages names no paragraph, an id such as `001-85436#37` does."""
    return str(row["paragraph"] or row["passage_id"].partition("#")[2])


def passage_of(row: Row) -> Passage:
    """A row of passages as a record."""
    return Passage(row["passage_id"], row["text"], row["title"], paragraph_of(row), reference_of(row))


def pools(ranking: pa.Table, top: int | None = None) -> list[Question]:
    """The questions of a table that has a row a passage, each with its first passages in order."""
    questions = []
    for (question_id, text), rows in groupby(ranking.to_pylist(), itemgetter("question_id", "question")):
        passages = tuple(Passage(row["passage_id"], row["text"], source=row.get("source", "")) for row in rows)
        questions.append(Question(question_id, text, passages[:top]))
    return questions


def pool_scores(rows: Iterable[Row]) -> dict[str, float]:
    """Each passage's score. A gold passage that retrieval missed has no similarity, and stands last."""
    return {row["passage_id"]: row.get("score", -inf) for row in rows}
