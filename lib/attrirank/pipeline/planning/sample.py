"""A seeded sample of a run's inputs."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from attrirank.citations.references import reference_of
from attrirank.config.settings import Config
from attrirank.evaluation.response import Reference
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import has_reference, read_questions
from attrirank.labeling.base import References
from attrirank.retrieval.paragraphs import document_of
from attrirank.retrieval.structure import Structure
from attrirank.schemas import Row
from attrirank.types import Passage, Question

_PASSAGES, _QUESTIONS = 384, 24


@dataclass(frozen=True)
class Sample:
    """Some of the passages and questions, and how many there are in all."""

    passages: list[Row]
    questions: list[Row]
    named: dict[str, Row]
    """The gold passages and given pools of those questions."""
    passage_count: int
    references: References

    @classmethod
    def of(cls, config: Config) -> Self:
        """Reads all of the inputs, so bad input is found."""
        corpus, draw = CorpusReader.of(config), random.Random(config.seed)
        passages, passage_count = _reservoir(corpus.passages(), _PASSAGES, draw)
        has_references, has_gold = [], []

        def noted() -> Iterator[Row]:
            for row in read_questions(config, corpus.ids) if config.questions else ():
                has_references.append(has_reference(row["answer"]))
                has_gold.append(bool(row["gold"]))
                yield row

        questions, question_count = _reservoir(noted(), _QUESTIONS, draw)
        wanted = {name for row in questions for name in row["gold"] + row["pool"]}
        named = {row["passage_id"]: row for row in corpus.passages() if row["passage_id"] in wanted} if wanted else {}
        return cls(
            passages, questions, named, passage_count, References(sum(has_references), question_count, sum(has_gold))
        )

    def structure(self) -> Structure:
        """The documents of the sampled passages."""
        return Structure.unlinked(np.unique(list(map(document_of, self.passages)), return_inverse=True)[1])

    def pools(self, hits: Iterable[list[int]], size: int) -> Iterator[Question]:
        """Each question with its own pool, or else with its `hits` among the sampled passages, and its reference.

        The whole corpus has more BM25 matches than the sample, so other sampled passages fill a pool up to `size`.
        """
        for question, found in zip(self.questions, hits, strict=True):
            numbers = dict.fromkeys([*found, *range(len(self.passages))])
            rows = [self.named[name] for name in question["pool"]] or [self.passages[number] for number in numbers]
            passages = tuple(Passage(row["passage_id"], row["text"], source=reference_of(row)) for row in rows[:size])
            yield Question(question["question_id"], question["question"], passages, question["answer"])

    def expert_references(self) -> Iterator[Reference]:
        """Each question's reference."""
        for question in self.questions:
            yield Reference.of(question, [self.named[name] for name in question["gold"] if name in self.named])


def _reservoir(rows: Iterator[Row], size: int, draw: random.Random) -> tuple[list[Row], int]:
    kept: list[Row] = []
    count = 0
    for count, row in enumerate(rows, 1):
        if count <= size:
            kept.append(row)
        elif (place := draw.randrange(count)) < size:
            kept[place] = row
    return kept, count
