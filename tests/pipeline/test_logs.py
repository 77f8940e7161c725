"""A run's logs and status record. These runs start no Ray."""

import json
import os
from pathlib import Path

import pytest
from command import attrirank
from runs import resume, rows

from attrirank import InputError, RunError
from attrirank.commands.status import describe_run
from attrirank.models.gpu_usage import GpuUsage
from attrirank.pipeline.measurements import StageMeasurements
from attrirank.pipeline.stages import attribute
from rayjobs.cluster.local_ray import _private_home


@pytest.fixture
def overlap(quick):
    return quick | {"labels": "overlap", "models": ["a/model"]}


def read_logs(run):
    return "".join(file.read_text() for file in (run / "logs").iterdir())


def test_a_failure_names_a_log_that_has_the_traceback_and_no_user_text_or_key(overlap, tmp_path, monkeypatch):
    def fail_with_text(_, pool, *others):
        [row, *_] = pool.read().to_pylist()
        raise ValueError(f"cannot label {row['text']} for {row['question']} with {os.environ['HF_TOKEN']}")

    monkeypatch.setenv("HF_TOKEN", "a-private-token")
    monkeypatch.setattr(attribute, "label", fail_with_text)
    run = tmp_path / "run"
    with pytest.raises(RunError) as raised:
        resume(run, "reranker", **overlap)
    log = Path(str(raised.value).rpartition("See ")[2]).read_text()
    assert all(part in log for part in ("Traceback", "in fail_with_text", "ValueError: cannot label [redacted]"))
    texts = [row["text"][:30] for row in rows(run, "passages")] + [
        row["question"][:30] for row in rows(run, "questions")
    ]
    assert [text for text in [*texts, "a-private-token"] if text in read_logs(run)] == []
    lines = describe_run(str(run))
    assert lines[0] == f"{run}: failed"
    assert any(line.startswith("failure in labels/model-000000.parquet: ValueError") for line in lines)
    assert "not finished: generate, attribute, train, rerank, evaluate, report" in lines
    assert any(line.startswith("error: ") and "ValueError" in line for line in lines)


def test_a_refused_input_file_is_not_quoted_in_the_log(overlap, tmp_path):
    (corpus := tmp_path / "corpus.csv").write_text("id,text\nQuillfeather,One.\nQuillfeather,Two.\n")
    with pytest.raises(InputError, match="Quillfeather"):
        resume(tmp_path / "run", "reranker", **overlap | {"corpus": str(corpus)})
    assert "An input was refused" in read_logs(tmp_path / "run")
    assert "Quillfeather" not in read_logs(tmp_path / "run")


def test_each_attempt_has_its_own_log_and_a_users_files_there_are_kept(overlap, tmp_path):
    run = tmp_path / "run"
    (run / "logs").mkdir(parents=True)
    (run / "logs/slurm.out").write_text("Mine.")
    for until in ("ingest", "retrieve"):
        resume(run, "reranker", until, **overlap)
    assert "retrieve: " not in (run / "logs/001-driver.log").read_text()
    assert "retrieve: " in (run / "logs/002-driver.log").read_text()
    assert (run / "logs/slurm.out").read_text() == "Mine."


def test_a_run_in_an_object_store_has_logs_and_a_status(overlap, s3):
    resume(run := s3.folder(), "reranker", "retrieve", **overlap)
    assert b"retrieve: " in (run / "logs/001-driver.log").read_bytes()
    assert describe_run(str(run))[0] == f"{run}: succeeded"


@pytest.mark.parametrize("change", [{"pid": 2**22 + 1}, {"host": "another", "updated_at": 0}])
def test_a_run_whose_driver_was_killed_is_shown_as_interrupted(overlap, tmp_path, change):
    resume(run := tmp_path / "run", "reranker", "ingest", **overlap)
    file = run / "logs/001-status.json"
    running = json.loads(file.read_text()) | {"state": "running"}
    file.write_text(json.dumps(running))
    assert describe_run(str(run))[0] == f"{run}: running"
    file.write_text(json.dumps(running | change))
    assert describe_run(str(run))[0] == f"{run}: interrupted"


def test_the_log_level_changes_what_is_printed_and_the_log_keeps_at_least_info(overlap, tmp_path):
    inputs = ["--corpus", overlap["corpus"], "--questions", overlap["questions"], "--set=retriever=bm25"]
    arguments = ["run", "--out", tmp_path / "run", *inputs]
    quiet = attrirank("--log-level", "WARNING", *arguments, "--until=ingest")
    assert (quiet.status, quiet.stderr) == (0, "")
    assert "INFO ingest: " in (tmp_path / "run/logs/001-driver.log").read_text()
    verbose = attrirank("--log-level=debug", *arguments, "--until=index")
    assert "terms/000000.parquet is finished" in verbose.stderr
    assert "DEBUG index: " in (tmp_path / "run/logs/002-driver.log").read_text()


def test_status_of_a_directory_that_is_no_run_is_an_input_error(tmp_path):
    assert attrirank("status", tmp_path).status == 2


def test_gpu_figures_are_the_mean_over_samples_and_the_largest_peak():
    measurements = StageMeasurements()
    measurements.add_pool(3, [GpuUsage(30, 27, 2**30), GpuUsage(10, 5, 2**31), GpuUsage()])
    expected = {"startup_seconds": 3, "gpu_utilization": 0.8, "gpu_peak_memory_bytes": 2**31}
    assert measurements.summarize(10) == expected


def test_local_workers_see_the_users_credentials_in_their_private_home(tmp_path, monkeypatch):
    (token := tmp_path / "real/.aws/sso/cache/token.json").parent.mkdir(parents=True)
    token.write_text("credentials")
    (tmp_path / "real/ray_bootstrap_config.yaml").write_text("provider: aws")
    monkeypatch.setenv("HOME", str(tmp_path / "real"))
    home = Path(_private_home(tmp_path / "private")["HOME"])
    assert (home / ".aws/sso/cache/token.json").read_text() == "credentials"
    assert (home / "ray_bootstrap_config.yaml").read_text() == "{}"
    assert (tmp_path / "real/ray_bootstrap_config.yaml").read_text() == "provider: aws"
