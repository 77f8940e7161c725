"""Attention for branches that are packed into one row, plugged into transformers' attention interface."""

from typing import Any, Protocol

from torch import Tensor
from transformers import AttentionInterface

from attrirank.engines.prefix_tree import Branch

NAME = "attrirank_branches"


class Cache(Protocol):
    """Keys and values by position, for a few sequences of known greatest length."""

    def begin(self, branches: list[Branch]) -> None:
        """Take the branches of the next forward pass. Each overwrites what those before it have finished with."""

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """Write the branches into their sequences, and attend from each token to all of its sequence up to it."""


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    branches: Cache,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    return branches.attend(module.layer_idx, query, key, value, scaling, sliding_window), None


AttentionInterface.register(NAME, _attention)
