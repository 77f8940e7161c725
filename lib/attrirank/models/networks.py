"""Runs transformers' encoder networks: their padded inputs, their number format, and the work that can be left out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from attrirank.models import batching, hardware

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_FIELDS = {"input_ids": "ids", "token_type_ids": "type_ids", "attention_mask": "attention_mask"}


def padded(encodings: Sequence[Encoding], tokenizer: PreTrainedTokenizerBase) -> dict[str, Tensor]:
    """A network's inputs for one batch."""
    names = [name for name in _FIELDS if name in tokenizer.model_input_names]
    inputs = np.zeros((len(names), len(encodings), max(map(len, encodings))), dtype=np.int64)
    inputs[0] = tokenizer.pad_token_id
    for rows, name in zip(inputs, names, strict=True):
        for row, encoding in zip(rows, encodings, strict=True):
            row[: len(encoding)] = getattr(encoding, _FIELDS[name])
    return dict(zip(names, torch.from_numpy(inputs).to(hardware.device()), strict=True))


def in_order(batches: Sequence[list[int]], results: Sequence[Tensor]) -> Tensor:
    """The rows of each batch's result, in the order of the places that the batches hold."""
    return torch.cat(list(results))[batching.order_of(batches).tolist()]


@contextmanager
def precision(dtype: str) -> Iterator[None]:
    """A float32 network does its matrix products in `dtype` here."""
    # cuDNN's attention is left out: it compiles anew for every length, which takes longer than a small model's work.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with torch.autocast(hardware.device(), torch.bfloat16, enabled=dtype == "bfloat16"), sdpa_kernel(kernels):
        yield


def finish_first_token_only(classifier: PreTrainedModel) -> None:
    """These classifiers read only the first token, so after the last attention the others need no more work."""

    def narrow(_: nn.Module, inputs: tuple[Tensor, ...]) -> Any:
        return tuple(states[:, :1] for states in inputs)

    if classifier.config.model_type in ("bert", "deberta-v2", "electra", "roberta", "xlm-roberta"):
        classifier.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(narrow)
