"""Takes work out of a transformers language model without changing what it computes."""

from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel


def fuse_norms(model: PreTrainedModel) -> None:
    """Use torch's RMS norm, which on a GPU is one kernel where transformers' is seven."""
    for name, norm in list(model.named_modules()):
        if type(norm).__name__.endswith("RMSNorm") and not isinstance(norm, nn.RMSNorm):
            fused = nn.RMSNorm(norm.weight.shape, norm.variance_epsilon)
            fused.weight = norm.weight
            model.set_submodule(name, fused)


class LastLayer:
    """Runs the last feed-forward block only on `rows`. No later layer reads the others."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.rows: Tensor
        block = model.base_model.layers[-1].mlp
        block.register_forward_pre_hook(self._narrow)
        block.register_forward_hook(self._widen)

    def _narrow(self, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        self._whole = inputs[0]
        return self._whole[:, self.rows]

    def _widen(self, _: nn.Module, __: Any, output: Tensor) -> Tensor:
        return self._whole.index_copy_(1, self.rows, output)
