"""Slow fault drills, on a real Ray of a head and two worker nodes. Each run must end with a clean run's rows."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
import tiny
from command import EXAMPLE, attrirank
from runs import assert_same_rows, manifest, written
from servers import find_processes, running_cluster, wait_for

STAGES = ("index", "retrieve", "generate", "attribute", "train", "rerank", "answer", "evaluate")
QUICK_STAGES = STAGES[:2]


@pytest.fixture(scope="module")
def small(options, tiny_folder, tmp_path_factory):
    """One random model, and a shard a question, so that every stage has several.

    The corpus is too large for the driver to search by itself.
    """
    folder = tmp_path_factory.mktemp("inputs")
    filler = "".join(json.dumps({"id": f"filler-{n}", "text": f"Note {n}."}) + "\n" for n in range(2100))
    (corpus := folder / "corpus.jsonl").write_text((EXAMPLE / "corpus.jsonl").read_text() + filler)
    models = {"encoder": tiny.save_bert(folder / "encoder"), "reranker": tiny.save_bert(folder / "ce", ["score"])}
    settings = models | {"models": tiny_folder, "shard_size": 1, "arms": "untrained", "epochs": 20, "answer_tokens": 30}
    return [*options, f"--set=corpus={corpus}", *(f"--set={name}={value}" for name, value in settings.items())]


@pytest.fixture(scope="module")
def clean(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    assert attrirank("run", "--out", folder, *small).status == 0
    return folder


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def at_work(cluster):
    """The workers that are in the middle of a task, each with its node."""
    return [
        (node, worker) for node in cluster.nodes for worker in find_processes([node], ").submit", "::RayTrainWorker")
    ]


def kill_an_actor(cluster):
    wait_for(lambda: at_work(cluster), 30)[0][1].kill()


def kill_a_node(cluster):
    cluster.remove_node(wait_for(lambda: at_work(cluster), 30)[0][0])


def kill_the_driver(cluster):
    for driver in find_processes([cluster.head], "rayjobs.cluster.entry"):
        with suppress(psutil.NoSuchProcess):
            driver.send_signal(signal.SIGKILL)


def interrupt(cluster, out, job, stage, fault):
    """The fault comes once the stage has kept some work, except in those that have only a task or two."""
    before = len(written(out))
    wait_for(lambda: f"\n{stage}" in cluster.log(job) or "Error" in cluster.log(job))
    wait_for(lambda: stage in QUICK_STAGES or len(written(out)) > before or "Error" in cluster.log(job))
    assert f"\n{stage}" in cluster.log(job), cluster.log(job)
    fault(cluster)


@pytest.mark.parametrize("fault", [kill_an_actor, kill_a_node, kill_the_driver])
def test_a_fault_in_each_stage_loses_and_repeats_nothing(cluster, small, clean, tmp_path, fault):
    out, kept = tmp_path / "run", {}
    for stage in STAGES:
        interrupt(cluster, out, job := cluster.submit("--out", out, *small, "--until", stage), stage, fault)
        kept = written(out) | kept
        state = cluster.ended(job)
        while len(cluster.nodes) < 2:
            cluster.add_node()
        print(fault.__name__, stage, state, time.strftime("%X"), flush=True)
        if state != "succeeded":
            assert fault is kill_the_driver, cluster.log(job)
            job = cluster.submit("--out", out, "--until", stage)
            assert cluster.ended(job) == "succeeded", cluster.log(job)
    assert cluster.ended(cluster.submit("--out", out)) == "succeeded"
    assert kept.items() <= written(out).items()
    assert_same_rows(out, clean)


def test_losing_every_node_ends_the_job_with_that_cause(cluster, small, tmp_path):
    job = cluster.submit("--out", tmp_path / "run", *small)
    wait_for(lambda: at_work(cluster))
    for node in list(cluster.nodes):
        cluster.remove_node(node)
    assert (cluster.ended(job), "worker" in cluster.log(job).rpartition("Error: ")[2]) == ("failed", True)
    for _ in range(2):
        cluster.add_node()


def test_an_outage_of_the_store_loses_nothing(cluster, s3, small, clean, tmp_path):
    job = cluster.submit("--out", out := s3.folder(), *small)
    wait_for(lambda: (out / "generations").files())
    s3.stop()
    time.sleep(15)
    s3.start()
    if cluster.ended(job) != "succeeded":
        print(cluster.log(job))
        job = cluster.submit("--out", out)
    assert cluster("collect", job, "--out", tmp_path / "run", "--wait").status == 0
    assert_same_rows(tmp_path / "run", clean)


def test_a_full_disk_is_named_and_blames_no_question(small, clean, tmp_path):
    if os.geteuid():
        pytest.skip("needs root, to mount a small disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "none", tmp_path], check=True)
    try:
        assert attrirank("run", "--out", tmp_path / "run", *small, "--until", "retrieve").status == 0
        room = shutil.disk_usage(tmp_path).used + 200_000
        subprocess.run(["mount", "-o", f"remount,size={room}", tmp_path], check=True)
        failed = attrirank("run", "--out", tmp_path / "run", *small)
        assert (failed.status, "No space left" in failed.stderr, "set aside" in failed.stderr) == (1, True, False)
        assert manifest(tmp_path / "run")["stages"]["retrieve"]["finished"]
        kept = written(tmp_path / "run")
        subprocess.run(["mount", "-o", "remount,size=100m", tmp_path], check=True)
        assert attrirank("run", "--out", tmp_path / "run").status == 0
        assert kept.items() <= written(tmp_path / "run").items()
        assert_same_rows(tmp_path / "run", clean)
    finally:
        subprocess.run(["umount", tmp_path], check=True)
