"""Sizes the KV cache of a vLLM engine that shares its GPU, where vLLM would count other processes' memory too."""

from typing import TYPE_CHECKING

from attrirank.errors import InputError
from attrirank.models.hub import Model

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

GPU_MEMORY_UTILIZATION = 0.9
_KV_CACHE_FRACTION = 0.75  # of the memory left by the weights. Activations, logits and CUDA graphs need the rest
_MIN_KV_CACHE_BYTES = 2**29
_KV_LAYER_TYPES = ("full_attention", "sliding_attention", "chunked_attention", "attention", "hybrid")


def compute_kv_cache_bytes(model: Model, dtype: str, window: int, share_bytes: float) -> int:
    """Return the KV cache size for `model` in `dtype`, within `share_bytes` of GPU memory.

    Raises:
        InputError: The cache cannot hold one sequence of `window` tokens.
    """
    from transformers import AutoConfig

    config = AutoConfig.for_model(**model.config())
    text_config, element_bytes = config.get_text_config(), 4 if dtype == "float32" else 2
    stored_dtype = config.dtype or text_config.dtype
    weight_bytes = model.weight_bytes() * element_bytes / (stored_dtype.itemsize if stored_dtype else 2)
    cache_bytes = int(_KV_CACHE_FRACTION * (GPU_MEMORY_UTILIZATION * share_bytes - weight_bytes))
    required_bytes = max(_MIN_KV_CACHE_BYTES, window * _count_kv_elements_per_token(text_config) * element_bytes)
    if cache_bytes < required_bytes:
        required_share_bytes = (weight_bytes + required_bytes / _KV_CACHE_FRACTION) / GPU_MEMORY_UTILIZATION
        raise InputError(
            f"{model.name} does not fit its share of a GPU, which is {share_bytes / 1e9:.1f} GB. Its weights and a KV "
            f"cache for window={window} tokens need {required_share_bytes / 1e9:.1f} GB. Raise gpus, or lower window."
        )
    return cache_bytes


def _count_kv_elements_per_token(config: PreTrainedConfig) -> int:
    """Count one token's key and value elements in all layers. A recurrent layer stores none per token."""
    layer_types = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
    element_count = 0
    for layer_type, layer in zip(layer_types, config.per_layer_config, strict=True):
        if layer_type in _KV_LAYER_TYPES and hasattr(layer, "num_attention_heads"):
            head_count = getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads
            head_dim = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
            element_count += 2 * head_count * head_dim
    return element_count
