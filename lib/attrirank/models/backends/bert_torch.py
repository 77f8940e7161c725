"""Runs BERT on torch, for a GPU or for bfloat16. The texts of a batch lie end to end, so nothing is padded."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from attrirank.models import batching, hardware, networks
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.backends.bert_layers import Floats, pooled, token_numbers
from attrirank.models.matmul import product


class TorchRuntime:
    """The layers' products are taken in `dtype`, and the rest in float32."""

    def __init__(self, folder: BertFolder, weights: Mapping[str, Floats], dtype: str) -> None:
        self._folder, self._weights = folder, {}
        for name, weight in weights.items():
            is_multiplied = name.startswith("encoder.") and "LayerNorm" not in name
            self._weights[name] = _tensor(weight).to(getattr(torch, dtype if is_multiplied else "float32"))

    @torch.inference_mode()
    def pooled(self, encodings: Sequence[Encoding]) -> Floats:
        batches = list(batching.by_length(list(map(len, encodings))))
        work = (_Batch(self._folder, self._weights, [encodings[place] for place in places]) for places in batches)
        return networks.in_order(batches, [pooled(batch, self._folder) for batch in work]).cpu().numpy()


class _Batch:
    """`Operations` on a row for each token."""

    def __init__(self, folder: BertFolder, weights: Mapping[str, Tensor], encodings: Sequence[Encoding]) -> None:
        self._folder, self._weights, self._lengths = folder, weights, list(map(len, encodings))
        self._numbers = {name: _tensor(numbers) for name, numbers in token_numbers(encodings).items()}
        self.attend = (Padded if hardware.device() == "cuda" else TextByText)(self._lengths, folder.heads)

    def embeddings(self, name: str) -> Tensor:
        return self._weights[f"embeddings.{name}_embeddings.weight"][self._numbers[name]]

    def linear(self, name: str, states: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return (functional.linear if weight.is_cuda else product)(states.to(weight.dtype), weight, bias)

    def add(self, states: Tensor, others: Tensor) -> Tensor:
        return states.add_(others)

    def norm(self, name: str, states: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(states, weight.shape, weight, bias, self._folder.epsilon)

    def gelu(self, states: Tensor) -> Tensor:
        torch.ops.aten.gelu_(states)
        return states

    def first(self, states: Tensor) -> Tensor:
        return states[_tensor(np.cumsum([0, *self._lengths[:-1]]))]

    def mean(self, states: Tensor) -> Tensor:
        return torch.segment_reduce(states, "mean", lengths=_tensor(np.array(self._lengths)), unsafe=True)


class TextByText:
    """Attention for a CPU. There is a query for each token, or for each text."""

    def __init__(self, lengths: list[int], heads: int) -> None:
        self._lengths, self._heads = lengths, heads

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        asking = queries[None].split(self._lengths if len(queries) == len(keys) else 1, 1)
        texts = zip(asking, keys[None].split(self._lengths, 1), values[None].split(self._lengths, 1), strict=True)
        return torch.cat([_attend(parts, self._heads)[0] for parts in texts])


class Padded:
    """The same for a GPU, which wants all texts in one call."""

    def __init__(self, lengths: list[int], heads: int) -> None:
        is_token = np.arange(max(lengths)) < np.array(lengths)[:, None]
        rows = is_token.cumsum().reshape(is_token.shape) - 1
        self._mask, self._rows, self._tokens = map(_tensor, (is_token[:, None, None], rows, np.flatnonzero(is_token)))
        self._heads = heads

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        is_whole = len(queries) == len(keys)
        parts = queries[self._rows] if is_whole else queries[:, None], keys[self._rows], values[self._rows]
        with networks.precision("float32"):
            attended = _attend(parts, self._heads, self._mask).flatten(0, 1)
        return attended[self._tokens] if is_whole else attended


def _attend(parts: Sequence[Tensor], heads: int, mask: Tensor | None = None) -> Tensor:
    queries, keys, values = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
    return functional.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(hardware.device())
