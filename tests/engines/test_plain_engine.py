import json

import pytest
import tiny
import torch
from numpy.testing import assert_allclose
from transformers import AutoModelForCausalLM

from attrirank import InputError, LanguageModel
from attrirank.config.settings import ModelSettings
from attrirank.engines import ENGINES
from attrirank.models.hub import Model

LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
ARCHITECTURES = [
    ("gemma", {}),
    ("gemma2", {"sliding_window": 9, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 1}),
    ("gemma3_text", {"sliding_window": 9}),
    ("phi", {}),
    ("phi3", {}),
    ("granite", {"logits_scaling": 4.0, "residual_multiplier": 0.5}),
    ("gpt2", {}),
    ("mamba", {}),
    ("llama", {"rope_parameters": LONGROPE | {"original_max_position_embeddings": 80, "factor": 4.0}}),
]


@pytest.mark.parametrize(("kind", "options"), ARCHITECTURES)
def test_another_architecture_answers_greedily_and_gives_its_own_logprobs(kind, options, tmp_path):
    tiny.network(kind, **options).save_pretrained(tmp_path)
    own = AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager")
    (tmp_path / "generation_config.json").write_text(json.dumps({"do_sample": True, "repetition_penalty": 9.0}))
    engine = ENGINES["torch"].load(Model.find(str(tmp_path)), ModelSettings.parse({"dtype": "float32"}), 200)
    prompts = [list(range(100, 0, -1)), list(range(100, 70, -1))]
    answer = engine.generate(prompts, 5, [])[0]
    assert own(torch.tensor([prompts[0] + answer])).logits[0, -6:-1].argmax(-1).tolist() == answer
    assert engine.generate(prompts[:1], 5, [answer[-1]]) == [answer[: answer.index(answer[-1])]]
    assert_allclose(engine.score(prompts, answer), tiny.plain_scores(own, prompts, answer), atol=1e-4)


def test_real_gpt2_relies_on_the_planted_passage(capsys):
    model = LanguageModel("distilbert/distilgpt2", method="loo", window=200)
    assert "plain forward passes, which is as exact but slower" in capsys.readouterr().err
    passages = ["Ferries need no pilot.", "A claim for pollution lapses after eleven winters.", "word " * 2000]
    found = model.attribute("When does a claim lapse?", passages, "A claim for pollution lapses after eleven winters.")
    assert (found.scores[1] > 1 > max(found.scores[::2]), found.answer.prompt.cut) == (True, 1)


@pytest.mark.parametrize(
    ("config", "method", "message"),
    [
        ({"model_type": "gemma2"}, "masked", "cannot hide tokens .* gemma2"),
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "loo", "not a language model"),
        ({"model_type": "t5", "is_encoder_decoder": True}, "loo", "not a language model"),
        ({"model_type": "llama", "architectures": ["LlamaForSequenceClassification"]}, "loo", "not a language model"),
    ],
)
def test_what_cannot_be_scored_is_refused_by_name(tmp_path, config, method, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        LanguageModel(tmp_path, engine="torch", method=method)
