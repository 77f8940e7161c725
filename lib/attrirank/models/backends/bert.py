"""Runs a plain BERT for inference, with no padding, and without transformers, whose import takes seconds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Encoding, Tokenizer

from attrirank.errors import InputError
from attrirank.models import batching, hardware
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.backends.bert_layers import Floats, Runtime


class Bert:
    """The weights' products are taken in `dtype`, which may be int8. Weights in `trained` replace the folder's."""

    def __init__(self, folder: BertFolder, dtype: str, trained: Path | None = None) -> None:
        self.tokenizer = batching.plain(Tokenizer.from_file(str(folder.path / "tokenizer.json")))
        self.limit, self._folder, weights = folder.limit, folder, folder.load_weights(trained)
        self._head = {name: weight for name, weight in weights.items() if name.startswith(("pooler.", "classifier."))}
        self._runtime = _runtime(folder, weights, dtype)

    def score(self, encodings: Sequence[Encoding]) -> list[float]:
        """The score that a cross-encoder gives each."""
        pooled = np.tanh(self._linear("pooler.dense", self._runtime.pooled(encodings)))
        return list(self._linear("classifier", pooled)[:, 0].tolist())

    def embed(self, encodings: Sequence[Encoding]) -> Floats:
        """The vector that an encoder gives each."""
        vectors = self._runtime.pooled(encodings)
        if self._folder.normalises:
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return vectors

    def _linear(self, name: str, rows: Floats) -> Floats:
        """Always in float32: in bfloat16 a score has three digits, and many would tie."""
        products: Floats = np.einsum("ri,oi->ro", rows, self._head[f"{name}.weight"])  # equal rows stay equal
        return products + self._head[f"{name}.bias"]


def _runtime(folder: BertFolder, weights: dict[str, Floats], dtype: str) -> Runtime:
    """ONNX Runtime is the faster on a CPU, and starts far sooner, but has no products in bfloat16 there."""
    if dtype == "int8" and hardware.device() != "cpu":
        raise InputError("int8 is for CPUs. Choose another dtype on a GPU.")
    dtype = dtype if dtype == "int8" else hardware.resolve_dtype(dtype)
    if dtype != "bfloat16" and hardware.device() == "cpu":
        from attrirank.models.backends.bert_onnx import OnnxRuntime

        return OnnxRuntime(folder, weights, dtype)
    from attrirank.models.backends.bert_torch import TorchRuntime

    return TorchRuntime(folder, weights, dtype)
