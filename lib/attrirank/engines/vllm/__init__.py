"""The engine for GPUs."""

from typing import TYPE_CHECKING

from attrirank.engines.base import Engine, EngineKind

if TYPE_CHECKING:
    from attrirank.config.settings import ModelSettings
    from attrirank.models.hub import Model


class Vllm(EngineKind):
    name = library = "vllm"
    best_on = ("cuda",)
    answers_at_once, scorings_at_once = 256, 32
    splits_models = True

    def load(self, model: Model, settings: ModelSettings, window: int) -> Engine:
        from attrirank.engines.vllm.engine import VllmEngine

        return VllmEngine.load(model, settings.dtype, window, settings.gpus)
