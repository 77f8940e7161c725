"""Jobs on a real Ray of a head and two worker nodes, with a real S3 store."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from command import EXAMPLE, assert_loopback
from runs import assert_same_rows, column, manifest, rows
from servers import Cluster, running_cluster, wait_for

from attrirank import TrainedRun
from attrirank.runs.status import read_last_status
from attrirank.storage.location import Location

pytestmark = pytest.mark.cluster

INPUTS = ["--corpus", EXAMPLE / "corpus.jsonl", "--questions", EXAMPLE / "questions.jsonl"]
QUICK = ["--set=retriever=bm25", "--until=ingest"]


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def hiding():
    """A command's prefix, under which a folder is another, empty one: as if on another machine."""
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    return lambda folder: ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]


@pytest.fixture(scope="module")
def whole(cluster, s3, options, finished, tmp_path_factory):
    """A whole run in the store, from inputs that are gone once they are submitted. It was stopped once."""
    laptop, out = tmp_path_factory.mktemp("laptop"), s3.folder()
    shutil.copytree(EXAMPLE, laptop / "data", ignore=shutil.ignore_patterns("answers.jsonl"))  # it has a question too
    (laptop / "data" / "unrelated.bin").write_bytes(os.urandom(150_000_000))
    stopped = cluster.submit("--out", out, *options, "--set=corpus=data", "--set=questions=data", cwd=laptop)
    shutil.rmtree(laptop / "data")
    wait_for(lambda: "attribute tiny: 4 of" in cluster.log(stopped) or "Error" in cluster.log(stopped))
    seen = {"status": cluster("status", stopped), "running": cluster("collect", stopped, "--out", laptop / "early")}
    seen["second"] = cluster.log(second) if cluster.ended(second := cluster.submit("--out", out)) == "failed" else ""
    seen["titles"], seen["addresses"] = titles_and_addresses(cluster)
    seen["stop"] = cluster("stop", stopped)
    seen["stopped"] = cluster("collect", stopped, "--out", laptop / "early")
    job = cluster.submit("--out", out)
    collected = cluster("collect", job, "--out", laptop / "run", "--wait", "--address", cluster.url)
    assert collected.status == 0, collected.stderr
    return seen | {"job": job, "out": out, "run": laptop / "run"}


def titles_and_addresses(cluster):
    titles, pids = [], {process.pid for process in cluster.processes()}
    for process in psutil.process_iter(["cmdline"]):
        titles += process.info["cmdline"] or [] if process.pid in pids else []
    sockets = [socket for socket in psutil.net_connections() if socket.pid in pids]
    return titles, {address.ip for socket in sockets for address in (socket.laddr, socket.raddr) if address}


def test_a_stopped_job_resumes_and_is_collected_with_the_rows_of_a_local_run(whole, finished):
    assert_same_rows(whole["run"], finished[0])
    assert (whole["run"] / "report.html").exists()
    assert "report: " in (whole["run"] / "logs/002-driver.log").read_text()
    for folder in (whole["run"], str(whole["out"])):
        assert (
            TrainedRun(folder, order="reranked").rerank(
                "Who needs a pilot?", ["Wages rank first.", "Ferries need no pilot."]
            )[0][0]
            == 1
        )


def test_only_what_ingest_reads_is_uploaded(cluster, whole):
    sent = {file.name for file in cluster.logs.parent.glob("runtime_resources/*/*/inputs/**/*") if file.is_file()}
    assert sent == {"corpus.jsonl", "questions.jsonl"}
    assert manifest(whole["run"])["stages"]["ingest"]["counts"]["passages"] == 24


def test_status_gives_the_state_and_each_stage(cluster, whole):
    lines = whole["status"].stdout.splitlines()
    assert lines[0].endswith(": running")
    assert [line.partition(":")[0] for line in lines[2:5]] == ["ingest", "index", "retrieve"]
    assert lines[5].startswith("attribute")
    assert whole["stop"].stdout.endswith(": stopped\n")
    assert [line.split()[1] for line in cluster("jobs").stdout.splitlines() if whole["job"] in line] == ["succeeded"]
    assert "Citation EM F1" in cluster("logs", whole["job"]).stdout


def test_a_second_driver_is_refused(whole):
    assert "Another process is working on" in whole["second"]


def test_a_running_stopped_failed_and_unknown_job_each_have_their_own_message(cluster, whole, tmp_path):
    job = cluster.submit("--out", tmp_path / "run", "--corpus=file:///nowhere", "--questions", EXAMPLE, *QUICK)
    failed = cluster("collect", job, "--out", tmp_path / "copy", "--wait")
    unknown = cluster("collect", "nothing", "--out", tmp_path / "copy")
    expected = [
        (1, "is still running"),
        (1, "was stopped"),
        (1, "file:///nowhere does not exist"),
        (2, "no job nothing"),
    ]
    for outcome, (status, words) in zip([whole["running"], whole["stopped"], failed, unknown], expected, strict=True):
        assert (outcome.status, words in outcome.stderr, outcome.stdout) == (status, True, ""), outcome.stderr
    assert not (tmp_path / "copy").exists()
    assert [path.name for path in (whole["run"].parent / "early").iterdir()] == ["logs"]


def test_no_token_or_key_reaches_a_log_a_run_or_a_command_line(cluster, s3, whole):
    files = [
        *cluster.logs.rglob("*"),
        *whole["run"].glob("*"),
        *whole["run"].glob("logs/*"),
        *cluster.folder.rglob("*.log"),
    ]
    texts = [file.read_bytes() for file in files if file.is_file()] + [" ".join(whole["titles"]).encode()]
    assert not any(secret.encode() in text for secret in (s3.secret, cluster.state["token"]) for text in texts)
    for path in [cluster.folder / "state/attrirank", *(cluster.folder / "state/attrirank").iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_the_cluster_stays_on_loopback_and_needs_its_token(cluster, whole, tmp_path):
    assert_loopback(whole["addresses"])
    stranger = cluster.environment | {"XDG_STATE_HOME": str(tmp_path), "RAY_ADDRESS": "http://127.0.0.1:9"}
    refused = cluster("jobs", "--address", cluster.url, env=stranger)
    assert (refused.status, "needs its token" in refused.stderr) == (2, True)
    assert (
        cluster("jobs", "--address", cluster.url, env=stranger | {"RAY_AUTH_TOKEN": cluster.state["token"]}).status == 0
    )
    assert cluster("cluster", "up").stdout == cluster.url + "\n"


def test_folds_are_trained_again_on_stored_attributions_and_only_they_are_fetched(cluster, whole, tmp_path):
    copy = shutil.copytree(whole["run"], tmp_path / "run")
    before = (copy / "attributions/tiny-000000.parquet").stat().st_mtime_ns
    job = cluster.submit("--out", whole["out"], "--only=train", "--set=folds=2")
    assert cluster("collect", job, "--out", copy, "--wait").status == 0
    assert sorted(path.parent.name for path in copy.glob("rerankers/tiny/*/fit.json")) == ["final", "fold-0", "fold-1"]
    assert (copy / "attributions/tiny-000000.parquet").stat().st_mtime_ns == before
    assert TrainedRun(copy).search("Who needs a pilot?")


def test_a_run_on_the_clusters_disk_is_collected_through_the_jobs_api(cluster, s3, hiding, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    Location.of(EXAMPLE / "corpus.jsonl").copy(corpus := s3.folder() / "corpus.jsonl")
    job = cluster.submit("--out", disk / "run", *INPUTS, f"--set=corpus={corpus}", *QUICK, prefix=hiding(disk))
    assert cluster("collect", job, "--out", tmp_path / "copy", "--wait", prefix=hiding(disk)).status == 0
    assert len(rows(tmp_path / "copy", "passages")) == 24
    damaged = tmp_path / "copy/questions/000001.parquet"
    damaged.write_bytes(b"cut off")
    assert cluster("collect", job, "--out", tmp_path / "copy").status == 0
    assert column(rows(tmp_path / "copy", "questions"), "question_id") == [f"q{number}" for number in range(1, 11)]
    (disk / "run/passages/000000.parquet").write_bytes(b"changed")
    refused = cluster("collect", job, "--out", tmp_path / "second")
    assert (refused.status, "does not match its checksum" in refused.stderr) == (1, True)
    assert not (tmp_path / "second/manifest.json").exists()
    assert (cluster("collect", job, "--out", disk / "run").status, (disk / "run/manifest.json").exists()) == (2, True)


def test_inputs_too_large_to_upload_are_staged_in_the_store(cluster, s3, tmp_path):
    with (tmp_path / "corpus.jsonl").open("w") as corpus:
        corpus.writelines(json.dumps({"id": n, "text": os.urandom(1_000_000).hex()}) + "\n" for n in range(95))
    (tmp_path / "questions.csv").write_text("question\nWhy?\n")
    inputs = ["--corpus", tmp_path / "corpus.jsonl", "--questions", tmp_path / "questions.csv", *QUICK]
    refused = cluster("submit", "--out", tmp_path / "run", *inputs)
    assert (refused.status, "that a job can carry" in refused.stderr) == (2, True)
    job = cluster.submit("--out", out := s3.folder(), *inputs)
    assert cluster.ended(job) == "succeeded"
    assert ("passages: 95" in cluster.log(job), (out / "staged").files()) == (True, {})


def test_a_job_joins_its_own_head_when_the_machine_has_another(cluster, tmp_path):
    other = Cluster(tmp_path)
    try:
        for head in (cluster, other):
            job = head.submit("--out", tmp_path / "run", "--corpus=file:///nowhere", "--questions", EXAMPLE, *QUICK)
            assert wait_for(lambda head=head, job=job: "does not exist" in head.log(job), 120)
            assert (head.logs / "attrirank-runs" / job).is_symlink()
    finally:
        other("cluster", "down")


def test_bad_local_input_is_refused_before_a_job_starts(cluster, tmp_path):
    (tmp_path / "questions.jsonl").write_text('{"question": "Why?", "gold": ["unknown"]}')
    refused = cluster("submit", "--out", tmp_path / "run", *INPUTS[:2], "--questions", tmp_path / "questions.jsonl")
    assert (refused.status, "unknown is not in the corpus" in refused.stderr, refused.stdout) == (2, True, "")


def test_a_pool_grows_as_nodes_join(tmp_path):
    """The autoscaler's part is played here: each node joins once the pool is waiting for it."""
    with running_cluster(tmp_path, node_count=1) as cluster:
        command = [sys.executable, Path(__file__).with_name("growing_pool.py"), tmp_path]
        environment = cluster.ray_environment | {"RAY_ADDRESS": cluster.state["gcs"]}
        with subprocess.Popen(command, env=environment) as driver:
            wait_for(lambda: list(tmp_path.glob("started-*")) or driver.poll() is not None)
            assert not list(tmp_path.glob("out/*"))
            cluster.add_node()
        assert driver.returncode == 0
    assert len(set(column(rows(tmp_path, "out"), "node_id"))) == 2


def test_an_autoscaled_job_waits_for_its_first_gpu_node(cluster, options, tmp_path):
    growing = ["--set=autoscale=true", "--set=workers=3", "--set=device=gpu", "--set=retriever=bm25"]
    job = cluster.submit("--out", tmp_path / "run", *options, *growing, "--until=retrieve")
    wait_for(lambda: "still working" in cluster.log(job) or "Error" in cluster.log(job))
    assert (cluster("status", job).stdout.splitlines()[0], (tmp_path / "run").exists()) == (f"{job}: running", False)
    node = cluster.add_node(gpus=1)
    assert cluster.ended(job) == "succeeded", cluster.log(job)
    cluster.remove_node(node)


def test_a_failed_jobs_logs_are_collected_and_its_status_names_them(cluster, s3, options, tiny_folder, tmp_path):
    broken = shutil.copytree(tiny_folder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"not weights")
    settings = [*options, f"--set=models={broken}", "--set=retriever=bm25", "--until=generate"]
    job = cluster.submit("--out", out := s3.folder(), *settings)
    outcome = cluster("collect", job, "--out", tmp_path / "copy", "--wait")
    assert (outcome.status, str(tmp_path / "copy/logs") in outcome.stderr) == (1, True)
    [failure, *_] = read_last_status(out).failures
    assert "SafetensorError" in (tmp_path / "copy/logs" / failure.log_file).read_text()
    assert "ingest: " in (tmp_path / "copy/logs/001-driver.log").read_text()
    assert f"{out}/logs/{failure.log_file}" in cluster("status", job).stdout


def test_a_path_that_a_node_does_not_share_is_refused_before_any_work(cluster, hiding, tmp_path):
    node = cluster.add_node(prefix=hiding(tmp_path))
    job = cluster.submit("--out", tmp_path / "run", *INPUTS, *QUICK)
    assert (cluster.ended(job), "does not share" in cluster.log(job)) == ("failed", True)
    assert list(tmp_path.iterdir()) == []
    cluster.remove_node(node)
