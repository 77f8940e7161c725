import multimodal
import pytest
import tiny
import torch
from numpy.testing import assert_allclose

from attrirank.config.settings import ModelSettings
from attrirank.engines import ENGINES
from attrirank.models.hub import Model

PROMPTS = [list(range(120, 20, -1)), list(range(120, 60, -1))]


def load_engine(directory):
    model, settings = Model.find(str(directory)), ModelSettings.parse({"dtype": "float32"})
    ENGINES["torch"].check(model, settings)
    return ENGINES["torch"].load(model, settings, 200)


@pytest.mark.parametrize("model_type", multimodal.CONFIGS)
def test_a_multimodal_checkpoint_generates_and_scores_like_transformers(model_type, tmp_path):
    network = multimodal.save_checkpoint(tmp_path, model_type)
    engine = load_engine(tmp_path)
    [answer] = engine.generate(PROMPTS[:1], 5, [])
    assert network(torch.tensor([PROMPTS[0] + answer])).logits[0, -6:-1].argmax(-1).tolist() == answer
    assert_allclose(engine.score(PROMPTS, answer), tiny.plain_scores(network, PROMPTS, answer), atol=1e-4)


def test_mistral_small_3_shares_prefixes(tmp_path):
    multimodal.save_checkpoint(tmp_path, "mistral3")
    assert load_engine(tmp_path).shares_prefixes
