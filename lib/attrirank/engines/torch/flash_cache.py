"""The cache for a GPU in bfloat16, which attends from all branches in one call of the flash kernel."""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from attrirank.engines.prefix_tree import Branch
from attrirank.engines.torch.rotary import moved


class FlashCache:
    """An `attention.Cache` for sequences that no sliding window cuts.

    A layer's slots are the sequences, end to end, and then the tokens of this pass. Each branch gets a copy of the
    slots that it may see, which costs far less than launching kernels for every branch.
    """

    def __init__(self, lengths: list[int], frequencies: Tensor) -> None:
        self._offsets, self._frequencies, self._device = [0, *accumulate(lengths)], frequencies, frequencies.device
        self._layers: dict[int, Tensor] = {}

    def begin(self, branches: list[Branch]) -> None:
        holds = np.arange(self._offsets[-1])  # which slot has each position's newest key
        paths, slot = [], self._offsets[-1]
        for branch in branches:
            sequence = holds[self._offsets[branch.sequence] :][: branch.start + len(branch.tokens)]
            sequence[branch.start :] = np.arange(slot, slot + len(branch.tokens))
            slot += len(branch.tokens)
            paths.append(np.concatenate([sequence[: branch.hidden.start], sequence[branch.hidden.stop :]]))
        written = np.flatnonzero(holds >= self._offsets[-1])
        indices = np.concatenate(paths), written, holds[written] - self._offsets[-1]
        self._paths, self._written, self._kept = (torch.from_numpy(index).to(self._device) for index in indices)
        queries, keys = [len(branch.tokens) for branch in branches], list(map(len, paths))
        bounds = torch.tensor([[0, *accumulate(queries)], [0, *accumulate(keys)]], dtype=torch.int32).to(self._device)
        self._shape = *bounds, max(queries), max(keys)
        self._distances = None
        if any(branch.hidden for branch in branches):  # the keys before the hidden ones close the gap
            moves = [len(b.hidden) * (np.arange(n) < b.hidden.start) for b, n in zip(branches, keys, strict=True)]
            self._distances = torch.from_numpy(np.concatenate(moves)).to(self._device)[:, None, None]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        new = torch.stack([key[0].transpose(0, 1), value[0].transpose(0, 1)], dim=1)
        if layer not in self._layers:
            self._layers[layer] = new.new_empty(self._offsets[-1], *new.shape[1:])
        keys, values = torch.cat([self._layers[layer], new]).index_select(0, self._paths).unbind(1)
        self._layers[layer][self._written] = new[self._kept]
        if self._distances is not None:
            keys = moved(keys, self._distances, self._frequencies)
        # With fewer queries than keys, this kernel takes the queries to be the last positions.
        attended: Tensor = torch.ops.aten._flash_attention_forward(
            query[0].transpose(0, 1), keys, values, *self._shape, 0.0, True, False, scale=scale
        )[0]
        return attended[None]
