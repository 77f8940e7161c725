"""Tiny random multimodal checkpoints, saved under the same class names and weight names as the published ones."""

import copy

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

# vLLM's attention kernels need a head_dim of at least 64, and its gated delta rule needs 128.
_TEXT_CONFIG = {
    "vocab_size": 256,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "max_position_embeddings": 1024,
    "initializer_range": 0.08,
}
_VISION_CONFIG = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1}
_SLIDING_WINDOW = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 48}
_GEMMA4_TEXT = {"global_head_dim": 128, "hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 256}
_QWEN_TEXT = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 1,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [6, 5, 5],
        "mrope_interleaved": True,
    },
}
CONFIGS = {
    "gemma3": {"text_config": _TEXT_CONFIG | _SLIDING_WINDOW, "vision_config": _VISION_CONFIG},
    "gemma4": {
        "text_config": _TEXT_CONFIG | _SLIDING_WINDOW | _GEMMA4_TEXT,
        "vision_config": _VISION_CONFIG | {"num_key_value_heads": 1},
    },
    "mistral3": {
        "text_config": _TEXT_CONFIG | {"model_type": "mistral", "sliding_window": None},
        "vision_config": _VISION_CONFIG,
        "tie_word_embeddings": False,
    },
    "qwen3_5": {
        "text_config": _TEXT_CONFIG | _QWEN_TEXT,
        "vision_config": {"depth": 1, "hidden_size": 64, "intermediate_size": 64, "num_heads": 1},
    },
}


def save_checkpoint(directory, model_type):
    """Save a random checkpoint of `model_type` in `directory`, and return the network."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **copy.deepcopy(CONFIGS[model_type]))
    network = AutoModelForImageTextToText.from_config(config).eval()
    network.save_pretrained(directory)
    return network
