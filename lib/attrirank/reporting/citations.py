"""Takes an answer apart, so that a reader can follow each of its citations to a sentence of the source."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from attrirank.citations.cases import read_case_citations
from attrirank.citations.markers import read_citations
from attrirank.citations.removal import without_sources
from attrirank.text.sentences import sentence_spans
from attrirank.text.terms import terms
from attrirank.types import Passage

Span = tuple[int, int]


def cited_sentences(answer: str, passages: Sequence[Passage]) -> list[dict[str, Any]]:
    """Each sentence's `span`, what it `cites` and how many of its citations are `invalid`.

    A citation is a position in the prompt, with the span of that passage's closest sentence if it has one.
    """
    numbered, found = read_citations(answer, len(passages)), []
    for start, end in sentence_spans(answer):
        sentence = answer[start:end]
        if numbered.positions or numbered.invalid:
            citations = read_citations(sentence, len(passages))
        else:
            citations = read_case_citations(sentence, passages)
        cites = [(position, _closest(sentence, passages[position].text)) for position in citations.positions]
        found.append({"span": (start, end), "cites": cites, "invalid": citations.invalid})
    return found


def _closest(sentence: str, passage: str) -> Span | None:
    """The passage's sentence that shares most words with it."""
    claimed = set(terms(without_sources(sentence)))
    shared = {span: len(claimed & words) for span, words in _sentence_terms(passage).items()}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else None


@lru_cache(4096)
def _sentence_terms(text: str) -> dict[Span, frozenset[str]]:
    return {(start, end): frozenset(terms(text[start:end])) for start, end in sentence_spans(text)}
