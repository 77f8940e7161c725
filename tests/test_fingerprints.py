"""Pins the fingerprints and the stored keys by which a released run is resumed.

If one of these fails, users' finished work would be recomputed or lost. Change an expected value only together with a
stage's version, and say so in the changelog.
"""

import json
import tarfile
from dataclasses import fields
from pathlib import Path

import pyarrow as pa
import pytest
from runs import manifest, resume, written

from attrirank.config.settings import Config
from attrirank.config.stages import STAGE_OF
from attrirank.models.hub import Model
from attrirank.pipeline.executor import Executor
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import Output, Receipt

FIXTURES = Path(__file__).with_name("fixtures")
EXPECTED = json.loads((FIXTURES / "stored-keys.json").read_text())


class StubExecutor(Executor):
    """Writes a constant shard for each task that needs a model, so that no fingerprint depends on the hardware."""

    def __init__(self):
        super().__init__()
        self.model_tasks = []

    def perform(self, config, stage, kept, tasks, on_done):
        if not tasks[0].worker.model:
            super().perform(config, stage, kept, tasks, on_done)
            return
        self.model_tasks += tasks
        for task in tasks:
            task.shard.write(Output(pa.table({"question_id": ["q1"]})))
            on_done(task, None)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The finished format-5 run. Its pretrained re-ranker was a local directory, for which `final/` stands in."""
    with tarfile.open(FIXTURES / "run-format-5.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = tmp_path / "run"
    config = RunFolder(run).config()
    [final] = run.glob("rerankers/*/final")
    local_models = {
        config.reranker: Model(config.reranker, manifest(run)["models"][config.reranker], str(final)),
        config.audit_judge: Model(config.audit_judge, "revision", str(final)),
    }
    find_model = Model.find
    monkeypatch.setattr(Model, "find", lambda name, revision=None: local_models.get(name) or find_model(name, revision))
    return run


def read_fingerprints(run, *tables):
    return {table: [shard.fingerprint for shard in RunFolder(run).shards(table)] for table in tables}


def test_a_finished_format_5_run_resumes_to_its_report_without_running_a_model(run):
    executor = StubExecutor()
    folder = resume(run, executor=executor)
    assert (executor.model_tasks, folder.is_finished("report")) == ([], True)
    assert read_fingerprints(run, *EXPECTED["study"]) == EXPECTED["study"]
    before = written(run)
    resume(run, executor=StubExecutor())
    assert written(run) == before


def test_the_fingerprints_of_reliance_and_audits(run):
    resume(run, "attributions", executor=StubExecutor())
    assert read_fingerprints(run, "reliance", "audits") == EXPECTED["attributions"]


def test_the_fingerprints_of_labels_from_a_language_model(run):
    resume(run, "reranker", "attribute", executor=StubExecutor(), labels="reference")
    assert read_fingerprints(run, "labels") == EXPECTED["reference_labels"]


def test_every_table_has_pinned_fingerprints():
    assert {*EXPECTED["study"], *EXPECTED["attributions"]} == set(STAGE_OF)


def test_the_stored_keys_of_settings_shard_metadata_and_the_manifest(run):
    resume(run, executor=StubExecutor())
    assert set(EXPECTED["settings"]) <= set(Config.model_fields)
    assert [field.name for field in fields(Receipt)] == EXPECTED["receipt"]
    assert set(EXPECTED["manifest"]) <= set(manifest(run))
