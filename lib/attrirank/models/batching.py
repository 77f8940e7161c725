"""Feeds encoder models: in batches of like length, so that little is padding."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from attrirank.models import hardware

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


def by_length(lengths: Sequence[int], batch_tokens: int = 0) -> Iterator[list[int]]:
    """Places in `lengths`, longest first, in batches whose padded size suits the device."""
    batch_tokens = batch_tokens or (32_768 if hardware.device() == "cuda" else 1024)
    order, first = sorted(range(len(lengths)), key=lambda place: -lengths[place]), 0
    while first < len(order):
        size = max(1, batch_tokens // max(1, lengths[order[first]]))
        yield order[first : first + size]
        first += size


def order_of(batches: Sequence[list[int]]) -> NDArray[np.int64]:
    """Where each place stands once the batches are joined."""
    return np.argsort(np.concatenate(batches))


def plain(tokenizer: Tokenizer) -> Tokenizer:
    """Set so that it neither pads nor cuts, and that "[SEP]" in a text is text."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def plain_tokenizer(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    """A `plain` copy."""
    return plain(Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()))
