"""Starts a real vLLM on multimodal checkpoints, and checks its start-up log."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import multimodal
import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose

ANSWER = [30, 40, 50]
PASSAGE_TOKENS = 150
PASSAGES = np.random.default_rng(0).integers(20, 200, (6, PASSAGE_TOKENS)).tolist()
# The full prompt, then each leave-one-out prompt.
PROMPTS = [
    [token for index, passage in enumerate(PASSAGES) if index != omitted_index for token in passage]
    for omitted_index in (None, *range(len(PASSAGES)))
]


def score_prompts(model_directory, result_file, dtype="float32", worker_count=1):
    """Score `PROMPTS` in a new process. Return its result, its output during start-up, and its output afterwards."""
    request = {"model": str(model_directory), "dtype": dtype, "worker_count": worker_count}
    process = subprocess.run(
        [sys.executable, Path(__file__).with_name("score_prompts.py"), result_file],
        input=json.dumps(request | {"prompts": PROMPTS, "answer": ANSWER}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(process.stdout)
    process.check_returncode()
    return json.loads(result_file.read_text()), *process.stdout.split("STARTED\n")


@pytest.mark.parametrize("model_type", multimodal.CONFIGS)
def test_a_multimodal_checkpoint_scores_like_transformers_and_shares_prefixes(model_type, tmp_path):
    network = multimodal.save_checkpoint(tmp_path / "model", model_type)
    # vLLM's CPU kernel for the gated delta rule supports only bfloat16.
    dtype, tolerance = ("bfloat16", 0.1) if model_type == "qwen3_5" else ("float32", 1e-3)

    result, _, _ = score_prompts(tmp_path / "model", tmp_path / "result.json", dtype)

    assert_allclose(result["scores"], tiny.plain_scores(network, PROMPTS, ANSWER), atol=tolerance)
    shared_blocks = sum(index * PASSAGE_TOKENS // result["block_size"] for index in range(len(PASSAGES)))
    # A recurrent layer's state is not saved at every block, so a hybrid model reuses fewer than all shared blocks.
    assert result["cached_tokens"] >= 0.75 * shared_blocks * result["block_size"] > 0


@pytest.mark.parametrize("worker_count", [1, 2])
def test_vllm_logs_its_startup_on_request_and_nothing_afterwards(wide_folder, worker_count, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRIRANK_STARTUP_LOG", "1")
    result, startup_output, later_output = score_prompts(wide_folder, tmp_path / "result.json", "float32", worker_count)
    assert "Loading weights took" in startup_output
    assert "Traceback" not in startup_output
    assert " INFO " not in later_output
    assert result["log_levels"] == [logging.ERROR] * (1 + worker_count)


def test_vllm_starts_without_info_logs_by_default(wide_folder, tmp_path):
    _, startup_output, later_output = score_prompts(wide_folder, tmp_path / "result.json")
    assert " INFO " not in startup_output + later_output
