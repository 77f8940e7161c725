"""Gives citations to the answers of models that are too small to cite."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from attrirank.citations.markers import read_citations, strip_citations
from attrirank.engines.base import Engine, LogProbs
from attrirank.generation.answer import Answer
from attrirank.text.terms import terms

SUPPORT = 0.25
"""The nats a token by which a passage must make a sentence likelier than the others typically do."""
_SHARED_TERMS = 1 / 4  # of the sentence's. Any passage about time limits makes any sentence about time limits likelier


@dataclass(frozen=True)
class CitedAnswer:
    """An answer as a reader sees it."""

    text: str
    cited_by: Literal["model", "likelihood", "none"]
    added: Sequence[int | None] = ()
    """If citations were added, the position of the passage that each sentence was given."""


def as_written(answer: Answer) -> CitedAnswer:
    """The answer with whatever citations the model wrote."""
    cites = read_citations(answer.written, len(answer.prompt.passages)).positions
    return CitedAnswer(answer.written.strip(), "model" if cites else "none")


def with_citations(answers: Sequence[Answer], engine: Engine) -> list[CitedAnswer]:
    """Each answer as written if it has a valid citation; otherwise with one added to each sentence that has support.

    A sentence cites the passage that, alone in the prompt, makes it most likely. Alone, every passage stands in the
    same place, so its rank gives it no advantage.
    """
    cited = list(map(as_written, answers))
    places = [place for place, answer in enumerate(answers) if cited[place].cited_by == "none" and not answer.is_empty]
    scorings = [(answers[place].prompt.none_and_each(), answers[place].tokens) for place in places]
    for place, logprobs in zip(places, engine.score_many(scorings), strict=True):
        added = [_supporting(answers[place], sentence, logprobs) for sentence in answers[place].sentences()]
        if any(position is not None for position in added):
            cited[place] = CitedAnswer(_joined(answers[place], added), "likelihood", added)
    return cited


def cited_sentence(sentence: str, *positions: int | None) -> str:
    """A sentence that cites those passages, in place of any that it did."""
    sentence = strip_citations(sentence)
    claim = sentence.rstrip(".!?。！？")
    names = ", ".join(f"Doc {position + 1}" for position in positions if position is not None)
    return f"{claim} [{names}]{sentence[len(claim) :]}" if names else sentence


def _supporting(answer: Answer, sentence: tuple[slice, slice], logprobs: LogProbs) -> int | None:
    characters, tokens = sentence
    means = logprobs[:, tokens].mean(axis=1)  # the first is with no passage
    best = int(means[1:].argmax())
    claimed = set(terms(strip_citations(answer.written[characters])))
    shares_words = claimed and len(claimed.intersection(terms(answer.prompt.shown[best]))) >= _SHARED_TERMS * len(
        claimed
    )
    return best if shares_words and means[1 + best] - np.median(np.delete(means, 1 + best)) >= SUPPORT else None


def _joined(answer: Answer, added: Sequence[int | None]) -> str:
    parts, done = [], 0
    for (characters, _), position in zip(answer.sentences(), added, strict=True):
        parts += [answer.written[done : characters.start], cited_sentence(answer.written[characters], position)]
        done = characters.stop
    return "".join(parts).strip()
