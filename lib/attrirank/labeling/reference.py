"""Labels a passage by what it, alone in the prompt, adds to the likelihood of the reference answer."""

from typing import TYPE_CHECKING

from attrirank.citations.removal import without_sources
from attrirank.labeling.base import References
from attrirank.labeling.own import OwnAnswers
from attrirank.types import Tokens

if TYPE_CHECKING:
    from attrirank.config.settings import Config
    from attrirank.language_model import LanguageModel


class ReferenceAnswers(OwnAnswers):
    name = "reference"
    description = (
        "what a passage alone adds to the likelihood of the reference answer, "
        "or where references were too few of the language model's own"
    )

    def is_trusted(self, references: References) -> bool:
        return references.are_enough

    def needs_answers(self, references: References) -> bool:
        return not references.are_enough and references.count < references.questions

    def target(self, model: LanguageModel, reference: str, own: str, config: Config) -> tuple[str, Tokens]:
        if text := without_sources(reference):
            return "reference", model.prompts.answer(text)[: config.reference_tokens]
        return super().target(model, reference, own, config)
