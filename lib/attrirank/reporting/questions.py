"""Reads what the explorer shows of each of a run's questions: every arm's first passages, and its answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrirank.config.settings import Config
from attrirank.evaluation.metrics import ANSWER_LABELS
from attrirank.evaluation.summary import Summary
from attrirank.ranking.rankers import SIMILARITY, arm_named
from attrirank.ranking.rankers.base import Arm
from attrirank.reporting.explorer import Entry
from attrirank.runs.directory import RunFolder
from attrirank.schemas import SHARED_BY_ARMS, Row
from attrirank.storage.shards import Shard, by_question, number_of
from attrirank.types import Passage

ByQuestion = Mapping[str, list[Row]]

_ANSWER_COLUMNS = ("answer", "passages", "cited_by", "tokens", "shown")


class QuestionReader:
    """Makes the entries of one shard of questions at a time. Their passages do not yet have their sources."""

    def __init__(self, run: RunFolder, config: Config, summary: Summary, arms: Sequence[Arm]) -> None:
        self._run, self._config, self._summary, self._arms = run, config, summary, arms
        self._tables: dict[str, dict[int, list[Shard]]] = {}

    def entries(self, questions: Shard, priorities: Mapping[str, float]) -> Iterator[Entry]:
        """One for each question of the shard."""
        number, asked = number_of(questions), questions.read().to_pylist()
        gold_ids = pa.array({name for row in asked for name in row["gold"]}, pa.string())
        pools, gold = (self._rows(table, number, "passage_id", "text") for table in ("retrieval", "gold"))
        analyses = self._rows("analyses", number, "model", "sentences")
        rankings, answers = {}, {}
        for model in self._config.models:
            for arm in self._arms:
                rankings[model, arm.name] = self._ranking(number, model, arm, gold_ids)
                answers[model, arm.name] = self._answers(number, model, arm)
        for row in asked:
            name = row["question_id"]
            question = _Question(row, pools[name], gold[name], self._config)
            reliance = {analysis["model"]: analysis["sentences"] for analysis in analyses[name]}
            for (model, arm_name), ranking in rankings.items():
                sentences = reliance.get(model) if arm_name == SIMILARITY.name else None
                question.add(model, ranking[name], next(iter(answers[model, arm_name][name]), None), sentences)
            yield Entry(name, question.details, question.passages, priorities[name])

    def _ranking(self, number: int, model: str, arm: Arm, gold_ids: pa.Array) -> ByQuestion:
        """Only the first passages, and those that may be gold."""
        name, owner = arm.source(self._config, model)
        source, rows = arm_named(name), defaultdict(list)
        if shard := self._shard(source.rankings, number, owner if source.per_model else None, name):
            ranked = shard.read("question_id", "passage_id", "rank")
            wanted = pc.or_(pc.less_equal(ranked["rank"], self._config.top_k), pc.is_in(ranked["passage_id"], gold_ids))
            for row in ranked.filter(wanted).to_pylist():
                rows[row["question_id"]].append(row)
        return rows

    def _answers(self, number: int, model: str, arm: Arm) -> ByQuestion:
        """Only if the results are of them. The table may still hold those of earlier settings."""
        is_judged = not ANSWER_LABELS.keys().isdisjoint(self._summary["means"].get(model, {}).get(arm.name, ()))
        shard = self._shard(arm.answers, number, model, arm.name) if arm.answers and is_judged else None
        return by_question(shard, *_ANSWER_COLUMNS) if shard else defaultdict(list)

    def _rows(self, table: str, number: int, *columns: str) -> ByQuestion:
        shard = self._shard(table, number, None, "")
        return by_question(shard, *columns) if shard else defaultdict(list)

    def _shard(self, table: str, number: int, model: str | None, arm: str) -> Shard | None:
        if table not in self._tables:
            self._tables[table] = defaultdict(list)
            for shard in self._run.shards(table):
                self._tables[table][number_of(shard)].append(shard)
        wanted = ({"model": model} if model else {}) | ({"arm": arm} if table in SHARED_BY_ARMS else {})
        for shard in self._tables[table][number]:
            if not wanted or self._owner(shard, *wanted) == [wanted]:
                return shard
        return None

    @staticmethod
    @lru_cache(256)
    def _owner(shard: Shard, *columns: str) -> list[Row]:
        """All rows of a shard are of one model and arm, so its first says which."""
        return list(shard.read(*columns).slice(0, 1).to_pylist())


class _Question:
    """Gathers one entry. `details` lists each model's orders in the order in which they are added."""

    def __init__(self, row: Row, pool: list[Row], gold: list[Row], config: Config) -> None:
        self._config = config
        self._texts = {found["passage_id"]: found["text"] for found in [*gold, *pool]}
        self._retrieved = {found["passage_id"]: rank for rank, found in enumerate(pool, 1)}
        self._gold: list[str] = row["gold"]
        self._places: dict[str, int] = {}
        self.passages: list[Passage] = []
        self.details: dict[str, Any] = {"text": row["question"], "reference": row["answer"] or ""}
        self.details |= {"retrieved": [], "orders": defaultdict(list), "answers": []}
        self.details["gold"] = list(map(self._place, self._gold))
        self._answers: dict[tuple[str, ...], int] = {}

    def add(self, model: str, ranking: list[Row], answer: Row | None, sentences: list[Row] | None) -> None:
        """One arm's order, with the rank of each gold passage. Arms that had the same prompt share its answer."""
        ranks = {row["passage_id"]: row["rank"] for row in ranking}
        first = answer["passages"] if answer else [name for name in ranks if ranks[name] <= self._config.top_k]
        order: dict[str, Any] = {"first": list(map(self._place, first)), "gold": list(map(ranks.get, self._gold))}
        if answer:
            key = (model, answer["answer"], *first)
            if key not in self._answers:
                self._answers[key] = len(self._answers)
                self.details["answers"].append(self._answer(answer, order["first"], sentences))
            order["answer"] = self._answers[key]
        self.details["orders"][model].append(order)

    def _answer(self, row: Row, places: list[int], sentences: list[Row] | None) -> dict[str, Any]:
        shown = zip(places, row["shown"], strict=True)
        return {
            "text": row["answer"],
            "passages": places,
            "added": row["cited_by"] == "likelihood",
            "cut": len(row["tokens"]) == self._config.answer_tokens,
            "unseen": [place for place, text in shown if len(text.strip()) < len(self.passages[place].text.strip())],
            "reliance": [[round(score, 3) for score in sentence["scores"]] for sentence in sentences or []],
        }

    def _place(self, passage_id: str) -> int:
        """A gold passage that the corpus lacks has no text, and one that retrieval missed has no rank."""
        if passage_id not in self._places:
            self._places[passage_id] = len(self.passages)
            self.passages.append(Passage(passage_id, self._texts.get(passage_id, "")))
            self.details["retrieved"].append(self._retrieved.get(passage_id))
        return self._places[passage_id]
