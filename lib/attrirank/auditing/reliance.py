"""Measures how much each sentence of an answer relies on each passage, and on the sentences of those that matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from attrirank.auditing.result import Quote, Reliance
from attrirank.auditing.sources import quotes_of
from attrirank.citations.markers import strip_citations
from attrirank.errors import RunError
from attrirank.generation.answer import Answer
from attrirank.models.tokenizer import PieceTokenizer
from attrirank.text.sentences import sentences
from attrirank.text.terms import terms
from attrirank.types import Tokens, best_first

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel

_MATTERS = 0.05  # nats a token, several times the noise of bfloat16
_PASSAGES_A_SENTENCE = 2

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Attributed:
    """An answer that has been attributed to its passages."""

    answer: Answer
    passage_ids: Sequence[str]
    token_scores: Scores
    """Passages by answer tokens."""
    sentences: Sequence[str]
    """The answer's sentences as the audit reads them."""


def measure_reliance(model: LanguageModel, answers: Sequence[Attributed]) -> list[list[Reliance]]:
    """The reliance of each sentence of each answer. A sentence of a passage is scored by really removing it."""
    plans = [_Removals(attributed, model.prompts.tokenizer) for attributed in answers]
    needed = [plan for plan in plans if plan.quotes]
    scored = model.engine.score_many([(plan.prompts, plan.attributed.answer.tokens) for plan in needed])
    drops = {plan: (logprobs[0] - logprobs[1:]).astype(float) for plan, logprobs in zip(needed, scored, strict=True)}
    if not all(np.isfinite(found).all() for found in drops.values()):
        raise RunError("The model gave log-probabilities that are not finite. Try dtype float32.")
    return [plan.reliance(drops.get(plan, ())) for plan in plans]


class _Removals:
    """`prompts` has the whole prompt, and then the prompt without each of `quotes`."""

    def __init__(self, attributed: Attributed, tokenizer: PieceTokenizer) -> None:
        self.attributed, prompt = attributed, attributed.answer.prompt
        self._tokens = _tokens_of(attributed.sentences, attributed.answer)
        self._scores = [attributed.token_scores[:, tokens].mean(axis=1).tolist() for tokens in self._tokens]
        self._matter = [{attributed.passage_ids[place] for place in _that_matter(row)} for row in self._scores]
        self.quotes: list[Quote] = []
        self.prompts = [prompt.tokens()]
        wanted = set().union(*self._matter)
        for position, (passage_id, text) in enumerate(zip(attributed.passage_ids, prompt.shown, strict=True)):
            for quote in quotes_of(passage_id, text) if passage_id in wanted else ():
                pieces = list(prompt.passages)
                pieces[position] = _without(pieces[position], text, quote, tokenizer)
                self.quotes.append(quote)
                self.prompts.append(replace(prompt, passages=pieces).tokens())

    def reliance(self, drops: Sequence[Scores] | Scores) -> list[Reliance]:
        """`drops` has the fall of each answer token's log-probability (a column) without each quote (a row)."""
        found = []
        for tokens, scores, matter in zip(self._tokens, self._scores, self._matter, strict=True):
            rows = zip(self.quotes, drops, strict=True)
            quotes = tuple((quote, float(row[tokens].mean())) for quote, row in rows if quote.passage_id in matter)
            found.append(Reliance(dict(zip(self.attributed.passage_ids, scores, strict=True)), quotes))
        return found


def _that_matter(scores: list[float]) -> list[int]:
    return [place for place, score in best_first(scores)[:_PASSAGES_A_SENTENCE] if score >= _MATTERS]


def _without(piece: Tokens, text: str, quote: Quote, tokenizer: PieceTokenizer) -> Tokens:
    """A passage's piece of the prompt, with its label and without one sentence of its `text`."""

    def after_label(shown: str) -> Tokens:
        return tokenizer.text(f" {shown}".rstrip() + "\n")

    rest = text[: quote.start] + text[quote.start + len(quote.text) :].lstrip()
    return piece[: len(piece) - len(after_label(text))] + after_label(rest)


def _tokens_of(audited: Sequence[str], answer: Answer) -> list[slice]:
    """The tokens that spell each audited sentence. The two texts differ where citations were added to the answer."""
    spans = answer.sentences()
    written = [tuple(terms(strip_citations(answer.written[characters]))) for characters, _ in spans]
    first_parts = [tuple(terms(strip_citations(sentences(sentence)[0]))) for sentence in audited]
    found = []
    for kind, first, last, start, end in SequenceMatcher(None, first_parts, written, autojunk=False).get_opcodes():
        if kind == "equal":
            found += [tokens for _, tokens in spans[start:end]]
        else:
            nearby = spans[start:end] or spans
            found += [slice(nearby[0][1].start, nearby[-1][1].stop)] * (last - first)
    return found
