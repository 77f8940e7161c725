"""Labels a passage by what it, alone in the prompt, adds to the likelihood of the model's own answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from attrirank.citations.markers import strip_citations
from attrirank.labeling.base import LabelSource, label_rows
from attrirank.types import Question, Tokens

if TYPE_CHECKING:
    from attrirank.config.settings import Config
    from attrirank.language_model import LanguageModel


class OwnAnswers(LabelSource):
    name = "own"
    description = "what a passage alone adds to the likelihood of the language model's own answer"

    def label(
        self, model: LanguageModel, pools: Sequence[Question], answers: Mapping[str, str], config: Config
    ) -> list[dict[str, Any]]:
        asked, targets = [], []
        for pool in pools:
            target, tokens = self.target(model, pool.answer or "", answers.get(pool.id, ""), config)
            if tokens:
                asked.append((replace(pool, passages=pool.passages[: config.labelled]), tokens))
                targets.append(target)
        rows = []
        for (pool, _), (shown, scores), target in zip(asked, model.attribute_alone(asked), targets, strict=True):
            rows += label_rows(pool, shown, scores, target)
        return rows

    def target(self, model: LanguageModel, reference: str, own: str, config: Config) -> tuple[str, Tokens]:
        """Which answer is attributed, and its tokens."""
        text = strip_citations(own).strip()
        return "own", model.prompts.answer(text) if text else []
