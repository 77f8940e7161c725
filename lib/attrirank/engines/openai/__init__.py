"""The engine for servers that have OpenAI's API."""

from typing import TYPE_CHECKING

from attrirank.engines.base import Engine, EngineKind
from attrirank.engines.torch import check_language_model

if TYPE_CHECKING:
    from attrirank.config.settings import ModelSettings
    from attrirank.models.hub import Model


class OpenAi(EngineKind):
    name, library = "openai", "requests"
    best_on = ()
    answers_at_once, scorings_at_once = 32, 4
    splits_models = True  # the engine of a local attributor has the last word

    def find(self, name: str, settings: ModelSettings, revision: str | None = None) -> Model:
        from attrirank.engines.openai.discovery import find_served

        return find_served(name, settings, revision)

    def check(self, model: Model, settings: ModelSettings) -> None:
        check_language_model(self.held(model, scoring=True) or model)

    def notes(self, model: Model) -> list[str]:
        from attrirank.models.served import attributor_notes

        return attributor_notes(model.name, model.revision)

    def held(self, model: Model, *, scoring: bool) -> Model | None:
        from attrirank.models.served import ServedModel

        return model.local if scoring and isinstance(model, ServedModel) and not model.scores else None

    def load(self, model: Model, settings: ModelSettings, window: int) -> Engine:
        from attrirank.engines.openai.chat import ChatEngine
        from attrirank.engines.openai.completions import CompletionsEngine

        if attributor := self.held(model, scoring=True):
            return ChatEngine(model.name, attributor, settings, window)
        return CompletionsEngine(model, settings)
