"""Turns the hits in each part of a corpus into pools of passages."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from attrirank.citations.references import reference_of
from attrirank.retrieval import Hits
from attrirank.retrieval.hits import merged_hits
from attrirank.retrieval.matches import Matches, search_depth
from attrirank.retrieval.passages import find_passages, large
from attrirank.retrieval.structure import Structure
from attrirank.schemas import GOLD, RETRIEVAL, SIGNALS, Row, table
from attrirank.storage.shards import Output, Shard, read_all
from attrirank.storage.tables import Table


@dataclass(frozen=True)
class Block:
    """Questions that were searched together."""

    questions: list[Shard]
    searches: Mapping[str, str]
    """By retriever, how the names of its shards of hits begin. It has one for each part of the corpus."""


class Pools:
    """Holds the passages that one block of questions needs, having found them in one pass over the corpus."""

    def __init__(self, passages: Table, structure: Table, hits: Table, size: int) -> None:
        self._corpus, self._hit_table, self._size = passages.shards(), hits, size
        self._structure = Structure.stored(structure.shards(), 0)
        self._block: Block | None = None

    def retrieved(self, shard: Shard, block: Block) -> Output:
        """The pools of one shard of questions. In a pool that came with its question, a score is one over the rank."""
        self._load(block)
        rows, counts = [], Counter[str]()
        notes = []
        for question in shard.read("question_id", "question", "pool").to_pylist():
            given = [(self._number_of[name], 1 / rank) for rank, name in enumerate(question["pool"][: self._size], 1)]
            hits = given or self._pools[question["question_id"]].tolist()
            if not hits:
                counts["questions_without_passages"] += 1
                notes.append(f"Question {question['question_id']} shares no term with the corpus, and has no passages")
            found = self._rows(question, [number for number, _ in hits])
            rows += [row | {"rank": place + 1, "score": hits[place][1]} for place, row in enumerate(found)]
            counts.update(self._checks.get(question["question_id"], {}), questions=1)
        return Output(table(RETRIEVAL, rows), {"pairs": len(rows), **counts}, notes)

    def gold(self, shard: Shard, block: Block) -> Output:
        """The gold passages of one shard of questions, less any that the corpus lacks."""
        self._load(block)
        rows = []
        for question in shard.read("question_id", "question", "gold").to_pylist():
            if numbers := [self._number_of[name] for name in question["gold"] if name in self._number_of]:
                rows += self._rows(question, numbers)
        return Output(table(GOLD, rows))

    def _rows(self, question: Row, numbers: list[int]) -> list[Row]:
        signals = np.zeros((len(numbers), len(SIGNALS)))
        if hits := self._hits.get(question["question_id"]):
            found = Matches(hits, self._structure).signals(np.array(numbers))
            signals = np.column_stack([found[name] for name in SIGNALS])
        passages = self._passages.take(self._numbers.searchsorted(numbers)).to_pylist()
        return [
            question | passage | {"source": _source(passage), "signals": values}
            for passage, values in zip(passages, signals.tolist(), strict=True)
        ]

    def _load(self, block: Block) -> None:
        if self._block == block:
            return
        questions = read_all(block.questions, "question_id", "pool", "gold").to_pydict()
        self._read_hits(block, questions["question_id"])
        self._pools = {name: Matches(hits, self._structure).pool(self._size) for name, hits in self._hits.items()}
        named = {name for pool in questions["pool"] for name in pool[: self._size]}.union(*questions["gold"])
        numbers = np.concatenate([[], *(pool["number"] for pool in self._pools.values())])
        self._passages = large(find_passages(self._corpus, numbers, named))
        self._numbers = self._passages["number"].to_numpy()
        held = zip(self._passages["passage_id"].to_pylist(), self._numbers.tolist(), strict=True)
        self._number_of = {name: number for name, number in held if name in named}
        self._block = block

    def _read_hits(self, block: Block, names: list[str]) -> None:
        self._hits: dict[str, dict[str, Hits]] = {}
        self._checks = {}
        for retriever, prefix in block.searches.items():
            parts = self._hit_table.shards(prefix)
            found, exact = merged_hits(parts, "hits", search_depth(self._size)), merged_hits(parts, "exact", self._size)
            for name, hits, true in zip(names, found, exact, strict=True):
                self._hits.setdefault(name, {})[retriever] = hits
                if len(true):
                    kept = np.isin(true["number"], hits["number"]).sum()
                    self._checks[name] = {"exact_hits": len(true), "exact_hits_found": int(kept)}


def _source(passage: Row) -> str:
    """A bare id tells a language model nothing."""
    reference = reference_of(passage)
    return "" if reference == passage["passage_id"] else reference
