"""BERT's layers, written once over the few operations that each runtime supplies."""

from collections.abc import Sequence
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from attrirank.models.backends.bert_directory import BertFolder

Floats = NDArray[np.float32]


class Runtime(Protocol):
    """A loaded BERT."""

    def pooled(self, encodings: Sequence[Encoding]) -> Floats:
        """A row for each text: the mean of its tokens' last states, or its first token's."""


class Operations[States](Protocol):
    """Each takes the states of several texts' tokens. `name` says whose weights apply."""

    def embeddings(self, name: str) -> States:
        """Those of each token's word, token_type or position."""

    def linear(self, name: str, states: States) -> States: ...

    def add(self, states: States, others: States) -> States:
        """It may overwrite `states`."""

    def norm(self, name: str, states: States) -> States: ...

    def gelu(self, states: States) -> States: ...

    def attend(self, queries: States, keys: States, values: States) -> States:
        """Within each text."""

    def first(self, states: States) -> States:
        """Those of each text's first token."""

    def mean(self, states: States) -> States:
        """Each text's."""


def pooled[States](do: Operations[States], folder: BertFolder) -> States:
    """What `Runtime.pooled` gives. If only the first token is read, the last layer leaves the others out."""
    states = do.add(do.add(do.embeddings("word"), do.embeddings("token_type")), do.embeddings("position"))
    states = do.norm("embeddings.LayerNorm", states)
    layers = [f"encoder.layer.{number}" for number in range(folder.config["num_hidden_layers"])]
    for layer in layers:
        keys, values = (do.linear(f"{layer}.attention.self.{part}", states) for part in ("key", "value"))
        if folder.pooling == "cls" and layer == layers[-1]:
            states = do.first(states)
        attended = do.attend(do.linear(f"{layer}.attention.self.query", states), keys, values)
        states = do.add(states, do.linear(f"{layer}.attention.output.dense", attended))
        states = do.norm(f"{layer}.attention.output.LayerNorm", states)
        widened = do.gelu(do.linear(f"{layer}.intermediate.dense", states))
        states = do.norm(f"{layer}.output.LayerNorm", do.add(states, do.linear(f"{layer}.output.dense", widened)))
    return states if folder.pooling == "cls" else do.mean(states)


def token_numbers(encodings: Sequence[Encoding]) -> dict[str, NDArray[np.int64]]:
    """The rows of each table of embeddings, for texts that lie end to end."""
    return {
        "word": np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64),
        "token_type": np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), np.int64),
        "position": np.concatenate([np.arange(len(encoding)) for encoding in encodings]),
    }
