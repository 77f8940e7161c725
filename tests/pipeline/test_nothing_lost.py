"""A run that is changed loses neither its model nor anything of the user's. These runs start no Ray."""

import json
import shutil
from pathlib import Path

import pytest
from runs import column, manifest, resume, rows, written

from attrirank import InputError, TrainedRun
from attrirank.commands.clean import clean_run
from attrirank.commands.report import show_report
from attrirank.config.files import load_config
from attrirank.pipeline.executor import Executor
from attrirank.storage.location import Location

QUESTION, NEW = "Do tugs need a licence?", {"id": "new", "text": "Tugs need a licence from the quartermaster."}


@pytest.fixture
def run(quick, tmp_path):
    """A trained run whose verdict is for the re-ranker."""
    resume(folder := tmp_path / "run", "reranker", **quick | {"labels": "overlap", "models": ["a/model"]})
    described = manifest(folder)
    described["in_use"]["rerankers"]["a/model"]["order"] = "reranked"
    (folder / "manifest.json").write_text(json.dumps(described))
    return folder


def add_passage(quick):
    with Path(quick["corpus"]).open("a") as corpus:
        corpus.write(json.dumps(NEW) + "\n")


def scores(run, **options):
    return TrainedRun(run, **options).rerank(QUESTION, ["Wages rank first.", NEW["text"]])


def test_giving_the_inputs_again_changes_nothing_else(run, quick, capsys):
    before, config = written(run), load_config(run / "config.toml")
    resume(run, "reranker", corpus=quick["corpus"], questions=quick["questions"])
    assert (written(run), load_config(run / "config.toml")) == (before, config)
    resume(run, until="ingest", epochs=3)
    assert "Setting epochs: 3, where the run had 1" in capsys.readouterr().err
    assert load_config(run / "earlier-settings/001.toml") == config


@pytest.mark.parametrize("change", [{"limit": 3}, {"fit_gpus": 0.5}, {"models": ["another/model"]}, {"epochs": 3}])
def test_the_last_re_ranker_and_report_stay_until_their_successors_exist(run, quick, change):
    class Failing(Executor):
        def fit(self, *_):
            raise KeyboardInterrupt

    before, report = scores(run), (run / "report.html").read_bytes()
    add_passage(quick)
    for until in ("ingest", "index", "attribute"):
        resume(run, "reranker", until, **change)
        assert scores(run) == before
        assert ("new" in [hit.passage_id for hit in TrainedRun(run).search(QUESTION)]) == (until != "ingest")
    with pytest.raises(KeyboardInterrupt):
        resume(run, "reranker", executor=Failing(), learning_rate=0.01)
    assert (scores(run), (run / "rerankers/model/final/model.safetensors").exists()) == (before, True)
    assert (run / "report.html").read_bytes() == report


def test_a_new_re_ranker_is_used_by_name_at_once_and_by_default_once_it_is_checked(run):
    before = scores(run)
    resume(run, "reranker", only="train", learning_rate=0.01)
    clean_run(str(run))
    newest = scores(run, order="reranked")
    assert scores(run) == before != newest
    resume(run, "reranker")
    assert (scores(run, order="reranked"), TrainedRun(run).order) == (newest, "similarity")


def test_what_a_user_adds_to_a_re_ranker_or_edits_is_never_deleted(run):
    final, before = run / "rerankers/model/final", written(run)
    (final / "model.onnx").write_text("Mine.")
    for name in ("config.json", "README.md"):
        (final / name).write_text((final / name).read_text() + "\n\n\n")
    edited = {(final / name).read_text() for name in ("model.onnx", "config.json", "README.md")}
    resume(run, "reranker", fit_gpus=0.5)
    assert written(run) == before
    resume(run, "reranker", learning_rate=0.01)
    assert {Path(file).read_text() for file in clean_run(str(run)).kept} == edited


def test_a_deleted_passage_leaves_search_at_index_and_the_disk_at_clean(run, quick, tmp_path):
    corpus = Path(quick["corpus"]).read_text()
    add_passage(quick)
    resume(run, "reranker")
    Path(quick["corpus"]).write_text(corpus)
    resume(run, until="index")
    assert "new" not in [hit.passage_id for hit in TrainedRun(run).search(QUESTION)]
    assert "retrieve" in clean_run(str(run)).outdated

    resume(run, "reranker")
    sizes = [sum(file.stat().st_size for file in run.rglob("*") if file.is_file())]
    cleaning, expected = clean_run(str(run)), TrainedRun(run, order="reranked").search(QUESTION)
    sizes.append(sum(file.stat().st_size for file in run.rglob("*") if file.is_file()))
    assert (cleaning.freed, cleaning.kept, cleaning.outdated) == (sizes[0] - sizes[1], [], [])
    assert not [*run.glob("superseded"), *run.glob("rerankers/*/fold-*")]
    assert "new" not in column(rows(run, "passages") + rows(run, "retrieval"), "passage_id")
    server = shutil.move(run, tmp_path / "server")
    assert TrainedRun(server, order="reranked").search(QUESTION) == expected


def test_a_missing_input_is_named_and_the_other_is_still_read(run, quick, capsys):
    Path(quick["questions"]).unlink()
    add_passage(quick)
    resume(run, until="ingest")
    assert f"{quick['questions']} is not here" in capsys.readouterr().err
    assert (len(rows(run, "passages")), len(rows(run, "questions"))) == (25, 10)
    Path(quick["corpus"]).write_text(json.dumps(NEW))
    with pytest.raises(InputError, match="Question q1: the gold passage"):
        resume(run, until="ingest")
    Path(quick["corpus"]).unlink()
    resume(run, "reranker")
    assert len(rows(run, "passages")) == 25


def test_a_folder_of_documents_is_not_made_a_run(quick, tmp_path):
    (judgments := tmp_path / "judgments").mkdir()
    (judgments / "case.txt").write_text("Held.")
    with pytest.raises(InputError, match=r"holds case\.txt"):
        resume(judgments, **quick)
    assert list(judgments.iterdir()) == [judgments / "case.txt"]


def test_the_results_of_a_run_that_cannot_be_written_to_are_printed(run, capsys, monkeypatch):
    def refuse(*_):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr(Location, "replacing", refuse)
    show_report(str(run))
    printed = capsys.readouterr()
    assert ("Gold nDCG" in printed.out, "Read-only" in printed.err) == (True, True)
