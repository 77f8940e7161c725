"""What a finished run is for: asking, re-ranking and exporting."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from command import attrirank
from numpy.testing import assert_allclose
from runs import column, manifest, resume, rows
from sentence_transformers import CrossEncoder

from attrirank import InputError, LanguageModel, Passage, Question, TrainedRun
from attrirank.commands.export import export_labels
from attrirank.commands.rankings import rerank_file
from attrirank.config.settings import Config
from attrirank.ingest.trec import read_run

QUESTION = "When does a claim for pollution lapse?"
TEXTS = ["Ferries need no pilot.", "A claim for pollution lapses after two years."]


@pytest.fixture(scope="module")
def run(finished):
    return finished[0]


@pytest.fixture
def pools(tmp_path):
    passages = [{"id": name, "text": text} for name, text in zip("ab", TEXTS, strict=True)]
    (tmp_path / "pools.jsonl").write_text(
        json.dumps({"id": "q", "question": QUESTION, "passages": passages, "answer": ""})
    )
    return tmp_path / "pools.jsonl"


def test_rerank_gives_the_final_re_rankers_scores(run, pools, tmp_path):
    outcome = attrirank("rerank", run, pools, "--out", tmp_path / "out.jsonl", "--model=other", "--order=reranked")
    assert (outcome.status, outcome.saw("raylet")) == (0, False)
    found = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [(row["question_id"], row["passage_id"], row["rank"]) for row in found] == [("q", "b", 1), ("q", "a", 2)]
    expected = CrossEncoder(str(run / "rerankers/other/final")).predict([(QUESTION, text) for text in TEXTS[::-1]])
    assert_allclose([row["score"] for row in found], expected, atol=1e-4)


def test_a_trec_run_reads_back(run, pools, tmp_path):
    rerank_file(TrainedRun(run, order="reranked"), pools, tmp_path / "out.trec")
    assert list(read_run(tmp_path / "out.trec")["q"]) == ["b", "a"]


def test_ask_answers_each_typed_question_as_json(run, tmp_path):
    (tmp_path / "typed").write_text(f"{QUESTION}\n\nWho must take a pilot?\n")
    with (tmp_path / "typed").open() as typed:
        outcome = attrirank("ask", run, "--json", stdin=typed)
    first, second = map(json.loads, outcome.stdout.splitlines())
    assert (outcome.status, outcome.saw("raylet"), second["question"]) == (0, False, "Who must take a pilot?")
    assert first["sources"][0]["reference"] == "Saltmarsh Fisheries v. Tanker Halcyon (fictional), § 4"
    assert [f"[Doc {source['number']}]" in first["answer"] for source in first["sources"]] == [
        source["cited"] for source in first["sources"]
    ]


def test_reliance_is_the_attribution_of_the_answer(run, tiny_folder, monkeypatch):
    monkeypatch.setattr("attrirank.models.hardware.has_bfloat16", lambda: False)
    reply = TrainedRun(run).ask(QUESTION, reliance=True)
    model = LanguageModel(tiny_folder, answer_tokens=6, method="loo")
    shown = tuple(Passage(source.passage_id, source.text, source=source.reference) for source in reply.sources)
    expected = model.attribute_answers(model.answer([Question("", QUESTION, shown)]))[0].scores
    assert_allclose([source.reliance for source in reply.sources], expected, atol=1e-4)
    assert f"{reply.sources[0].reliance:+z.3f}  [Doc 1] Saltmarsh" in str(reply)


def test_a_damaged_corpus_or_an_unknown_model_is_refused(run, tmp_path):
    with pytest.raises(InputError, match="has no model nobody"):
        TrainedRun(run, "nobody")
    with pytest.raises(InputError, match="no order newest"):
        TrainedRun(run, order="newest")
    with pytest.raises(InputError, match="not a run"):
        TrainedRun(tmp_path)
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("fold-*", "embeddings"))
    with pytest.raises(InputError, match="embeddings is missing or damaged"):
        TrainedRun(copy).ask(QUESTION)


def test_export_holds_one_models_labels_and_overwrites_nothing(run, tmp_path):
    assert export_labels(run, tmp_path / "labels", "other") == 30
    labels, stored = pq.read_table(tmp_path / "labels"), pq.read_table(sorted(run.glob("labels/other-*")))
    assert labels.column_names == ["question", "passage", "score"]
    assert labels["passage"].to_pylist() == stored["text"].to_pylist()
    assert_allclose(labels["score"], stored["score"], atol=1e-6)
    with pytest.raises(InputError, match="exists already"):
        export_labels(run, tmp_path / "labels")


def test_a_re_ranker_has_a_card_with_held_out_results_and_no_local_path(run):
    card = (run / "rerankers/tiny/final/README.md").read_text()
    assert all(part in card for part in ["on 30 pairs", "`questions.jsonl`", "| Citation EM F1 |", "biases"])
    assert str(run.parents[1]) not in card


def test_no_pickle_and_no_code_is_loaded_from_a_run(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("fold-*"))
    final, ran = copy / "rerankers/tiny/final", tmp_path / "ran"
    (final / "planted.py").write_text(f"open({str(ran)!r}, 'w').close()\nclass Planted: ...")
    modules = json.loads((final / "modules.json").read_text())
    (final / "modules.json").write_text(json.dumps([modules[0] | {"type": "planted.Planted"}]))
    with pytest.raises(InputError, match=r"planted\.Planted"):
        TrainedRun(copy, order="reranked").rerank(QUESTION, TEXTS)
    assert not ran.exists()
    (final / "model.safetensors").rename(final / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        TrainedRun(copy, order="reranked").rerank(QUESTION, TEXTS)


def test_rerank_uses_the_order_that_the_run_chose_and_says_so(run, pools, tmp_path, tiny_folder):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("fold-*"))
    described, pairs = manifest(run), [(QUESTION, text) for text in TEXTS[::-1]]
    in_use = described["in_use"]["rerankers"][str(tiny_folder)]
    expected = {
        "reranked": CrossEncoder(str(run / "rerankers/tiny/final")).predict(pairs),
        "bm25": [score for _, score in TrainedRun(run, order="bm25").rerank(QUESTION, TEXTS)],
        "untrained": CrossEncoder(Config().reranker).predict(pairs),
    }
    for in_use["order"], scores in expected.items():
        (copy / "manifest.json").write_text(json.dumps(described))
        assert TrainedRun(copy).rerank(QUESTION, np.array(TEXTS)) == [
            (1, pytest.approx(scores[0], abs=1e-4)),
            (0, pytest.approx(scores[1], abs=1e-4)),
        ]
    assert "Using the order untrained" in attrirank("rerank", copy, pools, "--out", tmp_path / "out.jsonl").stderr
    in_use["start"] = str(tmp_path / "gone")
    (copy / "manifest.json").write_text(json.dumps(described))
    assert TrainedRun(copy).order == "similarity"


def test_the_verdict_the_card_and_the_commands_name_one_order(run, finished):
    words = f"The order in use is {TrainedRun(run).order}, because"
    for text in (
        finished[1].stdout,
        *((run / n).read_text() for n in ("report.html", "rerankers/tiny/final/README.md")),
    ):
        assert words in text


@pytest.mark.parametrize("retriever", ["dense", "bm25", "hybrid"])
def test_the_pipeline_search_and_rerank_have_one_similarity(settings, tmp_path, retriever):
    resume(tmp_path, until="retrieve", **settings | {"retriever": retriever})
    pool, trained = rows(tmp_path, "retrieval", question_id="q7"), TrainedRun(tmp_path, order="similarity")
    hits = trained.search(pool[0]["question"])
    assert [hit.passage_id for hit in hits] == column(pool, "passage_id")
    assert [hit.score for hit in hits] == pytest.approx(column(pool, "score"), abs=1e-5)
    given = [Passage(row["passage_id"], row["text"]) for row in pool[::-1]]
    scores = [score for _, score in sorted(trained.rerank_passages(pool[0]["question"], given))]
    assert scores[::-1] == pytest.approx(column(pool, "score"), abs=1e-5)
    assert trained.rerank(QUESTION, TEXTS)[0][0] == 1


def test_search_prints_each_source_and_writes_a_file_as_rerank_does(run, settings, tmp_path):
    outcome = attrirank("search", run, QUESTION, "--order=reranked")
    assert (outcome.status, outcome.saw("raylet")) == (0, False)
    assert outcome.stdout.startswith("1. Saltmarsh Fisheries v. Tanker Halcyon (fictional), § 4 (saltmarsh#4")
    assert attrirank("search", run, "--questions", settings["questions"], "--out", tmp_path / "out.jsonl").status == 0
    found = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert (list(found[0]), len(found)) == (["question_id", "passage_id", "rank", "score"], 10 * 8)


def test_ask_adds_no_citation_and_says_so_when_the_sources_do_not_answer(run):
    reply = TrainedRun(run).ask("How long does a patent last under Japanese law?")
    assert (reply.answered, any(source.cited for source in reply.sources)) == (False, False)
    assert str(reply).startswith("The sources do not seem to answer")


def test_ask_works_with_no_gpu_on_a_run_that_had_two_for_each_model(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("fold-*"))
    text = (copy / "config.toml").read_text().replace("\ngpus = 1.0", "\ngpus = 2.0").replace('"torch"', '"vllm"')
    (copy / "config.toml").write_text(text)
    assert (TrainedRun(copy).config.gpus, bool(TrainedRun(copy).ask(QUESTION).answer)) == (2, True)


@pytest.mark.parametrize("name", ["manifest.json", "retrieval/new.jsonl", "rerankers/tiny/final/config.json"])
def test_no_output_goes_into_a_part_of_a_run(run, pools, name):
    with pytest.raises(InputError, match="is a part of the run"):
        rerank_file(TrainedRun(run), pools, run / name)


def test_rerank_replaces_only_its_own_output(run, pools, tmp_path):
    (theirs := tmp_path / "bm25.trec").write_text("q Q0 a 1 2.0 bm25\n")
    with pytest.raises(InputError, match="did not write it"):
        rerank_file(TrainedRun(run), pools, theirs)
    for name in ("out.trec", "out.jsonl") * 2:
        rerank_file(TrainedRun(run, order="reranked"), pools, tmp_path / name)
