"""The main path in small: a job on several hosts, with vLLM inside its Ray Data actors and fits on Ray Train."""

import pytest
import tiny
from command import EXAMPLE
from hosts import running_hosts
from runs import assert_same_rows, column, manifest, rows, torch_attributions
from servers import wait_for


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with running_hosts(tmp_path_factory.mktemp("hosts")) as running:
        yield running


@pytest.fixture(scope="module")
def whole(hosts, wide_folder, tmp_path_factory):
    """A run in the store, and its collected copy."""
    folder, out = tmp_path_factory.mktemp("laptop"), hosts.store.folder()
    settings = {"models": wide_folder, "reranker": tiny.save_bert(folder / "ce", ["score"]), "engine": "vllm"}
    settings |= {"corpus": EXAMPLE / "corpus.jsonl", "questions": EXAMPLE / "questions.jsonl", "retriever": "bm25"}
    settings |= {"dtype": "float32", "labels": "paper", "method": "clime", "top_k": 6, "answer_tokens": 8}
    settings |= {"shard_size": 1, "folds": 2}
    job = hosts(
        "submit", "--out", out, "--goal=reranker", *(f"--set={name}={value}" for name, value in settings.items())
    )
    hosts("collect", job, "--out", folder / "run", "--wait")
    return out, folder / "run"


def test_vllm_in_actors_attributes_as_the_torch_engine_does(whole):
    run = whole[1]
    assert column(rows(run, "attributions"), "score") == pytest.approx(torch_attributions(run), abs=1e-4)
    assert manifest(run)["stages"]["attribute"]["cache_hit_rate"] > 0.3
    assert manifest(run)["stages"]["train"]["counts"]["fits"] == 3


def test_the_collected_logs_have_vllms_start_up_output_and_no_passage(whole):
    logs = "".join(file.read_text() for file in (whole[1] / "logs").glob("*-worker-*.log"))
    assert "Initializing a V1 LLM engine" in logs
    assert [row for row in rows(whole[1], "passages") if row["text"][:30] in logs] == []


def test_a_link_that_is_cut_during_attribution_changes_no_row(hosts, whole, tmp_path):
    out, clean = whole
    (out / "attributions").remove()
    job = hosts("submit", "--out", out, "--goal=reranker")
    wait_for(lambda: (out / "attributions").files() or "Error" in hosts.log(job))
    hosts.cut(1)
    assert len((out / "attributions").files()) < 10, "the cut came too late"
    hosts("collect", job, "--out", tmp_path / "run", "--wait")
    assert_same_rows(tmp_path / "run", clean)
