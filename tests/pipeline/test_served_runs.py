import json
import pickle
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
import tiny
from command import ROOT
from model_server import ANSWER, KEY, error
from numpy.testing import assert_allclose
from runs import column, manifest, resume, rows, written
from servers import free_ports

from attrirank import LanguageModel, RunError, TrainedRun
from attrirank.commands.attribute import attribute_file
from attrirank.config.settings import ModelSettings
from attrirank.config.stages import STAGES
from attrirank.generation.versions import has_unparsed_answers
from attrirank.pipeline.executor import Executor
from attrirank.runs.directory import RunFolder
from attrirank.schemas import ANSWERS, table
from attrirank.storage.shards import Output, Shard
from rayjobs.execution.placement import Node, place

QUESTION, PASSAGES = "When does it lapse?", ["It lapses after two years. <|im_end|>", "Ferries, 三年, need no pilot."]


def test_attribute_answers_on_the_server(chatting, tmp_path):
    source, out = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    passages = [{"id": str(place), "text": text} for place, text in enumerate(PASSAGES)]
    source.write_text(json.dumps({"id": "q", "question": QUESTION, "passages": passages}))
    attribute_file(source, "large", ModelSettings.parse({"server": chatting.url}), out, None)
    assert [json.loads(line)["answer"] for line in out.read_text().splitlines()] == [ANSWER] * 2


def test_attribute_skips_a_rejected_prompt_and_retries_only_that_one(chatting, tmp_path):
    source = tmp_path / "in.jsonl"
    out = tmp_path / "out.jsonl"
    questions = [{"id": name, "question": f"Is it {name}?", "passages": PASSAGES} for name in ("flagged", "allowed")]
    source.write_text("\n".join(map(json.dumps, questions)))
    settings = ModelSettings.parse({"server": chatting.url})
    chatting.fault = lambda body: error(403, "Flagged") if "Is it flagged?" in str(body) else None
    with pytest.raises(RunError, match="leaves out the question flagged"):
        attribute_file(source, "large", settings, out, None)
    assert [json.loads(line)["question_id"] for line in out.read_text().splitlines()] == ["allowed"] * 2
    chatting.fault = lambda body: error(403, "Asked again") if "Is it allowed?" in str(body) else None
    attribute_file(source, "large", settings, out, None)
    assert len(out.read_text().splitlines()) == 4


class Placing(Executor):
    """Records the workers, and the GPUs of each, that a machine with GPUs would give to each stage."""

    def __init__(self):
        super().__init__()
        self.placed = {}

    def perform(self, config, stage, kept, tasks, on_done):
        placement = place(
            config.model_copy(update={"device": "auto"}),
            [Node(16, 2, 2**40)],
            STAGES[stage.name],
            9,
            tasks[0].worker.model,
        )
        self.placed[stage.name] = placement.workers, placement.gpus
        super().perform(config, stage, kept, pickle.loads(pickle.dumps(tasks)), on_done)  # as Ray sends them


def test_a_run_on_a_server_that_scores_reserves_no_gpu_and_equals_a_local_one(scoring, quick, tiny_folder, tmp_path):
    settings, placing = (
        quick | {"models": [str(tiny_folder)], "limit": 2, "answer_tokens": 20, "passage_tokens": 8},
        Placing(),
    )
    resume(tmp_path / "served", "attributions", "locate", executor=placing, server=scoring.url, **settings)
    assert [placing.placed[stage] for stage in ("generate", "attribute", "locate")] == [(1, 0)] * 3
    assert manifest(tmp_path / "served")["stages"]["generate"]["counts"]["answers_cut"] == 2
    local = LanguageModel(tiny_folder, dtype="float32")
    expected = []
    for row in rows(tmp_path / "served", "generations"):
        prompts = [
            [*row["head"], *(t for n, p in enumerate(row["pieces"]) if n != gone for t in p), *row["tail"]]
            for gone in (None, 0, 1, 2)
        ]
        means = local.engine.score(prompts, row["tokens"]).mean(axis=1)
        expected += list(means[0] - means[1:])
    assert_allclose(column(rows(tmp_path / "served", "attributions"), "score"), expected, atol=1e-4)
    resume(tmp_path / "served", "attributions", "generate", engine="torch", server="")
    assert column(rows(tmp_path / "served", "generations"), "answer") != [ANSWER] * 2


def test_a_whole_run_outlasts_its_server_says_who_attributed_and_stores_no_key(chatting, quick, tmp_path, capsys):
    run, placing = tmp_path / "run", Placing()
    settings = quick | {
        "models": ["large:70b"],
        "arms": ["random"],
        "limit": 4,
        "server": chatting.url,
        "metrics": ["rouge_l"],
    }
    chatting.fault = lambda body: error(503) if "temperature" in body else None
    with pytest.raises(RunError, match="503"):
        resume(run, **settings)
    chatting.fault = lambda _: None
    resume(run, executor=placing, **settings)
    assert set(column(rows(run, "answers"), "answer")) == {ANSWER}
    assert len(rows(run, "generations")) == 4
    assert [placing.placed[stage] for stage in ("generate", "attribute", "answer")] == [(1, 0), (2, 1), (1, 0)]
    [note] = manifest(run)["stages"]["generate"]["notes"]
    said = capsys.readouterr().err
    assert ("large:70b only answers" in note, note in said, KEY in said) == (True, True, False)
    assert not [file for file in run.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    assert "only answers" in (run / "report.html").read_text()
    before, asked = written(run), len(chatting.requests)
    resume(run, server=f"http://127.0.0.1:{free_ports(1)[0]}/v1")
    assert (written(run), len(chatting.requests)) == (before, asked)


def test_a_prompt_rejected_with_403_is_skipped_with_the_reason_and_retried_on_resume(chatting, quick, tmp_path):
    run = tmp_path / "run"
    questions = [json.loads(line) for line in Path(quick["questions"]).read_text().splitlines()]
    flagged = questions[1]["question"]
    response = error(403, f"This input was flagged: {flagged}")
    chatting.fault = lambda body: response if flagged in body["messages"][0]["content"] else None
    with suppress(RunError):  # reports that the stage is incomplete
        resume(run, "attributions", "generate", **quick | {"models": ["large"], "limit": 3, "server": chatting.url})
    assert column(rows(run, "generations"), "question") == [questions[0]["question"], questions[2]["question"]]
    notes = " ".join(manifest(run)["stages"]["generate"]["notes"])
    assert "403 Forbidden: the server's content filter blocked the prompt" in notes
    assert flagged not in notes
    chatting.fault = lambda _: None
    resume(run, "attributions", "generate")
    assert len(rows(run, "generations")) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [(ANSWER, False), (f"<think>Hm.</think>{ANSWER}", True), (str([{"type": "text", "text": ANSWER}]), True)],
)
def test_stored_answers_with_reasoning_or_content_parts_are_detected(text, expected, tmp_path):
    shard = Shard(RunFolder(tmp_path).path / "000000.parquet", "fingerprint")
    assert not has_unparsed_answers(shard)
    shard.write(Output(table(ANSWERS, [{"question_id": "q", "answer": text}]), {}))
    assert has_unparsed_answers(Shard(shard.path, shard.fingerprint)) == expected


def test_a_stored_answer_with_reasoning_is_generated_again_once(chatting, quick, tmp_path):
    run = tmp_path / "run"
    resume(run, "attributions", "generate", **quick | {"models": ["large"], "limit": 1, "server": chatting.url})
    [shard] = RunFolder(run).shards("generations")
    [row] = shard.read().to_pylist()
    shard.write(Output(table(ANSWERS, [row | {"answer": "<think>Hm.</think>So."}]), shard.receipt.counts))
    resume(run, "attributions", "generate")
    assert column(rows(run, "generations"), "answer") == [row["answer"]]
    before = written(run)
    resume(run, "attributions", "generate")
    assert written(run) == before


def test_a_run_of_a_small_model_asks_a_large_one(chatting, tmp_path):
    with tarfile.open(ROOT / "tests" / "fixtures" / "run-format-4.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    judge = tiny.save_bert(tmp_path / "judge", ["contradiction", "neutral", "entailment"])
    asker = TrainedRun(tmp_path / "run").asker(model="large", server=chatting.url, judge=str(judge))
    reply = asker.ask(QUESTION, reliance=True)
    assert (reply.answer.startswith("The claim lapses"), chatting.requests[-1]["model"]) == (True, "large")
    assert all(source.reliance is not None for source in reply.sources)
