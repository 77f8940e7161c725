"""A run with `dtype=auto` that moves to other hardware. These runs start no Ray."""

import json
import shutil

import pytest
import tiny
from runs import manifest, resume, written

from attrirank import InputError
from attrirank.config.files import load_config
from attrirank.models.machine import Machine
from attrirank.pipeline.executor import Executor


class ExecutorWithDtype(Executor):
    """Runs on a machine whose faster dtype is `dtype`, and records the dtype of each stage that has work."""

    def __init__(self, dtype):
        super().__init__()
        self._machine = lambda: Machine("cpu", dtype)
        self.stage_dtypes = {}

    def perform(self, config, stage, kept, tasks, on_done):
        self.stage_dtypes[stage.name] = config.dtype
        super().perform(config, stage, kept, tasks, on_done)


@pytest.fixture
def automatic(quick, tmp_path):
    encoder = str(tiny.save_bert(tmp_path / "encoder"))
    small = {"models": quick["models"][:1], "metrics": ["citation_em_f1"], "arms": ["untrained"], "limit": 6}
    return quick | small | {"dtype": "auto", "retriever": "hybrid", "encoder": encoder, "labels": "paper"}


def test_new_work_uses_the_new_hardwares_dtype_and_finished_work_is_kept(automatic, tmp_path):
    run = tmp_path / "run"
    resume(run, until="attribute", executor=ExecutorWithDtype("float32"), **automatic)
    (run / "attributions/tiny-000001.parquet").unlink()
    finished_first = written(run)
    config = load_config(run / "config.toml")
    assert (config.engine, config.dtype) == ("auto", "auto")

    resume(run, executor=(second := ExecutorWithDtype("bfloat16")))
    assert finished_first.items() <= written(run).items()
    assert second.stage_dtypes.keys() >= {"attribute", "train", "answer"}
    assert set(second.stage_dtypes.values()) == {"bfloat16"}
    assert [variant["dtype"] for variant in manifest(run)["resolved_settings"]] == ["float32", "bfloat16"]

    finished_all = written(run)
    resume(run, executor=(third := ExecutorWithDtype("float32")))
    assert (written(run), third.stage_dtypes) == (finished_all, {})


def test_an_explicit_dtype_keeps_only_the_work_that_was_done_in_it(automatic, tmp_path):
    run = tmp_path / "run"
    resume(run, until="generate", executor=ExecutorWithDtype("float32"), **automatic)
    resume(run, until="attribute", executor=ExecutorWithDtype("bfloat16"))
    resume(run, until="attribute", executor=(executor := ExecutorWithDtype("bfloat16")), dtype="float32")
    assert executor.stage_dtypes == {"attribute": "float32"}


def test_a_run_with_stored_explicit_values_can_be_set_to_auto_without_losing_work(automatic, tmp_path):
    run = tmp_path / "run"
    resume(run, until="generate", **automatic | {"dtype": "float32", "engine": "torch"})
    earlier_format = {key: value for key, value in manifest(run).items() if key != "resolved_settings"}
    (run / "manifest.json").write_text(json.dumps(earlier_format))
    executor = ExecutorWithDtype("bfloat16")
    resume(run, until="attribute", executor=executor, dtype="auto", engine="auto")
    assert executor.stage_dtypes == {"attribute": "bfloat16"}


@pytest.mark.parametrize("setting", ["encoder", "reranker"])
def test_int8_with_an_unsupported_model_is_refused_before_any_work(automatic, tmp_path, setting):
    model = shutil.copytree(automatic[setting], tmp_path / "decoder")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"is_decoder": True}))
    with pytest.raises(InputError, match="int8"):
        resume(tmp_path / "run", "reranker", **automatic | {"int8": True, setting: str(model)})
    assert not (tmp_path / "run").exists()


def test_more_fit_workers_than_pairs_in_a_step_are_refused_before_any_work(automatic, tmp_path):
    with pytest.raises(InputError, match="only 6 pairs"):
        resume(tmp_path / "run", "reranker", **automatic | {"fit_workers": 7})
    assert not (tmp_path / "run").exists()


def test_a_servers_answers_are_kept_when_the_dtype_changes_with_the_hardware(automatic, chatting, tmp_path):
    run = tmp_path / "run"
    served = automatic | {"models": ["large"], "server": chatting.url}
    resume(run, until="generate", executor=ExecutorWithDtype("float32"), **served)
    request_count = len(chatting.requests)
    executor = ExecutorWithDtype("bfloat16")
    resume(run, until="generate", executor=executor)
    assert (executor.stage_dtypes, len(chatting.requests)) == ({}, request_count)
