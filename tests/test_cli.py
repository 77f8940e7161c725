"""The commands that need no Ray."""

import json
import os
import re
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version

import pytest
import tiny
from command import EXAMPLE, ROOT, attrirank
from numpy.testing import assert_allclose
from servers import wait_for

from attrirank import Auditor, LanguageModel
from attrirank.commands.attribute import attribute_file
from attrirank.commands.audit import audit_file
from attrirank.commands.versions import get_result_settings
from attrirank.config.files import load_config
from attrirank.config.settings import ModelSettings
from attrirank.reporting.console import print_table
from attrirank.terminal import progress

PASSAGES = [{"id": "a", "text": "Ferries need no pilot."}, {"id": "b", "text": "Wages rank first."}]
INPUTS = ["--corpus", EXAMPLE / "corpus.jsonl", "--questions", EXAMPLE / "questions.jsonl"]


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def with_answers(folder, *answers):
    rows = [{"id": f"q{n}", "question": "Why?", "passages": PASSAGES, "answer": text} for n, text in enumerate(answers)]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "in.jsonl"


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "cli.py", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "attribute" in done.stdout
    assert imported.isdisjoint({"torch", "ray", "numpy", "pyarrow", "pydantic", "huggingface_hub"})


def test_help_groups_the_commands_by_job():
    shown = attrirank("--help").stdout
    marks = ["─ Train a re-ranker", " search ", "─ Audit answers", " evaluate  ", "─ Run on a cluster", " submit  "]
    assert sorted(marks, key=shown.index) == marks
    assert "─ Commands" not in shown


def test_attribute_writes_the_librarys_scores_and_the_ids_that_were_scored(tmp_path, tiny_folder, tiny_model):
    files = ["--out", tmp_path / "out.jsonl", "--trace", tmp_path / "trace.jsonl"]
    settings = ["--dtype=float32", "--engine=torch", "--set=answer_tokens=6"]
    outcome = attrirank("attribute", with_answers(tmp_path, "So.", None), "--model", tiny_folder, *files, *settings)
    assert (outcome.status, outcome.saw("raylet"), "Loading weights" in outcome.stderr) == (0, False, False)
    expected = [tiny_model.attribute("Why?", [p["text"] for p in PASSAGES], answer) for answer in ("So.", None)]
    found = lines(tmp_path / "out.jsonl")
    assert [(row["question_id"], row["passage_id"], row["position"]) for row in found[1:3]] == [
        ("q0", "b", 1),
        ("q1", "a", 0),
    ]
    assert_allclose([row["score"] for row in found], expected[0].scores + expected[1].scores, atol=1e-5)
    prompt = expected[1].answer.prompt
    pieces = {"head": prompt.head, "passages": prompt.passages, "tail": prompt.tail}
    assert lines(tmp_path / "trace.jsonl")[1] == {"question_id": "q1", **pieces, "answer": expected[1].answer.tokens}


def test_an_empty_answer_is_reported_by_its_question_id(tmp_path):
    outcome = attrirank("attribute", with_answers(tmp_path, "So.", ""), "--model", "a/b", "--out", tmp_path / "out")
    assert (outcome.status, "line 2: Question q1 has an empty answer" in outcome.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_init_writes_a_preset_and_never_overwrites(tmp_path):
    assert attrirank("init", "--preset", "paper", cwd=tmp_path).status == 0
    assert attrirank("init", cwd=tmp_path).status == 2
    assert load_config(tmp_path / "attrirank.toml").models[0] == "mistralai/Mistral-7B-Instruct-v0.2"


def test_bad_questions_leave_the_runs_tables_as_they_were(tmp_path):
    run = ["run", "--out", tmp_path / "run", "--until", "ingest"]
    assert attrirank(*run, *INPUTS).status == 0
    before = (tmp_path / "run/passages/000000.parquet").read_bytes()
    (tmp_path / "other.csv").write_text("id,text\n1,a\n")
    outcome = attrirank(*run, "--corpus", tmp_path / "other.csv", *INPUTS[2:])
    assert (outcome.status, "is not in the corpus" in outcome.stderr) == (2, True)
    assert (tmp_path / "run/passages/000000.parquet").read_bytes() == before


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [(401, "GatedRepo", "is gated. Accept its terms"), (404, "RepoNotFound", "Check its spelling")],
)
def test_a_gated_or_misspelt_model_is_refused_before_any_work(tmp_path, status, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        own_hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path),
        }
        outcome = attrirank("run", "--out", tmp_path / "run", *INPUTS, "--set=encoder=a/b", env=os.environ | own_hub)
        hub.shutdown()
    assert (outcome.status, message in outcome.stderr, "Traceback" in outcome.stderr) == (2, True, False)
    assert not (tmp_path / "run").exists()


def test_users_text_stays_text_in_the_terminal(capsys):
    print_table(["Name", "Value"], [["[/bold]\x1b[2J", ":smile:"]], "[red]\x1b[2J")
    words = capsys.readouterr().out.split()
    assert [words[0], *words[-2:]] == ["[red]\ufffd[2J", "[/bold]\ufffd[2J", ":smile:"]


def test_the_version_is_printed():
    assert attrirank("--version").stdout == f"attrirank {version('attrirank')}\n"


def test_attribute_goes_on_after_an_interruption(tmp_path, tiny_folder, monkeypatch):
    source, scored, real = with_answers(tmp_path, "So.", "No.", "Yes."), [], LanguageModel.attribute_answers

    def attribute(name):
        attribute_file(source, str(tiny_folder), ModelSettings(dtype="float32"), tmp_path / name, None)
        return lines(tmp_path / name)

    def interrupted_once(self, answers):
        scored.extend(answer.written for answer in answers)
        if len(scored) == 3:
            raise KeyboardInterrupt
        return real(self, answers)

    expected = attribute("whole.jsonl")
    monkeypatch.setattr(LanguageModel, "attribute_answers", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        attribute("out.jsonl")
    assert (attribute("out.jsonl"), scored) == (expected, ["So.", "No.", "Yes.", "Yes."])
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "whole.jsonl", "out.jsonl"}


@pytest.mark.parametrize("command", ["attribute", "audit"])
@pytest.mark.parametrize(
    ("changes", "repeated_count"), [({"server_requests": 2}, 0), ({"gpus": 0.5}, 0), ({"show_sources": False}, 1)]
)
def test_only_a_setting_that_affects_results_discards_progress(
    tmp_path, tiny_folder, monkeypatch, command, changes, repeated_count
):
    source = with_answers(tmp_path, "So.", "No.")
    out = tmp_path / "out.jsonl"
    judge = str(tiny.save_bert(tmp_path / "judge", ["entailment", "neutral", "contradiction"]))
    owner, method_name = (LanguageModel, "attribute_answers") if command == "attribute" else (Auditor, "audit_many")
    method = getattr(owner, method_name)
    batches = []

    def interrupt_second_batch(self, batch):
        batches.append(batch)
        if len(batches) == 2:
            raise KeyboardInterrupt
        return method(self, batch)

    def run_command(**settings):
        if command == "attribute":
            attribute_file(source, str(tiny_folder), ModelSettings(dtype="float32", **settings), out, None)
        else:
            audit_file(source, out, None, str(tiny_folder), {"judge": judge, "dtype": "float32", **settings})

    monkeypatch.setattr(owner, method_name, interrupt_second_batch)
    with pytest.raises(KeyboardInterrupt):
        run_command()
    assert stat.S_IMODE((tmp_path / ".out.jsonl.progress").stat().st_mode) == 0o600
    run_command(**changes)
    assert len(batches) == 3 + repeated_count
    assert {row["question_id"] for row in lines(out)} == {"q0", "q1"}


def test_progress_depends_on_a_served_models_name_and_not_on_its_port():
    first, moved = (ModelSettings(server=f"http://127.0.0.1:{port}/v1") for port in (8000, 8001))
    assert get_result_settings(first, "large") == get_result_settings(moved, "large")
    assert get_result_settings(first, "large") != get_result_settings(first, "small")


def test_progress_never_stands_silent(capsys, monkeypatch):
    for name in ("LOG_SECONDS", "TICK_SECONDS", "SILENCE_SECONDS"):
        monkeypatch.setattr(progress, name, 0.01)
    with progress.activity("run"):
        wait_for(lambda: "run: still working" in capsys.readouterr().err, 30)
    with progress.progress("train", 4, "fits", lambda: (1.5, "loss 0.5")):
        wait_for(lambda: re.search(r"train: 1 of 4 fits, .* left, loss 0\.5", capsys.readouterr().err), 30)
