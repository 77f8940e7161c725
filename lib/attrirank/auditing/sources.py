"""Finds the sentences of an answer's passages that bear on a claim."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from attrirank.auditing.result import Quote
from attrirank.citations.removal import without_sources
from attrirank.text.evidence import closeness
from attrirank.text.sentences import sentence_spans
from attrirank.text.terms import terms
from attrirank.types import Passage

# A text with no full stops is cut between words, so that each quotation fits a judge's window and a reader's screen.
_PIECE = re.compile(r"\S.{0,1499}(?=\s|$)|\S{1500}", re.DOTALL)


def quotes_of(passage_id: str, text: str) -> list[Quote]:
    """The sentences of a passage."""
    return [
        Quote(passage_id, piece.start(), piece[0].rstrip())
        for start, end in sentence_spans(text)
        for piece in _PIECE.finditer(text, start, end)
    ]


def titled(passage: Passage) -> Passage:
    """A passage of a pool, with the case and the paragraph that its source names, so that an answer may cite those."""
    title, _, paragraph = passage.source.partition(", § ")
    return replace(passage, title=title, paragraph=paragraph or passage.id.partition("#")[2])


@dataclass(frozen=True)
class Sentence:
    """A sentence of a passage, as the judge reads it."""

    number: int
    """Its place among the sentences of all the passages."""
    position: int
    """Its passage's place in the prompt."""
    quote: Quote
    text: str
    terms: frozenset[str]


class Sources:
    """The sentences of one answer's passages."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._sentences: list[Sentence] = []
        for position, passage in enumerate(passages):
            for quote in quotes_of(passage.id, passage.text):
                text = " ".join(without_sources(quote.text).split())
                if any(map(str.isalnum, text)):
                    self._sentences.append(
                        Sentence(len(self._sentences), position, quote, text, frozenset(terms(text)))
                    )

    def nearest(self, claim: str) -> list[tuple[Sentence, float]]:
        """The sentences that share words with the claim, each with the weight of those words, the nearest first."""
        weights = closeness([sentence.terms for sentence in self._sentences], set(terms(claim)))
        near = [(sentence, weight) for sentence, weight in zip(self._sentences, weights, strict=True) if weight]
        return sorted(near, key=lambda pair: (-pair[1], abs(len(pair[0].text) - len(claim))))

    def before(self, sentence: Sentence) -> list[Sentence]:
        """The sentence before it in its passage, if there is one. That often says who "he" or what "this" is."""
        earlier = self._sentences[max(0, sentence.number - 1) : sentence.number]
        return [other for other in earlier if other.position == sentence.position]

    def heading(self, sentence: Sentence, claimed: frozenset[str]) -> str:
        """Words that name the sentence's case, if the claim's terms do. A judgment seldom says its own name."""
        passage = self.passages[sentence.position]
        title = set(terms(passage.title)) - {"case", "v"}
        return f"In {passage.source or passage.title}: " if title and len(title & claimed) > len(title) / 2 else ""
