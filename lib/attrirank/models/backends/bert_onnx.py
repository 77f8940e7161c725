"""Runs BERT on a CPU with ONNX Runtime, in float32 or in 8-bit integers. The graph is built as the model is loaded."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, groupby
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Encoding

from attrirank.models import batching, hardware
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.backends.bert_layers import Floats, pooled, token_numbers

_BATCH_TOKENS = 256
_LARGEST_WEIGHT = 63  # AVX2 adds two products in 16 bits, which larger weights could overflow
_STEP, _ZERO = np.float32(1 / 127), np.uint8(128)
_TINY = np.float32(1e-12)
_EXTENSIONS = "com.microsoft"


class OnnxRuntime:
    """A batch has texts of one length, and one thread. So nothing is padded, and no thread waits for another."""

    def __init__(self, folder: BertFolder, weights: dict[str, Floats], dtype: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # as shipped, it reports to its maker from the moment of its import
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the user's program imported it first
        graph = _Graph(folder, weights, dtype)
        self._tables = {name: weights[f"embeddings.{name}_embeddings.weight"] for name in graph.inputs}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        matrices = {name: onnxruntime.OrtValue.ortvalue_from_numpy(own) for name, own in graph.matrices.items()}
        options.add_external_initializers(list(matrices), list(matrices.values()))  # the session copies them
        slower = ["SkipLayerNormFusion"]  # its kernel takes three times as long as the two that it replaces
        self._session = onnxruntime.InferenceSession(
            graph.serialised(), options, ["CPUExecutionProvider"], disabled_optimizers=slower
        )

    def pooled(self, encodings: Sequence[Encoding]) -> Floats:
        batches = list(_of_one_length(list(map(len, encodings))))
        with ThreadPoolExecutor(hardware.threads()) as pool:
            results = list(pool.map(self._run, ([encodings[place] for place in batch] for batch in batches)))
        return np.concatenate(results)[batching.order_of(batches)]

    def _run(self, batch: Sequence[Encoding]) -> Floats:
        numbers = token_numbers(batch)
        inputs = {name: table[numbers[name].reshape(len(batch), -1)] for name, table in self._tables.items()}
        states: Floats = self._session.run(None, inputs)[0][:, 0]
        return states


def _of_one_length(lengths: list[int]) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lambda place: -lengths[place])
    for length, places in groupby(order, lengths.__getitem__):
        yield from map(list, batched(places, max(1, _BATCH_TOKENS // length), strict=False))


class _Graph:
    """`Operations` that each add nodes. States are the names of tensors: texts by tokens by features.

    It takes the layers' weights out of `weights`, so that they are not held twice.
    """

    def __init__(self, folder: BertFolder, weights: dict[str, Floats], dtype: str) -> None:
        self._folder, self._weights, self._dtype = folder, weights, dtype
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_EXTENSIONS, 1)]
        self._model = helper.make_model(helper.make_graph([], "bert", [], []), opset_imports=opsets, ir_version=10)
        self.inputs: list[str] = []
        self.matrices: dict[str, np.ndarray] = {}
        """They stay outside the serialised graph, which would copy them and cannot exceed 2 GB."""
        self._rounded: dict[str, tuple[str, str]] = {}
        self._model.graph.output.append(helper.make_tensor_value_info(pooled(self, folder), TensorProto.FLOAT, None))

    def serialised(self) -> bytes:
        return bytes(self._model.SerializeToString())

    def embeddings(self, name: str) -> str:
        shape = ["texts", "tokens", self._folder.config["hidden_size"]]
        self._model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        self.inputs.append(name)
        return name

    def linear(self, name: str, states: str) -> str:
        weight, bias = self._take(name)
        product = self._in_int8(states, weight) if self._dtype == "int8" else self._node("MatMul", states, weight.T)
        return self._node("Add", product, bias)

    def _in_int8(self, states: str, weight: Floats) -> str:
        """Each row of weights and each token has its own scale, so no result depends on the rest of its batch."""
        scales = np.abs(weight).max(axis=1).clip(_TINY) / _LARGEST_WEIGHT
        weight = np.rint(weight.T / scales).astype(np.int8)
        if states not in self._rounded:  # the query, the key and the value have one input
            self._rounded[states] = self._round(states)
        rounded, largest = self._rounded[states]
        product = self._node("MatMulIntegerToFloat", rounded, weight, _STEP, scales, _ZERO, domain=_EXTENSIONS)
        return self._node("Mul", product, largest)

    def _round(self, states: str) -> tuple[str, str]:
        """Each token's states in 8 bits, as shares of the largest, and that largest."""
        largest = self._node("Max", self._node("ReduceMax", self._node("Abs", states), np.array([-1])), _TINY)
        return self._node("QuantizeLinear", self._node("Div", states, largest), _STEP, _ZERO), largest

    def add(self, states: str, others: str) -> str:
        return self._node("Add", states, others)

    def norm(self, name: str, states: str) -> str:
        return self._node("LayerNormalization", states, *self._take(name), epsilon=self._folder.epsilon)

    def gelu(self, states: str) -> str:
        return self._node("Gelu", states, domain=_EXTENSIONS)

    def attend(self, queries: str, keys: str, values: str) -> str:
        return self._node("MultiHeadAttention", queries, keys, values, domain=_EXTENSIONS, num_heads=self._folder.heads)

    def first(self, states: str) -> str:
        return self._node("Gather", states, np.array([0]), axis=1)

    def mean(self, states: str) -> str:
        return self._node("ReduceMean", states, np.array([1]))

    def _take(self, name: str) -> tuple[Floats, Floats]:
        return self._weights.pop(f"{name}.weight"), self._weights.pop(f"{name}.bias")

    def _node(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(np.asarray(given)) for given in inputs]
        output = f"{kind}{len(self._model.graph.node)}"
        self._model.graph.node.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._model.graph.initializer)}"
        if array.ndim == 2:
            self.matrices[name] = np.ascontiguousarray(array)
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
            tensor.external_data.add(key="location", value=name)
        else:
            tensor = numpy_helper.from_array(array, name)
        self._model.graph.initializer.append(tensor)
        return name
