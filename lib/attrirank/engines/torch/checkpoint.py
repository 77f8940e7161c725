"""Loads the language model of a text-only or multimodal checkpoint."""

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedModel,
)

from attrirank.models.loading import load_network


def load_causal_model(directory: str, dtype: str) -> PreTrainedModel:
    """Load the checkpoint in `directory` as a network that maps token ids to logits in `dtype`."""
    config = AutoConfig.from_pretrained(directory)
    if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING:
        return load_network(AutoModelForCausalLM, directory, dtype)
    network = load_network(AutoModelForImageTextToText, directory, dtype)
    return _extract_language_model(network) if config.model_type == "mistral3" else network


def _extract_language_model(network: PreTrainedModel) -> PreTrainedModel:
    """Return the decoder and output layer of `network` as a causal model, which `TorchEngine` can run."""
    decoder = network.get_decoder()
    with torch.device("meta"):
        language_model = AutoModelForCausalLM.from_config(decoder.config)
    language_model.model = decoder
    language_model.lm_head = network.lm_head
    return language_model
