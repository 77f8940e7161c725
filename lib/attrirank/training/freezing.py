"""Leaves a cross-encoder's lower layers as they are, so that all fits and epochs can share what those compute."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Encoding
from torch import Tensor, nn

from attrirank.models.cross_encoder.input_formats import TokenPairFormat
from attrirank.training.activation_cache import KeptStates
from attrirank.training.trainable_backend import TrainableBackend

_IN_TWO_HALVES = ("bert", "roberta", "xlm-roberta")  # their layers need nothing but the states and a mask


class FreezableCrossEncoder(TrainableBackend):
    """Any architecture saves the gradients of its `frozen_layers`. On a CPU, BERT and RoBERTa also run them once."""

    frozen_layers = 0

    def freeze(self, share: float, kept: KeptStates) -> None:
        """Freeze the embeddings and that share of the layers. `kept` must serve just this model and share."""
        body = self._encoder.model.base_model
        stacks = (part for part in body.modules() if isinstance(part, nn.ModuleList))
        self._layers, self._kept = list(max(stacks, key=len, default=[])), kept
        self.frozen_layers = min(round(share * len(self._layers)), len(self._layers[1:]))
        if self.frozen_layers:
            for part in filter(None, [body, self._encoder.model.get_output_embeddings()]):
                part.requires_grad_(False)
            for part in filter(None, [*self._layers[self.frozen_layers :], getattr(body, "pooler", None)]):
                part.requires_grad_(True)

    def _can_cache_states(self) -> bool:
        """`_forward` reimplements only a bidirectional classifier. On a GPU, recomputing is faster than loading."""
        config = self._encoder.config
        return (
            config.model_type in _IN_TWO_HALVES
            and not config.is_decoder
            and len(self._encoder) == 1
            and isinstance(self._input_format, TokenPairFormat)
            and not self.head.weight.is_cuda
        )

    def _forward(self, batch: Sequence[Any]) -> Tensor:
        if not self.frozen_layers or not self._can_cache_states():
            return super()._forward(batch)
        states = nn.utils.rnn.pad_sequence(list(map(self._frozen_states, batch)), batch_first=True)
        states = _through(self._layers[self.frozen_layers :], states, batch)
        pooler = self._encoder.model.base_model.pooler
        scores: Tensor = self._encoder.model.classifier(pooler(states) if pooler else states)[:, 0]
        return scores

    def _frozen_states(self, window: Encoding) -> Tensor:
        """A window goes alone, which is as fast, and makes its states the same whichever fit met it first."""
        if (kept := self._kept.get(window)) is not None:
            return torch.from_numpy(kept)
        inputs = self._input_format.collate([window])
        embedded = self._encoder.model.base_model.embeddings(inputs["input_ids"], inputs.get("token_type_ids"))
        states = _through(self._layers[: self.frozen_layers], embedded, [window])[0].float()
        self._kept.add(window, states.numpy())
        return states


def _through(layers: Sequence[nn.Module], states: Tensor, windows: Sequence[Encoding]) -> Tensor:
    is_padding = torch.arange(states.shape[1]) >= torch.tensor(list(map(len, windows)))[:, None, None, None]
    mask = torch.where(is_padding, -torch.inf, 0)
    for layer in layers:
        states = layer(states, mask)
    return states
