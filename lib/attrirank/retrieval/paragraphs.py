"""Resolves a citation such as "Copland v. the United Kingdom, § 42" to the passages of a corpus."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrirank.citations.cases import CaseNames
from attrirank.schemas import PASSAGES, Row, paragraph_of, whole_passages
from attrirank.storage.shards import Shard

_CASES_KEPT = 4096


def document_of(passage: Row) -> str:
    """A passage that names no document belongs to the one that its id begins with, or else to its title."""
    if passage["doc_id"] != passage["passage_id"]:
        return str(passage["doc_id"])
    prefix, separator, _ = passage["passage_id"].partition("#")
    return str(prefix if separator else passage["title"] or prefix)


@dataclass(frozen=True)
class Cited:
    """A passage that a citation names."""

    number: int
    passage_id: str
    document: str


class Paragraphs:
    """The numbered paragraphs of a corpus's titled documents. It holds no text."""

    def __init__(self, passages: Iterable[Shard]) -> None:
        parts, end = [_titled(PASSAGES.empty_table(), 0)], 0
        for shard in passages:
            if pc.any(pc.not_equal(shard.read("title")[0], "")).as_py():
                parts.append(_titled(whole_passages(shard.read()), end))
            end += shard.receipt.counts["passages"]
        self._rows = pa.concat_tables(parts).sort_by("title").combine_chunks()
        titles = pc.run_end_encode(self._rows["title"].combine_chunks())
        ends = titles.run_ends.to_pylist()
        self._spans = dict(zip(titles.values.to_pylist(), zip([0, *ends], ends, strict=False), strict=True))
        self._names = CaseNames(self._spans)
        self._numbered = lru_cache(_CASES_KEPT)(self._read_case)

    def cited_in(self, text: str) -> list[list[Cited]]:
        """For each citation of a case's paragraphs, their passages. One that the corpus cannot resolve has none."""
        citations = []
        for pinpoint in self._names.pinpoints(text) if self._spans else ():
            numbered = self._numbered(pinpoint.case) if isinstance(pinpoint.case, str) else {}
            citations.append([cited for paragraph in pinpoint.paragraphs for cited in numbered.get(paragraph, ())])
        return citations

    def _read_case(self, title: str) -> dict[str, list[Cited]]:
        """A number means the first part that has it, so not a dissent. Namesakes cannot be told apart."""
        first, end = self._spans[title]
        rows = self._rows.slice(first, end - first).to_pylist()
        if len(set(map(document_of, rows))) > 1:
            return {}
        numbered, parts = defaultdict(list), dict[str, str]()
        for row in rows:
            if parts.setdefault(paragraph_of(row), row.get("part", "")) == row.get("part", ""):
                numbered[paragraph_of(row)].append(Cited(row["number"], row["passage_id"], document_of(row)))
        return numbered


def _titled(passages: pa.Table, first: int) -> pa.Table:
    numbered = passages.drop_columns("text").append_column("number", pa.array(np.arange(len(passages)) + first))
    return numbered.filter(pc.field("title") != "")
