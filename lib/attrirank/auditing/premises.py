"""Chooses what a claim is held against: a few premises of one to three sentences, which a small judge can read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from attrirank.auditing.result import Quote
from attrirank.auditing.sources import Sentence, Sources

_FAR = 0.5
"""A sentence is far from a claim if the words that they share weigh less than this share of the nearest sentence's."""


@dataclass(frozen=True)
class Premise:
    """Sentences that may decide a claim together. The first is the nearest to it."""

    sentences: tuple[Sentence, ...]
    weight: float
    """Of the words that the first sentence shares with the claim."""
    may_contradict: bool = False
    """Only a nearest sentence may. A small judge takes many a sentence on another matter for a contradiction."""

    @property
    def text(self) -> str:
        """The sentences in the order of their passages."""
        return " ".join(sentence.text for sentence in sorted(self.sentences, key=lambda sentence: sentence.number))

    @property
    def quotes(self) -> tuple[Quote, ...]:
        """Those of the first sentence's passage, and then any others, in the order of the text."""
        position = self.sentences[0].position
        return tuple(s.quote for s in sorted(self.sentences, key=lambda s: (s.position != position, s.number)))


def premises(claim: str, cited: Collection[int], sources: Sources) -> list[Premise]:
    """In the order to try them: from the cited passages and then from the others, unless the cited ones are far."""
    near = sources.nearest(claim)
    own = _from([pair for pair in near if pair[0].position in cited], sources, combine=True)
    others = _from([pair for pair in near if pair[0].position not in cited], sources, combine=not cited)
    return sorted([*own, *others], key=lambda premise: premise.weight < _FAR * near[0][1])


def _from(near: Sequence[tuple[Sentence, float]], sources: Sources, *, combine: bool) -> list[Premise]:
    """The nearest two sentences, each alone; the nearest with the one before it; the nearest two and three together."""
    if not near:
        return []
    weights = dict(near[:3])
    closest = tuple(weights)
    groups = [closest[:1], closest[1:2], (closest[0], *sources.before(closest[0]))]
    if combine:
        groups += [closest[:2], closest]
    return [Premise(group, weights[group[0]], group == closest[:1]) for group in dict.fromkeys(groups) if group]
