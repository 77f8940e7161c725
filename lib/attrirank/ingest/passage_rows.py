"""Makes passages of the rows of users' tables, and of what their questions bring."""

import re
from typing import Any

from attrirank.hashing import fingerprint
from attrirank.ingest import layouts
from attrirank.ingest.rows import SourceRow
from attrirank.schemas import Row

OPTIONAL = ("paragraph", "title", "part", "pinpoint")
"""The columns that a passage takes as they are."""
_LIKE_AN_ID = re.compile(r"[!-~]{1,200}(?<![.!?])|.{1,200}#(?:part-)?[0-9]{1,4}")
_HOP = re.compile(r"^<[0-9]-hop>\s*")  # RAGAS puts it before each context of a question that needs several


def paragraph_id(case: str, paragraph: str) -> str:
    """The passage id of a judgment's numbered paragraph."""
    return f"{case}#{paragraph}"


def passage_row(row: SourceRow) -> Row:
    """A row of the table of passages. Its id or its text may be empty."""
    document, paragraph = row.text("doc_id"), row.text("paragraph")
    passage_id = row.text("id")
    if not passage_id and document:
        passage_id = (paragraph and paragraph_id(document, paragraph)) if row.has("paragraph") else document
    names = {"passage_id": passage_id, "doc_id": document or passage_id}
    return names | {"text": row.text("text")} | {name: row.text(name) for name in OPTIONAL}


def listed_passages(question: SourceRow, column: str) -> list[Row | str]:
    """The items of a question's column of passages. A string, which may be a text or an id, is left as it is."""
    items: list[Row | str] = []
    for item in _items(question, column):
        if not isinstance(item, dict):
            items.append(_HOP.sub("", question.clean(item, f"each item of {column}").strip()))
        elif (row := question.inner(item, layouts.PASSAGE)).has("text"):
            items.append(_named(passage_row(row)))
        elif row.text("id"):
            items.append(row.text("id"))
        else:
            raise row.error("each of the question's passages needs a text or an id")
    return items


def text_passage(item: Row | str) -> Row:
    """An item of `listed_passages`, where a string is a text."""
    if not isinstance(item, str):
        return item
    return _named(dict.fromkeys(["passage_id", "doc_id", *OPTIONAL], "") | {"text": item})


def text_passages(question: SourceRow, items: list[Row | str]) -> list[Row]:
    """The same for all of a question's items, unless they are ids, which must never pass for texts."""
    if look_like_ids(strings := [item for item in items if isinstance(item, str)]):
        raise question.error(f"the passage {strings[0]} looks like an id. Name a corpus, or give it as {{id, text}}.")
    return list(map(text_passage, items))


def look_like_ids(strings: list[str]) -> bool:
    """Whether there are some, and none could be a passage's text."""
    return bool(strings) and all(map(_LIKE_AN_ID.fullmatch, strings))


def brought_passages(question: SourceRow) -> list[Row]:
    """All the passages that a question's row holds, for a run that has no other corpus."""
    return text_passages(question, [item for name in layouts.BROUGHT for item in listed_passages(question, name)])


def _items(question: SourceRow, column: str) -> list[Any]:
    if column != "context":
        return question.items(column)
    text = question.raw("context")  # one text, under the row's title, as SQuAD has it
    return [{"text": text, "title": question.values.get("title")}] if isinstance(text, str) else []


def _named(passage: Row) -> Row:
    """One without an id is named after its content."""
    name = passage["passage_id"] or fingerprint(passage["title"], passage["text"])[:16]
    return passage | {"passage_id": name, "doc_id": passage["doc_id"] or name}
