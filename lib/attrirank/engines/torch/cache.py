"""The cache for any device and dtype, which attends a branch at a time."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from attrirank.engines.prefix_tree import Branch
from attrirank.engines.torch.rotary import moved
from attrirank.models.matmul import HAS_ONEDNN, product


class PlainCache:
    """An `attention.Cache` whose branches read their sequences in place."""

    def __init__(self, lengths: list[int], longest_branch: int, frequencies: Tensor) -> None:
        self._lengths = lengths
        self._longest_branch = longest_branch
        self._frequencies = frequencies
        self._layers: dict[int, list[Tensor]] = {}
        self._masks: dict[int, Tensor] = {}

    def begin(self, branches: list[Branch]) -> None:
        self._branches = branches

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        if layer not in self._layers:
            self._layers[layer] = [key.new_empty(2, *key.shape[:2], length, key.shape[3]) for length in self._lengths]
        output = query.new_empty(1, query.shape[2], query.shape[1], query.shape[3])
        row = 0
        for branch in self._branches:
            count = len(branch.tokens)
            rows, end = slice(row, row + count), branch.start + count
            row = rows.stop
            stored = self._layers[layer][branch.sequence][:, :, :, :end]
            stored[0, :, :, -count:] = key[:, :, rows]
            stored[1, :, :, -count:] = value[:, :, rows]
            seen = self._without(branch.hidden, stored) if branch.hidden else stored
            keys, values = seen[:, :, :, -(window + count - 1) :] if window else seen
            asking, mask = query[:, :, rows], None
            if count == 1:  # one token sees every key, so the heads that share keys can stand in for positions
                asking = asking.reshape(1, key.shape[1], -1, key.shape[3])
            else:
                mask = self._mask(count, keys.shape[2], window, query)
            if mask is not None and HAS_ONEDNN and not query.is_cuda:
                # Only the branch's own tokens can lie ahead, so the mask is otherwise zero, unless there is a window.
                mask = mask if window else mask[:, -count:]
                attended = _by_products(asking[0] * scale, keys[0], values[0], mask)
            else:
                attended = scaled_dot_product_attention(asking, keys, values, mask, scale=scale, enable_gqa=True)
            output[:, rows] = attended.reshape(1, -1, count, key.shape[3]).transpose(1, 2)
        return output

    def _without(self, hidden: range, stored: Tensor) -> Tensor:
        """A copy of the keys and values, in which those before the hidden ones close the gap."""
        seen = torch.cat([stored[:, :, :, : hidden.start], stored[:, :, :, hidden.stop :]], 3)
        seen[0, :, :, : hidden.start] = moved(seen[0, :, :, : hidden.start], len(hidden), self._frequencies)
        return seen

    def _mask(self, queries: int, keys: int, window: int | None, like: Tensor) -> Tensor:
        """A mask depends only on how far back a key lies, so every mask is the corner of one large one."""
        window = window or max(self._lengths)
        if window not in self._masks:
            columns = torch.arange(max(self._lengths), device=like.device)
            back = columns[-self._longest_branch :, None] - columns
            self._masks[window] = like.new_zeros(back.shape).masked_fill_((back < 0) | (back >= window), -torch.inf)
        mask = self._masks[window][-queries:, -keys:]
        return mask.clone() if like.is_cuda else mask  # a GPU's kernels need aligned rows


def _by_products(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Attention as two products for each head of keys, which beats the flash kernel. `mask` is for the last keys."""
    attended = []
    for asking, key, value in zip(queries.reshape(len(keys), -1, keys.shape[2]), keys, values, strict=True):
        scores = product(asking, key)
        scores.view(-1, len(mask), len(key))[:, :, -mask.shape[1] :] += mask
        attended.append(product(torch.softmax(scores, -1, out=scores), value.T))
    return torch.stack(attended)
