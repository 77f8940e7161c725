"""Run folders that releases wrote. Each has four questions of the bundled example, and a tiny random re-ranker."""

import tarfile
from pathlib import Path

import pytest
from command import attrirank
from runs import column, manifest, resume, rows, written
from sentence_transformers import CrossEncoder
from torch import nn

from attrirank import Reranker, TrainedRun
from attrirank.commands.export import export_labels
from attrirank.pipeline.request import Request
from attrirank.runs.directory import FORMAT_VERSION, RunFolder


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def run(request, tmp_path):
    with tarfile.open(Path(__file__).with_name("fixtures") / f"run-format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert manifest(tmp_path / "run")["format_version"] == request.param
    return tmp_path / "run"


def test_a_stored_run_opens_whole(run, tmp_path):
    stored = manifest(run)["format_version"]
    (run / "report.html").unlink()
    outcome = attrirank("report", run)
    assert (outcome.status, "Citation EM F1" in outcome.stdout) == (0, True), outcome.stderr
    assert rows(run, "questions")[0]["question"] in (run / "report.html").read_text()
    assert export_labels(run, tmp_path / "labels") == len(rows(run, "attributions")) == 8
    reply = TrainedRun(run).ask("When does a claim for pollution lapse?")
    assert {source.passage_id for source in reply.sources} < set(column(rows(run, "passages"), "passage_id"))
    assert reply.answer
    assert manifest(run)["format_version"] == stored


def test_a_stored_run_ranks_by_the_scores_of_its_final_re_ranker(run):
    question, texts = "Who pays for a spill?", column(rows(run, "passages"), "text")[:6]
    [final] = run.glob("rerankers/*/final")
    scores = CrossEncoder(str(final), activation_fn=nn.Identity()).predict([(question, text) for text in texts])
    expected = sorted(enumerate(scores), key=lambda pair: -pair[1])
    ranking = TrainedRun(run, order="reranked").rerank(question, texts)
    assert [index for index, _ in ranking] == [index for index, _ in expected] != list(range(len(texts)))
    assert [score for _, score in ranking] == pytest.approx([score for _, score in expected], abs=1e-5)


def test_each_stored_fold_gives_the_scores_that_it_gave(run):
    ranked = rows(run, "reranked")
    folder = RunFolder(run)
    for row in ranked:
        fold = Reranker.stored(folder.reranker(folder.config().short_name(row["model"]), row["fold"]), "float32")
        assert fold.score([(row["question"], row["text"])]) == pytest.approx([row["score"]], abs=1e-3)
    assert ranked


def test_a_stored_run_that_is_written_to_keeps_every_shard_and_its_re_ranker(run):
    before, expected = written(run), TrainedRun(run, order="reranked").search("Who pays for a spill?")
    resume(run, until="index", engine="torch")
    assert manifest(run)["format_version"] == FORMAT_VERSION
    assert before.items() <= written(run).items()
    assert TrainedRun(run, order="reranked").search("Who pays for a spill?") == expected


def test_a_stored_run_is_continued_with_the_recipe_that_made_it(run):
    config = Request.of(str(run), overrides={"epochs": 3}).config(RunFolder(run))
    recipes = {1: ("paper", "all"), 2: ("paper", "all"), 3: ("reference", "question"), 4: ("auto", "question")}
    recipes[5] = recipes[4]
    made_by = recipes[manifest(run)["format_version"]]
    assert (config.labels, config.scaling, config.epochs) == (*made_by, 3)
    assert config.frozen_share == (0.67 if manifest(run)["format_version"] >= 5 else 0)
