"""The general backend, which runs the modules of sentence-transformers' `CrossEncoder`."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from sentence_transformers import CrossEncoder
from torch import Tensor, nn

from attrirank.models import batching, hardware, networks
from attrirank.models.cross_encoder.input_formats import select_input_format
from attrirank.models.cross_encoder.windows import Pair
from attrirank.models.loading import NO_HUB_ATTENTION


class CrossEncoderBackend:
    """A `Backend` for any architecture. The weights in the file `trained` override those in `directory`."""

    def __init__(self, directory: str, dtype: str, trained: Path | None = None) -> None:
        self._dtype = hardware.resolve_dtype(dtype)
        self._encoder = CrossEncoder(
            directory,
            device=hardware.device(),
            activation_fn=nn.Identity(),
            model_kwargs={"dtype": "float32", **NO_HUB_ATTENTION},
        ).eval()
        if trained:
            self.network.load_state_dict(self.network.state_dict() | load_file(trained))
        for layer in self._find_output_layers():
            layer.register_forward_hook(recompute_in_float32)
        if self._encoder[0].transformer_task == "sequence-classification":
            networks.finish_first_token_only(self._encoder.model)
        self._input_format = select_input_format(self._encoder)

    @property
    def network(self) -> nn.Module:
        """All parameters, named as in `CrossEncoder.model`, or as in the `CrossEncoder` if it has several modules."""
        if len(self._encoder) > 1:
            return nn.Sequential(OrderedDict(self._encoder.named_children()))
        transformer: nn.Module = self._encoder.model
        return transformer

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[Any]]:
        """Return the windows of each pair."""
        return self._input_format.split_windows(pairs)

    @torch.no_grad()
    def score(self, windows: Sequence[Any]) -> list[float]:
        """Return the raw output for each window."""
        return self.compute_scores(windows).tolist()

    def compute_scores(self, windows: Sequence[Any]) -> Tensor:
        """Return the raw output for each window as a tensor, with gradients if they are enabled."""
        if self._input_format.supports_padding:
            batches = list(batching.by_length(list(map(len, windows))))
        else:
            batches = [[index] for index in range(len(windows))]
        with networks.precision(self._dtype):
            scores = [self._forward([windows[index] for index in batch]) for batch in batches]
        return networks.in_order(batches, scores)

    def _forward(self, batch: Sequence[Any]) -> Tensor:
        scores: Tensor = self._encoder(self._input_format.collate(batch))["scores"]
        return scores.reshape(len(batch))

    def _find_output_layers(self) -> list[nn.Linear]:
        """Return the linear layers with one output, after the vocabulary projection of a language model."""
        vocabulary_projection = self._encoder.model.get_output_embeddings()
        layers = (module for module in self._encoder.modules() if isinstance(module, nn.Linear))
        return [layer for layer in layers if layer.out_features == 1 or layer is vocabulary_projection]


def recompute_in_float32(layer: nn.Linear, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    """A forward hook for output layers. In bfloat16 a score has three digits, and many would tie."""
    if output.dtype == torch.float32:
        return output
    with networks.precision("float32"):
        return nn.functional.linear(inputs[0].float(), layer.weight, layer.bias)
