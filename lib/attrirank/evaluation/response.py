"""An answer as the metrics see it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from attrirank.citations.cases import read_case_citations
from attrirank.citations.markers import Citations, read_citations
from attrirank.citations.removal import without_footnotes, without_markers, without_sources
from attrirank.schemas import Row, read_gold
from attrirank.text.sentences import sentences
from attrirank.types import GoldPassages, Passage


@dataclass(frozen=True)
class Statement:
    """Text without its citation markers, and what they cited."""

    text: str
    cited: tuple[Passage, ...]
    invalid: int = 0
    """How many distinct citations name no passage."""

    @classmethod
    def of(cls, text: str, citations: Citations, passages: Sequence[Passage]) -> Self:
        """`passages` are those of the prompt, in order."""
        cited = dict.fromkeys(passages[position] for position in citations.positions)
        return cls(without_markers(text), tuple(cited), citations.invalid)

    @property
    def citations(self) -> int:
        """How many distinct citations it has, right or wrong."""
        return len(self.cited) + self.invalid


@dataclass(frozen=True)
class Reference:
    """What an expert answered and cited. Any of it may be empty."""

    answer: str
    gold: GoldPassages
    cases: tuple[str, ...]
    """The gold passages of each document, joined."""

    @classmethod
    def of(cls, question: Row, gold_passages: Iterable[Row]) -> Self:
        """From a row of questions, and the rows of those of its gold passages that the corpus has."""
        cases = defaultdict(list)
        for passage in gold_passages:
            cases[passage["doc_id"]].append(passage["text"])
        answer = without_markers(question["answer"] or "")
        return cls(answer, read_gold(question), tuple(map(" ".join, cases.values())))


@dataclass(frozen=True)
class Response:
    """An answer, whole and by sentence, with its reference."""

    whole: Statement
    sentences: tuple[Statement, ...]
    reference: Reference

    @classmethod
    def read(cls, answer: str, passages: Sequence[Passage], reference: Reference) -> Self:
        """An answer that cites by number is read so, and any other by the names of cases.

        Citations that stand alone belong to the sentence before them.
        """
        answer = without_footnotes(answer)
        numbered = read_citations(answer, len(passages))

        def statement(text: str) -> Statement:
            if numbered.positions or numbered.invalid:
                return Statement.of(text, read_citations(text, len(passages)), passages)
            return Statement.of(text, read_case_citations(text, passages), passages)

        parts: list[str] = []
        for sentence in sentences(answer):
            if not parts or any(map(str.isalnum, without_sources(sentence))):
                parts.append(sentence)
            else:
                parts[-1] += " " + sentence
        return cls(statement(answer), tuple(map(statement, parts)), reference)
