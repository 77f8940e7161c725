"""The engine that runs transformers' own layers."""

from typing import TYPE_CHECKING

from attrirank.engines.base import Engine, EngineKind
from attrirank.errors import InputError

if TYPE_CHECKING:
    from attrirank.config.settings import ModelSettings
    from attrirank.models.hub import Model

ARCHITECTURES = ("llama", "mistral", "ministral", "mixtral", "qwen2", "qwen3", "qwen3_moe")
"""Those whose prompts share their prefixes. Tokens meet only in attention, and attention is told its sliding window."""
_WRITERS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


class Torch(EngineKind):
    name = library = "torch"
    best_on = ("cpu", "cuda")
    answers_at_once, scorings_at_once = 16, 1

    def check(self, model: Model, settings: ModelSettings) -> None:
        check_language_model(model)
        if settings.needs_masks and (obstacle := _obstacle(model)):
            raise InputError(f"The method {settings.method} cannot hide tokens from {model.name}: {obstacle}. Use loo.")

    def notes(self, model: Model) -> list[str]:
        if not (obstacle := _obstacle(model)):
            return []
        return [f"{model.name} runs by plain forward passes, which is as exact but slower, because {obstacle}."]

    def load(self, model: Model, settings: ModelSettings, window: int) -> Engine:
        from attrirank.engines.torch.checkpoint import load_causal_model
        from attrirank.engines.torch.engine import TorchEngine
        from attrirank.engines.torch.plain import PlainEngine
        from attrirank.models.hardware import device

        engine = PlainEngine if _obstacle(model) else TorchEngine
        # A plain pass cannot keep just the answer's tokens in float32, as scores on a CPU need.
        dtype = "float32" if engine is PlainEngine and device() == "cpu" else settings.dtype
        return engine(load_causal_model(model.folder(), dtype).to(device()))


def check_language_model(model: Model) -> None:
    """Refuse an encoder or a classifier, to which transformers would add a random head."""
    config = model.config()
    classes = config.get("architectures") or []
    if config.get("is_encoder_decoder") or (classes and not any(name.endswith(_WRITERS) for name in classes)):
        kind = ", ".join(classes) or config.get("model_type")
        raise InputError(f"{model.name} is not a language model that continues a prompt: its architecture is {kind}")


def _obstacle(model: Model) -> str:
    """Why its prompts cannot share their prefixes, if they cannot."""
    config = model.config()
    if config.get("model_type") == "mistral3":  # `load_causal_model` extracts its language model
        config = {"model_type": "mistral"} | config.get("text_config", {})
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if config.get("model_type") not in ARCHITECTURES:
        return f"its architecture is {config.get('model_type')}"
    if "longrope" in (rope.get("rope_type"), rope.get("type")):
        return "with longrope a token's position encoding depends on the length of the whole prompt"
    return ""
