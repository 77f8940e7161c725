"""The engine for servers against vLLM's own server, on loopback."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose
from servers import free_ports, kill_tree, listens, wait_for

from attrirank import LanguageModel, RunError
from attrirank.engines.openai.client import KEY_VARIABLE
from attrirank.engines.vllm.engine import ENVIRONMENT

KEY = "made-up-for-a-test"
PASSAGES = [f"Rule {number}: a claim of the kind {number} lapses after {number} years." for number in range(3)]


@pytest.fixture(scope="module")
def server():
    [port] = free_ports(1)
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", tiny.SMOL, "--dtype", "float32"]
    command += ["--served-model-name", tiny.SMOL, "alias", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--max-model-len", "1024", "--enforce-eager"]
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT | {"VLLM_API_KEY": KEY}) as process:
        try:
            wait_for(lambda: process.poll() is not None or listens("127.0.0.1", port))
            assert process.poll() is None
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            kill_tree(process.pid)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)


def test_it_writes_and_scores_as_the_torch_engine_does(server, smol):
    served = LanguageModel("alias", server=server, tokenizer=tiny.SMOL, answer_tokens=24)
    for answer in (None, " It lapses after 3 years, 三年."):
        arguments = "When does a claim of the kind 2 lapse? <|im_end|>", PASSAGES, answer
        found, expected = served.attribute(*arguments), smol.attribute(*arguments)
        assert (found.answer, served.notes) == (expected.answer, [])
        assert_allclose(found.logprobs, expected.logprobs, atol=1e-3)
        assert np.ptp(expected.scores) > 0.01


def test_its_chat_gives_the_same_answer_for_a_local_model_to_attribute(server, smol, tiny_folder):
    served = LanguageModel("alias", server=server, attributor=str(tiny_folder), answer_tokens=24)
    found, tokenizer = served.attribute("When does a claim of the kind 2 lapse?", PASSAGES), tiny.smol_tokenizer()
    # The server tokenises the prompt's text whole, where the torch engine does so a passage at a time.
    prompt = tokenizer.encode(tokenizer.decode(found.answer.prompt.tokens()), add_special_tokens=False)
    [expected] = smol.engine.generate([prompt], 24, [tokenizer.eos_token_id])
    assert (found.answer.written, len(found.scores)) == (tokenizer.decode(expected), 3)
    assert "only answers" in served.notes[0]


def test_its_refusals_are_named(server, monkeypatch):
    with pytest.raises(RunError, match="check the name other"):
        LanguageModel("other", server=server)
    with pytest.raises(RunError, match=r"400 Bad Request: .*the limit is 1024 tokens"):
        LanguageModel(tiny.SMOL, server=server).attribute("When?", ["word " * 1100], "Never.")
    monkeypatch.setenv(KEY_VARIABLE, "wrong")
    with pytest.raises(RunError, match="did not accept the key"):
        LanguageModel("alias", server=server)
