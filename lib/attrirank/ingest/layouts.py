"""The usual names of columns, and which files of a data set's folder hold what."""

from pathlib import Path

from attrirank.errors import InputError
from attrirank.ingest.formats import Wanted, has_header
from attrirank.ingest.listing import is_collection, nothing_to_read, sources_in
from attrirank.ingest.rows import Columns, read_rows
from attrirank.ingest.sources import TABLE_KINDS, Source

BROUGHT: Columns = {
    "passages": ("passages", "docs", "ctxs"),
    "contexts": ("retrieved_contexts", "contexts", "retrieval_context"),
    "gold_contexts": ("reference_contexts",),
    "context": ("context",),
}
"""The columns in which a question brings passages: its pool, another retriever's, RAGAS's gold, and SQuAD's gold."""
PASSAGE: Columns = {
    "id": ("id", "_id", "passage_uid", "passage_id", "pid", "docid"),
    "text": ("text", "paragraph_text", "passage", "contents", "content"),
    "title": ("title", "case_name"),
    "doc_id": ("doc_id", "case_id"),
    "paragraph": ("paragraph", "paragraph_number"),
    "part": ("part",),
    "pinpoint": ("pinpoint",),
    **BROUGHT,
}
_EXPLICIT_REFERENCES = ("ground_truth", "ground_truths", "expected_answer", "reference_answer", "expected_output")
_GENERIC_REFERENCES = ("reference", "answers")
REFERENCES = (*_EXPLICIT_REFERENCES, *_GENERIC_REFERENCES)
"""The names that a system's answer never has. An `answer` may be a reference or a system's."""
SYSTEM_ANSWERS = ("response", "output", "actual_output", "generated_answer", "predicted_answer", "prediction")
"""The names that only a system's answer has."""
QUESTION: Columns = {
    "id": ("id", "_id", "question_id", "query_id", "qid", "qa_uid"),
    "question": ("question", "query", "user_input", "text", "input"),
    "answer": (*_EXPLICIT_REFERENCES, "answer", *_GENERIC_REFERENCES),
    "response": (*SYSTEM_ANSWERS, "answer"),
    "gold": ("gold",),
    "citations": ("citations",),
    **BROUGHT,
}
JUDGMENT: Columns = {"id": (*PASSAGE["id"], "corpus_id", "doc_id"), "grade": ("grade", "relevance", "score")}
CITATION: Columns = {"case_id": ("case_id",), "paragraph_numbers": ("paragraph_numbers",)}

_QRELS_KINDS = (".txt", ".tsv", ".qrels", ".trec", "")


def is_table(source: Source, passage_columns: Columns, columns: Columns) -> bool:
    """By its suffix, or for the text that spreadsheets save, by its header."""
    if source.kind != ".txt":
        return source.kind in TABLE_KINDS
    known = [name for names in (*passage_columns.values(), *columns.values()) for name in names]
    return has_header(source, Wanted([*passage_columns["text"], *columns["question"]], known))


def question_sources(path: Path, passage_columns: Columns, columns: Columns) -> list[Source]:
    """The file, or the tables of questions in a folder or an archive."""
    sources = [source for source in sources_in(path) if not is_collection(path) or not is_qrels(source, path)]
    if not (sources := [source for source in sources if is_table(source, passage_columns, columns)]):
        raise nothing_to_read(path, TABLE_KINDS)
    if not is_collection(path):
        return sources
    questions = [source for source in sources if holds_questions(source, passage_columns, columns)] or sources
    if len({source.kind for source in questions}) > 1:
        names = ", ".join(source.name for source in questions[:5])
        raise InputError(f"{path} holds questions in several formats, which may be copies: {names}. Name one file.")
    return questions


def qrels_beside(questions: Path) -> list[Source]:
    """The files `qrels.*` and `qrels/*` next to the questions, as TREC and BEIR lay them out."""
    if is_collection(questions) and not questions.is_dir():
        found = [source for source in sources_in(questions) if is_qrels(source, questions)]
    else:
        folder = questions if questions.is_dir() else questions.parent
        files = sorted([*folder.glob("qrels.*"), *folder.glob("qrels"), *folder.glob("qrels/*")])
        found = [Source(file) for file in files if file.is_file() and file.name[0] != "."]
    return [source for source in found if source.kind in _QRELS_KINDS]


def is_qrels(source: Source, root: Path) -> bool:
    """By its name, or that of a folder under `root`."""
    return any(part.lower().startswith("qrels") for part in source.within(root).parts)


def holds_questions(source: Source, passage_columns: Columns, columns: Columns) -> bool:
    """Whether a table is one of questions."""
    if source.stem.lower().startswith(("queries", "questions")):  # BEIR calls a query's column `text`
        return True
    names = [name for name in columns["question"] if name not in passage_columns["text"]]
    first = next(read_rows(source, columns, [*names, *passage_columns["text"]]), None)
    return first is not None and not first.values.keys().isdisjoint(names)
