"""Recognises a plain BERT, such as MiniLM, E5 or BGE, in the files that sentence-transformers would read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import ml_dtypes  # noqa: F401  # with it, NumPy reads weights that were saved in bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from attrirank.errors import InputError
from attrirank.models.backends.bert_compatibility import is_standard_bert, matches_allowlist
from attrirank.models.saved_model import ModelClass, SavedModel, read_json

_ENCODER_MODULES = [[], ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]]
_CROSS_ENCODER_MODULES = [[], ["Transformer"]]
_NORMALIZE_CONFIG = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_POOLINGS = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class BertFolder:
    """`limit` is the maximum sequence length in tokens. `pooling` is mean or cls."""

    path: Path
    config: dict[str, Any]
    limit: int
    pooling: str
    normalises: bool

    @classmethod
    def from_directory(cls, directory: str, model_class: ModelClass) -> Self | None:
        """Return None unless the fast path computes exactly what `model_class` does. No weights are read."""
        saved = SavedModel.from_directory(directory, model_class)
        if not is_standard_bert(saved) or (saved.modules and saved.modules[0].directory != saved.directory):
            return None
        pooling = _get_encoder_pooling(saved) if model_class == "SentenceTransformer" else _get_head_pooling(saved)
        if not pooling:
            return None
        position_count = saved.config["max_position_embeddings"]
        limit = (
            saved.transformer_settings.get("max_seq_length")
            or saved.tokenizer_config.get("model_max_length", saved.tokenizer_config.get("max_len"))
            or position_count
        )
        normalises = any(module.name == "Normalize" for module in saved.modules)
        return cls(saved.directory, saved.config, int(min(limit, position_count)), pooling, normalises)

    @property
    def heads(self) -> int:
        """The number of attention heads in each layer."""
        return int(self.config["num_attention_heads"])

    @property
    def epsilon(self) -> float:
        """The epsilon of each layer norm."""
        return float(self.config.get("layer_norm_eps", 1e-12))

    def load_weights(self, trained: Path | None = None) -> dict[str, NDArray[np.float32]]:
        """Return float32 weights by canonical name. Those in the file `trained` override the model's."""
        files = [*self._find_weight_files(), *filter(None, [trained])]
        weights = (item for file in files for item in _load_weight_file(file).items())
        return {_get_canonical_name(name): weight.astype(np.float32, copy=False) for name, weight in weights}

    def _find_weight_files(self) -> list[Path]:
        for name in _WEIGHT_FILES:
            if (self.path / name).exists():
                return [self.path / name]
            if index := read_json(self.path / f"{name}.index.json"):
                return [self.path / shard for shard in sorted(set(index["weight_map"].values()))]
        raise InputError(f"The model directory {self.path} has neither {' nor '.join(_WEIGHT_FILES)}")


def _load_weight_file(file: Path) -> dict[str, NDArray[Any]]:
    if file.suffix != ".bin":
        return load_file(file)
    import torch

    tensors = torch.load(file, map_location="cpu", weights_only=True)
    return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}


def _get_canonical_name(name: str) -> str:
    """A classifier has its body under `bert`, and the first checkpoints had other names for a norm's weights."""
    return name.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _get_head_pooling(saved: SavedModel) -> str | None:
    """Return the pooling of BERT's own classification head, or None if the cross-encoder computes anything else."""
    is_supported = (
        [module.name for module in saved.modules] in _CROSS_ENCODER_MODULES
        and _has_default_settings(saved, "sequence-classification", "logits", "scores")
        and not saved.default_prompt
    )
    return "cls" if is_supported else None


def _get_encoder_pooling(saved: SavedModel) -> str | None:
    """Return the encoder's pooling, or None if the fast path lacks any of its modules or settings."""
    is_supported = (
        [module.name for module in saved.modules] in _ENCODER_MODULES
        and _has_default_settings(saved, "feature-extraction", "last_hidden_state", "token_embeddings")
        and all(matches_allowlist(module.config, _NORMALIZE_CONFIG, set()) for module in saved.modules[2:])
        and not any(saved.model_settings.get("prompts", {}).values())
        and not saved.model_settings.get("truncate_dim")
    )
    if not is_supported:
        return None
    return _parse_pooling(saved.modules[1].config) if saved.modules else "mean"


def _has_default_settings(saved: SavedModel, task: str, method_output_name: str, module_output_name: str) -> bool:
    required = {
        "transformer_task": task,
        "modality_config": {"text": {"method": "forward", "method_output_name": method_output_name}},
        "module_output_name": module_output_name,
    }
    settings = {key: value for key, value in saved.transformer_settings.items() if value}
    return matches_allowlist(settings, required, {"max_seq_length", "unpad_inputs"})


def _parse_pooling(config: dict[str, Any]) -> str | None:
    """Earlier versions of sentence-transformers saved a flag for each pooling mode."""
    flags = [key.removeprefix("pooling_mode_") for key, is_on in config.items() if "pooling_mode_" in key and is_on]
    modes = flags or [str(config.get("pooling_mode"))]
    return _POOLINGS.get(modes[0]) if len(modes) == 1 and config.get("include_prompt", True) else None
