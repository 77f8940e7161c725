"""Runs a DeBERTa-v3 classifier, such as the default judges, for inference.

transformers projects all 512 distances anew in every layer and batch, holds each token against all of them, and
computes the padding too. On sentences, that is over a third of its time.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel


def is_plain_deberta(config: PreTrainedConfig) -> bool:
    """Whether its layers are those of DeBERTa-v3, with no variation."""
    return (
        config.model_type == "deberta-v2"
        and all(getattr(config, name, False) for name in ("relative_attention", "share_att_key"))
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class _Distances(NamedTuple):
    """One layer's query and key for each distance between two tokens."""

    queries: Tensor
    keys: Tensor


class Deberta:
    """Gives the network's own logits from its own weights, which must not change afterwards."""

    @torch.inference_mode()
    def __init__(self, network: PreTrainedModel) -> None:
        self._network, self._encoder = network, network.base_model.encoder
        self.attends_one_by_one = network.device.type == "cpu"
        """A CPU then attends to no padding. A GPU wants all texts in one call."""
        distances = self._encoder.get_rel_embedding()
        self._span = len(distances) // 2
        attentions = [layer.attention.self for layer in self._encoder.layer]
        self._distances = [
            _Distances(self._by_head(own.query_proj(distances)), self._by_head(own.key_proj(distances)))
            for own in attentions
        ]

    def __call__(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """The logits of a padded batch. Outside attention, the texts lie end to end."""
        is_token = inputs["attention_mask"].bool()
        states = self._network.base_model.embeddings(inputs["input_ids"], inputs.get("token_type_ids"))
        places = (self._encoder.get_rel_pos(states)[0] + self._span).clamp(0, 2 * self._span - 1)
        masks = [row[row][None] for row in is_token] if self.attends_one_by_one else [is_token]
        groups, lengths = [_Texts(mask, places) for mask in masks], is_token.sum(1)
        states, sizes = states[is_token], [len(group.tokens) for group in groups]
        for layer, distances in zip(self._encoder.layer, self._distances, strict=True):
            own = layer.attention.self
            split = (project(states).split(sizes) for project in (own.query_proj, own.key_proj, own.value_proj))
            by_group = zip(groups, *split, strict=True)
            attended = torch.cat([self._attend(texts, parts, distances) for texts, *parts in by_group])
            if layer is self._encoder.layer[-1]:  # the classifier reads only each text's first token
                firsts = lengths.cumsum(0) - lengths
                attended, states = attended[firsts], states[firsts]
            states = layer.attention.output(attended, states)
            states = layer.output(layer.intermediate(states), states)
        logits: Tensor = self._network.classifier(self._network.pooler(states[:, None]))
        return logits

    def _attend(self, texts: _Texts, parts: list[Tensor], distances: _Distances) -> Tensor:
        """A score is the sum of three: query by key, query by the distance's key, and key by the distance's query."""
        queries, keys, values = (self._by_head(part[texts.rows]) for part in parts)
        scale = (3 * queries.shape[-1]) ** -0.5
        bias = texts.by_distance(queries, distances.keys, texts.places)
        bias += texts.by_distance(keys, distances.queries, texts.places.T).mT
        bias = bias.mul_(scale).masked_fill_(texts.is_padding, -torch.inf)
        attended = functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
        return attended.transpose(1, 2).flatten(2).flatten(0, 1)[texts.tokens]

    def _by_head(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, -1, (self._network.config.num_attention_heads, -1)).transpose(-2, -3)


class _Texts:
    """Where some texts' tokens stand with padding and without, and which distances occur between them."""

    def __init__(self, is_token: Tensor, places: Tensor) -> None:
        self.rows = is_token.flatten().cumsum(0).view_as(is_token) - 1
        self.tokens = is_token.flatten().nonzero()[:, 0]
        self.is_padding = ~is_token[:, None, None]
        places = places[: is_token.shape[1], : is_token.shape[1]]
        self._occurring = slice(int(places.min()), int(places.max()) + 1)
        self.places = places - self._occurring.start
        """For each query and key, the place of their distance among those that occur."""

    def by_distance(self, states: Tensor, distances: Tensor, places: Tensor) -> Tensor:
        """The product of each token with its distance to each other token."""
        products = states @ distances[:, self._occurring].mT
        return products.gather(-1, places.expand(*products.shape[:2], -1, -1))
