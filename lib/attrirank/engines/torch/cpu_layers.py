"""A language model's linear layers on a CPU.

Wholly in bfloat16, a mean log-probability moves by more than most passages move it. Nearly all of that error arises at
the answer's tokens and the few before them. So the network computes in float32, and only the weights' products for the
other tokens, which are most, are taken in bfloat16.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from attrirank.models.matmul import product


@dataclass
class Stretches:
    """How the rows of the next forward pass alternate: so many that may be rounded, then so many that may not."""

    lengths: Sequence[int] = ()


class _Linear(nn.Module):
    """Computes in the format of its input. Weights in bfloat16 are widened anew each time, which saves memory."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, states: Tensor) -> Tensor:
        rows, bias = states.reshape(-1, states.shape[-1]), None if self.bias is None else self.bias.to(states.dtype)
        return product(rows, self.weight.to(states.dtype), bias).view(*states.shape[:-1], -1)


class _Mixed(nn.Module):
    """Takes and gives float32, and runs a block that treats each token alone in the format that each token needs."""

    def __init__(self, block: nn.Module, stretches: Stretches) -> None:
        super().__init__()
        self.block, self._stretches = block, stretches

    def forward(self, states: Tensor) -> Tensor:
        lengths = list(self._stretches.lengths)
        if sum(lengths) != states.shape[1]:  # fewer rows reach the last feed-forward block: only the answer's
            lengths = [0, states.shape[1]]
        parts = list(states.split(lengths, 1))
        for first, dtype in enumerate((torch.bfloat16, torch.float32)):
            if any(lengths[first::2]):
                parts[first::2] = self.block(_joined(parts[first::2], dtype)).split(lengths[first::2], 1)
        return _joined([part for part in parts if part.numel()], torch.float32)


def _joined(parts: list[Tensor], dtype: torch.dtype) -> Tensor:
    """Joins and converts in one pass over memory, where `torch.cat` takes two."""
    lengths = [part.shape[1] for part in parts]
    joined = parts[0].new_empty(1, sum(lengths), parts[0].shape[2], dtype=dtype)
    for place, part in zip(joined.split(lengths, 1), parts, strict=True):
        place.copy_(part)
    return joined


def use_cpu_layers(model: PreTrainedModel) -> Stretches:
    """Replace the linear layers. Of a model in bfloat16, all but the layers' matrices is widened to float32."""
    stretches, is_narrow = Stretches(), model.dtype == torch.bfloat16
    model.get_output_embeddings().float()
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear:
            model.set_submodule(name, _Linear(module))
        else:
            for weight in module.parameters(recurse=False):
                weight.data = weight.data.float()
    for layer in model.base_model.layers if is_narrow else ():
        names = [f"self_attn.{part}_proj" for part in "qkvo"]
        for name in [*names, "mlp"] if hasattr(layer.mlp, "down_proj") else names:  # experts stay in float32
            layer.set_submodule(name, _Mixed(layer.get_submodule(name), stretches))
    return stretches
