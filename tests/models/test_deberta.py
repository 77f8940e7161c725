"""The direct path for DeBERTa gives what transformers gives, on the GPU if there is one."""

import random

import pytest
import torch
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from attrirank.models import hardware, networks
from attrirank.models.backends.deberta import Deberta, is_plain_deberta

SHAPE = {"vocab_size": 50, "hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 24}
SHAPE |= {"num_hidden_layers": 3, "num_attention_heads": 2, "initializer_range": 0.3, "max_position_embeddings": 64}
VERSION_3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
VERSION_3 |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False}


def network_and_batch(seed, **changes):
    torch.manual_seed(seed)
    network = DebertaV2ForSequenceClassification(DebertaV2Config(**SHAPE | VERSION_3 | changes))
    lengths = torch.tensor([64, 1, *random.Random(seed).choices(range(2, 64), k=5)])
    inputs = {"input_ids": torch.randint(50, (7, 64)), "token_type_ids": torch.randint(2, (7, 64))}
    inputs["attention_mask"] = (torch.arange(64) < lengths[:, None]).long()
    return network.to(hardware.device()).eval(), {name: rows.to(hardware.device()) for name, rows in inputs.items()}


@pytest.mark.parametrize("one_by_one", [True, False])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"position_buckets": -1},
        {"max_relative_positions": 20},
        {"norm_rel_ebd": "none", "position_biased_input": True, "type_vocab_size": 2},
    ],
)
@torch.inference_mode()
def test_the_logits_are_those_of_transformers_at_any_distance(changes, one_by_one):
    network, inputs = network_and_batch(len(str(changes)), **changes)
    direct = Deberta(network)
    direct.attends_one_by_one = one_by_one
    assert is_plain_deberta(network.config)
    torch.testing.assert_close(direct(inputs), network(**inputs).logits, atol=1e-4, rtol=0)


@torch.inference_mode()
def test_bfloat16_stays_near_float32():
    network, inputs = network_and_batch(0)
    direct, expected = Deberta(network), network(**inputs).logits
    with networks.precision("bfloat16"):
        torch.testing.assert_close(direct(inputs).float(), expected, atol=0.1, rtol=0)


@pytest.mark.parametrize(
    "changes",
    [{"share_att_key": False}, {"relative_attention": False}, {"pos_att_type": ["c2p"]}, {"conv_kernel_size": 3}],
)
def test_other_variants_are_left_to_transformers(changes):
    assert not is_plain_deberta(DebertaV2Config(**SHAPE | VERSION_3 | changes))
