import os
import shutil
from pathlib import Path

import pytest
import tiny
from command import EXAMPLE, attrirank

from attrirank import LanguageModel

SUITES = {"vllm_suite": "ATTRIRANK_VLLM_SUITE", "drills": "ATTRIRANK_DRILLS"}
collect_ignore = [folder for folder, variable in SUITES.items() if not os.environ.get(variable)]
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # threads that spin would slow the other pytest worker many times


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark the browser tier, and keep the tests that share a slow fixture or start Ray in one pytest worker."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        if config.pluginmanager.hasplugin("xdist"):
            uses_ray = (
                "finished" in item.fixturenames or item.get_closest_marker("cluster") or "drills" in item.path.parts
            )
            item.add_marker(pytest.mark.xdist_group("ray" if uses_ray else item.path.stem))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.save_language_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def wide_folder(tmp_path_factory):
    """A random model whose heads are wide enough for vLLM's kernels."""
    shape = {"hidden_size": 128, "head_dim": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    return tiny.save_language_model(tmp_path_factory.mktemp("model"), initializer_range=0.08, **shape)


@pytest.fixture(scope="session")
def tiny_model(tiny_folder):
    return LanguageModel(tiny_folder, engine="torch", dtype="float32", answer_tokens=6)


@pytest.fixture(scope="session")
def smol():
    return LanguageModel(tiny.SMOL, engine="torch", dtype="float32", answer_tokens=24)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.exists():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def settings(tiny_folder, tmp_path_factory):
    """The bundled example, with the real encoder and re-ranker, two random language models and random judges."""
    folder = tmp_path_factory.mktemp("models")
    return {
        "corpus": str(EXAMPLE / "corpus.jsonl"),
        "questions": str(EXAMPLE / "questions.jsonl"),
        "models": [str(tiny_folder), str(tiny.save_language_model(folder / "other", seed=1))],
        "judge": str(tiny.save_bert(folder / "judge", ["other", "entailment"])),
        "audit_judge": str(tiny.save_bert(folder / "auditor", ["entailment", "neutral", "contradiction"])),
        "bertscore_model": str(tiny.save_bert(folder / "encoder")),
        "bertscore_layer": 1,
        "batch_size": 24,  # two questions a step, so that each of two workers that share a fit has one
    } | {"pool": 8, "top_k": 3, "answer_tokens": 6, "dtype": "float32", "epochs": 1, "device": "cpu"}


@pytest.fixture(scope="session")
def options(settings):
    """Those settings for a command."""
    return [f"--set={name}={','.join(value) if name == 'models' else value}" for name, value in settings.items()]


@pytest.fixture(scope="session")
def tiny_reranker(tmp_path_factory):
    return str(tiny.save_bert(tmp_path_factory.mktemp("models") / "ce", ["score"]))


@pytest.fixture
def quick(settings, tiny_reranker, tmp_path):
    """Settings with no real model, and with inputs that a test may change."""
    inputs = {name: shutil.copy(settings[name], tmp_path) for name in ("corpus", "questions")}
    return settings | inputs | {"reranker": tiny_reranker, "retriever": "bm25", "folds": 2}


@pytest.fixture(scope="session")
def finished(options, tmp_path_factory):
    """The folder and the outcome of one whole run."""
    folder = tmp_path_factory.mktemp("runs") / "whole"
    outcome = attrirank("run", "--out", folder, *options)
    assert outcome.status == 0, outcome.stderr
    return folder, outcome
