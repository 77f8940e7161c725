"""A GPU worker is offline, and has only the files that the driver downloaded."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
import tiny
from huggingface_hub import constants

from attrirank.config.settings import Config, ModelSettings
from attrirank.engines import ENGINES
from attrirank.evaluation.bertscore import BertScore
from attrirank.models.hub import Model
from attrirank.models.nli import Judge


def test_every_default_model_runs_in_an_offline_gpu_worker(tmp_path, monkeypatch):
    config, cache = Config(), tmp_path / "hub"
    names = [config.encoder, config.reranker, config.judge, config.audit_judge, config.bertscore_model, tiny.SMOL]
    for name in names:
        repository = Path(Model.find(name).folder()).parents[1]
        shutil.copytree(repository, cache / repository.name, copy_function=os.symlink)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    models = {name: asdict(Model.find(name).downloaded()) for name in names}

    # A host may enable Hub kernels, and this process's own USE_HUB_KERNELS must not hide a fault in the worker.
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(cache), "USE_HUB_KERNELS": "1"}
    environment["KERNELS_CACHE"] = str(cache)
    command = [sys.executable, Path(__file__).with_name("mock_gpu_worker.py"), json.dumps(models)]
    worker = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)

    outcomes = json.loads(worker.stdout)
    assert outcomes
    assert outcomes == dict.fromkeys(outcomes, "ok")


@pytest.mark.parametrize("attention", ["flash_attention_2", "kernels-community/flash-attn2"])
@pytest.mark.parametrize("kind", ["judge", "bertscore", "language_model"])
def test_an_attention_kernel_named_in_config_json_is_not_downloaded(kind, attention, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    if kind == "language_model":
        tiny.network().save_pretrained(tmp_path)
    else:
        tiny.save_bert(tmp_path, ["neutral", "entailment"])
    config_file = tmp_path / "config.json"
    config_file.write_text(json.dumps(json.loads(config_file.read_text()) | {"attn_implementation": attention}))
    model = Model.find(str(tmp_path))

    if kind == "judge":
        assert len(Judge(model, "float32").relations([("a b", "a")])) == 1
    elif kind == "bertscore":
        assert BertScore(model, 1, "float32").f1([("a b", "a b")]) == pytest.approx([1])
    else:
        engine = ENGINES["torch"].load(model, ModelSettings.parse({"dtype": "float32"}), 100)
        assert engine.score([[1, 2]], [3]).shape == (1, 1)
