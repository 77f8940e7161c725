"""BERTScore F1, as its reference package computes it with neither IDF weights nor a baseline."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModelForTextEncoding, AutoTokenizer

from attrirank.errors import InputError
from attrirank.models import batching, hardware, networks
from attrirank.models.hub import Model
from attrirank.models.loading import load_network

_LONGEST = 512


class BertScore:
    """Compares the token embeddings of one layer. Each distinct text is embedded once, cut to 512 tokens."""

    def __init__(self, model: Model, layer: int, dtype: str) -> None:
        self._tokenizer, self._dtype = AutoTokenizer.from_pretrained(model.folder()), hardware.resolve_dtype(dtype)
        self._plain = batching.plain_tokenizer(self._tokenizer)
        self._plain.enable_truncation(min(_LONGEST, self._tokenizer.model_max_length))
        self._network = load_network(AutoModelForTextEncoding, model.folder(), "float32")
        layers = next(part for part in self._network.modules() if isinstance(part, torch.nn.ModuleList))
        if layer > len(layers):
            raise InputError(f"bertscore_layer is {layer}, but {model.name} has {len(layers)} layers")
        del layers[layer:]
        self._network.to(hardware.device()).eval()

    @torch.inference_mode()
    def f1(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The score of each pair of answer and reference. An empty answer scores 0."""
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        encoded, embedded = self._plain.encode_batch([text.strip() for text in texts]), {}
        unweighted = {self._tokenizer.cls_token_id, self._tokenizer.sep_token_id}
        for places in batching.by_length(list(map(len, encoded))):
            with networks.precision(self._dtype):
                states = self._network(**networks.padded([encoded[p] for p in places], self._tokenizer))[0]
            for place, rows in zip(places, torch.nn.functional.normalize(states.float(), dim=-1), strict=True):
                counted = [token not in unweighted for token in encoded[place].ids]
                embedded[texts[place]] = rows[: len(counted)], torch.tensor(counted, device=rows.device)
        return [_f1(*embedded[answer], *embedded[reference]) if answer else 0.0 for answer, reference in pairs]


def _f1(answer: Tensor, in_answer: Tensor, reference: Tensor, in_reference: Tensor) -> float:
    cosines = answer @ reference.T
    precision, recall = cosines.amax(1)[in_answer].mean(), cosines.amax(0)[in_reference].mean()
    return float((2 * precision * recall / (precision + recall)).nan_to_num())
