"""The attribution of one answer to its passages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from attrirank.attribution.estimators.base import Subset
from attrirank.attribution.shading import SHADE_MEANS, block, by_reliance, small
from attrirank.attribution.solver import fit
from attrirank.engines.base import LogProbs
from attrirank.generation.answer import Answer
from attrirank.types import best_first


@dataclass(frozen=True)
class Attribution:
    """How much an answer relies on each passage, in nats an answer token. Passages are in prompt order."""

    answer: Answer
    subsets: list[Subset]
    """The positions that were removed from each prompt."""
    logprobs: LogProbs
    """Subsets by answer tokens."""

    @cached_property
    def token_scores(self) -> NDArray[np.float64]:
        """Passages by answer tokens."""
        return fit(self.subsets, self.logprobs, len(self.answer.prompt.passages))

    @property
    def scores(self) -> list[float]:
        """One score a passage, for the whole answer."""
        return [float(score) for score in self.token_scores.mean(axis=1)]

    @property
    def sentence_scores(self) -> list[tuple[str, list[float]]]:
        """Each sentence of the answer, with one score a passage. This runs no model."""
        return [
            (self.answer.written[characters], self.token_scores[:, tokens].mean(axis=1).tolist())
            for characters, tokens in self.answer.sentences()
        ]

    def __repr__(self) -> str:
        most = ", ".join(f"Doc {place + 1} {score:+z.3f}" for place, score in best_first(self.scores)[:3])
        return f"<Attribution to {len(self.scores)} passages, most to: {most}>"

    def _repr_html_(self) -> str:
        """Each sentence is shaded by the passage that it relies on most, and each passage by its score."""
        answer = []
        for sentence, scores in self.sentence_scores:
            [(place, score), *_] = best_first(scores)
            answer.append(f"{by_reliance(sentence, score)} {small(f'Doc {place + 1}: {score:+z.2f}')}")
        passages = (
            f"{small(f'Doc {place + 1}: {score:+z.3f}')} {by_reliance(text, score)}"
            for place, (text, score) in enumerate(zip(self.answer.prompt.shown, self.scores, strict=True))
        )
        return block([" ".join(answer), *passages, small(SHADE_MEANS)])
