"""Encodes the passages once, and hides one at a time from the question and the answer, closing the gap."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrirank.attribution.estimators.loo import LeaveOneOut
from attrirank.engines.base import Engine, LogProbs
from attrirank.engines.prefix_tree import Branch, masked
from attrirank.types import Tokens

if TYPE_CHECKING:
    from attrirank.generation.prompt import Prompt


class Masked(LeaveOneOut):
    name = "masked"
    version = 2

    def score(self, engine: Engine, answers: Sequence[tuple[Prompt, Tokens]], seed: int = 0) -> list[LogProbs]:
        return [engine.score_masked(*_masking(prompt, answer)) for prompt, answer in answers]

    def branches(self, prompt: Prompt, answer: Tokens, seed: int = 0) -> list[Branch]:
        return masked(*_masking(prompt, answer))


def _masking(prompt: Prompt, answer: Tokens) -> tuple[Tokens, Tokens, Tokens, list[range]]:
    return prompt.tokens()[: -len(prompt.tail)], prompt.tail, answer, [range(0), *prompt.spans()]
