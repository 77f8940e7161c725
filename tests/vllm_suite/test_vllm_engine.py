"""The vLLM engine against a real vLLM. Start it with the `run` script beside this file."""

import ipaddress
import json
import shutil
from pathlib import Path

import mistral_common
import numpy as np
import psutil
import pytest
import tiny
import vllm
from numpy.testing import assert_allclose
from transformers import AutoTokenizer

from attrirank import LanguageModel

PASSAGES = [f"Rule {number}: a claim of the kind {number} lapses after {number} years. " * 4 for number in range(10)]


@pytest.fixture(scope="module")
def replies():
    """Of the last call, each with its request."""
    return []


@pytest.fixture(scope="module")
def on_vllm(wide_folder, replies):
    class WatchedLLM(vllm.LLM):
        def generate(self, prompts, requests, **options):
            answered = super().generate(prompts, requests, **options)
            replies[:] = zip(answered, requests, strict=True)
            return answered

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vllm, "LLM", WatchedLLM)
        return LanguageModel(wide_folder, engine="vllm", dtype="float32", answer_tokens=8)


@pytest.fixture(scope="module")
def on_torch(wide_folder):
    return LanguageModel(wide_folder, engine="torch", dtype="float32", answer_tokens=8)


def test_both_engines_get_the_same_ids_and_give_the_same_scores(on_vllm, on_torch, replies):
    arguments = "When? <|im_end|>", PASSAGES, "It lapses after three years, 三年."
    found, expected = on_vllm.attribute(*arguments), on_torch.attribute(*arguments)
    assert found.answer == expected.answer
    assert found.logprobs.shape[0] == 56
    assert_allclose(found.logprobs, expected.logprobs, atol=1e-3)
    assert_allclose(found.scores, expected.scores, atol=1e-4)
    assert np.ptp(expected.scores) > 0.01
    for reply, request in replies:
        assert request.prompt_logprob_start == len(reply.prompt_token_ids) - len(found.answer.tokens) - 1


def test_most_of_the_prompts_come_from_the_cache(on_vllm, replies):
    on_vllm.attribute("When?", PASSAGES, "After a year.")
    cached = sum(reply.num_cached_tokens for reply, _ in replies)
    assert cached > 0.5 * sum(len(reply.prompt_token_ids) for reply, _ in replies)


def test_both_engines_write_the_same_answer_and_score_it_straight_after(on_vllm, on_torch):
    found, expected = on_vllm.attribute("When?", PASSAGES[:3]), on_torch.attribute("When?", PASSAGES[:3])
    assert found.answer.tokens == expected.answer.tokens
    assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_both_engines_give_the_same_labels(on_vllm, on_torch, replies):
    question, answer = tiny.question([PASSAGES[0], *PASSAGES[:3]]), on_torch.prompts.answer("After three years.")
    asked = [(question, answer), (tiny.question(PASSAGES[4:6]), answer[:2])]
    for found, expected in zip(on_vllm.attribute_alone(asked), on_torch.attribute_alone(asked), strict=True):
        assert_allclose(found[1], expected[1], atol=1e-3)
        assert np.ptp(expected[1]) > 0.01
    assert len(replies) == 4 + 3  # both questions went to vLLM together


def test_an_answer_ends_before_its_stop_token(on_vllm):
    [free] = on_vllm.engine.generate([[5, 6, 7]], 8, [])
    assert on_vllm.engine.generate([[5, 6, 7]], 8, [free[4]]) == [free[: free.index(free[4])]]


@pytest.mark.parametrize("answer", [[77], [77, 500, 9]])
def test_the_order_of_subsets_changes_no_score(on_vllm, on_torch, answer):
    prompt = on_torch.prompt_for(tiny.question([PASSAGES[0]] * 2 + PASSAGES[1:3]))
    prompts = [prompt.tokens(subset) for subset in [(), (0,), (1,), (3,), (2, 3)]]
    expected = on_torch.engine.score(prompts, answer)
    assert_allclose(on_vllm.engine.score(prompts, answer), expected, atol=1e-3)
    assert_allclose(on_vllm.engine.score(prompts[::-1], answer)[::-1], expected, atol=1e-3)


def test_a_prompt_that_fills_the_window_is_scored(on_vllm, on_torch):
    arguments = "When?", ["word " * 3000], "Never."
    assert_allclose(on_vllm.attribute(*arguments).scores, on_torch.attribute(*arguments).scores, atol=1e-4)


def test_a_mistral_model_that_has_its_own_tokenizer_format_gets_the_usual_one(wide_folder, tmp_path):
    """vLLM installs mistral-common, which transformers then prefers."""
    folder = shutil.copytree(wide_folder, tmp_path / "mistral")
    shutil.copy(next(Path(mistral_common.__file__).with_name("data").glob("tekken*.json")), folder / "tekken.json")
    for name, changes in (("config", {"model_type": "mistral"}), ("tokenizer_config", {"tokenizer_class": None})):
        file = folder / f"{name}.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    assert type(AutoTokenizer.from_pretrained(folder)).__name__ == "MistralCommonBackend"
    assert len(LanguageModel(folder, engine="torch").attribute("When?", PASSAGES[:2], "Soon.").scores) == 2


def test_vllm_stays_on_loopback(on_vllm):
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        for connection in process.net_connections():
            if connection.status == psutil.CONN_LISTEN:
                assert ipaddress.ip_address(connection.laddr.ip).is_loopback
