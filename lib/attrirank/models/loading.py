"""Loads a transformers network without downloading native code."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformers import PreTrainedModel

NO_HUB_ATTENTION = {"attn_implementation": None}
"""Overrides the attention implementation in config.json, which transformers downloads despite USE_HUB_KERNELS=0."""


def load_network(auto_class: Any, directory: str, dtype: str) -> PreTrainedModel:
    """Load the checkpoint in `directory` with `auto_class`, in `dtype`, with transformers' default attention."""
    return auto_class.from_pretrained(directory, dtype=dtype, **NO_HUB_ATTENTION)
