import copy
import random
from itertools import pairwise

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from tiny import SMOL, network, plain_scores, question

from attrirank import LanguageModel
from attrirank.attribution.estimators import ESTIMATORS
from attrirank.engines.torch import ARCHITECTURES as TORCH_ARCHITECTURES
from attrirank.engines.torch import cache
from attrirank.engines.torch.engine import TorchEngine
from attrirank.engines.torch.flash_cache import FlashCache
from attrirank.generation.prompt import Prompt
from attrirank.models import matmul

MIXED_LAYERS = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ARCHITECTURES = [
    ("llama", {}),
    ("llama", {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 5e5, "original_max_position_embeddings": 64}}),
    ("mistral", {"sliding_window": None}),
    ("mistral", {"sliding_window": 9}),
    ("mistral", {"sliding_window": 300}),
    ("ministral", {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}),
    ("mixtral", {"sliding_window": 9}),
    ("qwen2", {}),
    ("qwen2", MIXED_LAYERS),
    ("qwen3", MIXED_LAYERS),
    ("qwen3_moe", EXPERTS | MIXED_LAYERS),
]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def case(lengths, answer_tokens, seed=0):
    """C-LIME's prompts over random passages of these lengths, and an answer."""
    rng = random.Random(seed)
    head, tail, answer, *passages = (rng.choices(range(200), k=length) for length in [5, 4, answer_tokens, *lengths])
    prompt = Prompt(head, passages, tail, [], 0)
    return [prompt.tokens(subset) for subset in ESTIMATORS["clime"].subsets(len(lengths))], answer


def engine_for(model, device="cpu", dtype=torch.float32):
    return TorchEngine(copy.deepcopy(model).to(device, dtype))


def test_every_architecture_that_is_accepted_is_tested():
    assert {kind for kind, _ in ARCHITECTURES} == set(TORCH_ARCHITECTURES)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "options"), ARCHITECTURES)
def test_scores_equal_plain_forward_passes(kind, options, device):
    model = network(kind, **options)
    prompts, answer = case([3, 290, 1, 40, 17], 7)  # branches are split, and cross forward passes
    assert_allclose(engine_for(model, device).score(prompts, answer), plain_scores(model, prompts, answer), atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "options"), ARCHITECTURES)
def test_a_batch_is_answered_as_transformers_answers_each_prompt(kind, options, device):
    model = network(kind, **options)
    prompts = case([3, 290], 1)[0]
    expected = [
        model.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False, eos_token_id=None)[0, len(ids) :]
        for ids in prompts
    ]
    assert engine_for(model, device).generate(prompts, 12, []) == [row.tolist() for row in expected]


def masked_and_removed(model, lengths, answer_tokens, device="cpu"):
    draw = random.Random(answer_tokens)
    head, tail, answer, *passages = (draw.choices(range(200), k=length) for length in [5, 1, answer_tokens, *lengths])
    scoring = [(Prompt(head, passages, tail, [], 0), answer)]
    return (ESTIMATORS[method].score(engine_for(model, device), scoring)[0] for method in ("masked", "loo"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "options"), ARCHITECTURES)
@pytest.mark.parametrize("answer_tokens", [1, 6, 300])
def test_with_one_layer_hiding_a_passage_equals_removing_it(kind, options, answer_tokens, device):
    """The first layer's keys and values depend on nothing but each token and its position."""
    one_layer = options | {"num_hidden_layers": 1, "layer_types": options.get("layer_types", [])[:1] or None}
    assert_allclose(*masked_and_removed(network(kind, **one_layer), [7, 40, 1, 3], answer_tokens, device), atol=1e-4)


def test_with_more_layers_that_holds_just_for_the_last_passage():
    masked, removed = masked_and_removed(network(), [7, 40, 3], 6)
    assert list(np.abs(masked - removed).max(axis=1) < 1e-4) == [True, False, False, True]


def test_an_answer_ends_before_its_stop_token_while_the_others_go_on():
    engine, prompts = engine_for(network()), case([3, 9], 1)[0]
    free = engine.generate(prompts, 10, [])
    stop = free[0][3]
    assert engine.generate(prompts, 10, [stop]) == [row[: row.index(stop)] if stop in row else row for row in free]


@pytest.mark.parametrize("answer_tokens", [1, 3, 300])
def test_the_mean_is_the_models_own_loss(answer_tokens):
    model = network()
    prompts, answer = case([6], answer_tokens)
    labels = torch.tensor([[-100] * len(prompts[0]) + answer])
    loss = model(torch.tensor([prompts[0] + answer]), labels=labels).loss.item()
    assert -engine_for(model).score(prompts, answer)[0].mean() == pytest.approx(loss, abs=1e-5)


def test_order_repeats_neighbours_and_earlier_generation_change_no_score():
    engine = engine_for(network())
    prompts, answer = case([8] * 4, 5)
    forward = engine.score(prompts, answer)
    assert_allclose(engine.score(prompts[::-1], answer)[::-1], forward, atol=1e-6)
    assert_allclose(engine.score(prompts * 2, answer), np.vstack([forward, forward]), atol=1e-5)
    assert_allclose(engine.score(prompts[3:4], answer), forward[3:4], atol=1e-5)
    engine.generate(prompts, 5, [])
    assert (engine.score(prompts, answer) == forward).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "options"), [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 9})])
def test_one_flash_call_a_layer_gives_what_a_call_a_branch_gives(kind, options, device, monkeypatch):
    model = network(kind, **options)
    exact, flash = engine_for(model, device), engine_for(model, device, torch.bfloat16)
    if device == "cpu":  # the bookkeeping is the same on any device; only the kernel needs a GPU
        flash = engine_for(model)
        monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", plain_flash)
        if not options:
            flash._new_cache = lambda lengths: FlashCache(lengths, model.model.rotary_emb.inv_freq)
    flash._pass_tokens = 100
    prompts, answer = case([3, 130, 1, 40], 7)
    masking = prompts[0][:-4], prompts[0][-4:], answer, [range(0), range(5, 8), range(8, 138)]
    tolerance = 1e-4 if device == "cpu" else 0.04  # a wrong key moves a log-probability by about 0.5
    assert np.abs(flash.score(prompts, answer) - exact.score(prompts, answer)).mean() < tolerance
    assert np.abs(flash.score_masked(*masking) - exact.score_masked(*masking)).mean() < tolerance
    for prompt, written in zip(prompts, flash.generate(prompts, 4, []), strict=True):
        logits = model(torch.tensor([prompt + written])).logits[0, -5:-1].detach()
        assert (logits.amax(1) - logits[range(4), written]).max() < 8 * tolerance  # near ties may go either way


def plain_flash(query, key, value, query_bounds, key_bounds, *_, scale):
    parts = []
    for asking, seen in zip(pairwise(query_bounds.tolist()), pairwise(key_bounds.tolist()), strict=True):
        q, k, v = (x[slice(*span)].transpose(0, 1) for x, span in ((query, asking), (key, seen), (value, seen)))
        mask = torch.ones(q.shape[1], k.shape[1], dtype=bool).tril(k.shape[1] - q.shape[1])
        parts.append(torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True))
    return [torch.cat(parts, dim=1).transpose(0, 1)]


def test_the_reuse_of_prefixes_is_counted():
    engine = engine_for(network())
    engine.score([[1, 2, 3, 4], [1, 2, 5]], [6, 7])
    assert engine.counts == {"tokens": 11, "cached_tokens": 2}


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_stays_near_float32(device):
    model = network(initializer_range=0.05)
    prompts, answer = case([20] * 3, 30)
    scores = engine_for(model, device, torch.bfloat16).score(prompts, answer)
    assert scores.dtype == np.float32
    assert_allclose(scores.mean(axis=1), plain_scores(model, prompts, answer).mean(axis=1), atol=0.01)


@pytest.mark.parametrize(("kind", "options"), ARCHITECTURES)
def test_in_bfloat16_a_cpu_rounds_no_token_in_or_near_the_answer(kind, options):
    model = network(kind, **options).bfloat16()
    engine, exact = engine_for(model, dtype=torch.bfloat16), engine_for(model)
    prompts, answer = case([3, 290, 9], 300)
    short = [[7] * 60, [7] * 60]  # all of it is a shared ending, as a question is
    assert_allclose(engine.score(short, answer), exact.score(short, answer), atol=1e-4)
    error = np.abs(engine.score(prompts, answer[:9]) - exact.score(prompts, answer[:9])).mean()
    assert error < 0.02
    assert error > 0 or options.get("sliding_window") == 9  # earlier tokens are rounded, if the answer can see them
    assert list(map(len, engine.generate(prompts[:2], 2, []))) == [2, 2]


def test_a_real_models_scores_in_bfloat16_agree_with_float32(smol):
    """No passage matters much here, which is when rounding shows."""
    passages = [f"Rule {number}: a claim of the kind {number} lapses after {number} years." for number in range(8)]
    [answer] = smol.answer([question(passages, "The owner of the ship pays for the whole of an oil spill.")])
    model = LanguageModel(SMOL, engine="torch", dtype="bfloat16")
    prompts = [answer.prompt.tokens(subset) for subset in ESTIMATORS["loo"].subsets(8)]
    found, expected = (one.engine.score(prompts, answer.tokens).mean(axis=1) for one in (model, smol))
    assert np.corrcoef(found, expected)[0, 1] > 0.99


@pytest.mark.parametrize("has_onednn", {False, matmul.HAS_ONEDNN})
def test_scores_are_the_same_whichever_library_multiplies(has_onednn, monkeypatch):
    for module in (matmul, cache):
        monkeypatch.setattr(module, "HAS_ONEDNN", has_onednn)
    model, draw = network("qwen2", **MIXED_LAYERS), random.Random(0)
    for seed in range(5):
        prompts, answer = case([draw.randint(1, 150) for _ in range(3)], draw.randint(1, 9), seed)
        assert_allclose(engine_for(model).score(prompts, answer), plain_scores(model, prompts, answer), atol=1e-4)


def test_logits_are_made_only_for_the_answer_and_a_few_rows_at_a_time():
    model, rows = network(), []
    engine = TorchEngine(model)
    model.lm_head.register_forward_hook(lambda _, __, logits: rows.append(len(logits)))
    engine.score(*case([60] * 10, 5))
    assert sum(rows) == 56 * 5
    rows.clear()
    engine.score(*case([1], 900))
    assert max(rows) <= 128
