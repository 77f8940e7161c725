"""With BM25, a question that shares few or no terms with the corpus has few or no candidates."""

import json

import pytest
import tiny
from runs import column, manifest, resume, rows, written

from attrirank import TrainedRun
from attrirank.commands.audit import audit_file
from attrirank.commands.export import export_labels
from attrirank.commands.plan import print_plan
from attrirank.commands.rankings import search_file
from attrirank.inference.replies import NO_HITS
from attrirank.pipeline.request import Request
from attrirank.schemas import SIGNALS
from rayjobs.execution.executor import RayExecutor

TEXTS = [
    "The owner pays for an oil spill.",
    "An oil spill must be reported.",
    "The owner pays the wages.",
    "Wages rank before a mortgage.",
    "Ferries need no pilot.",
    "A mortgage must be registered.",
]
QUESTIONS = [
    {"id": "spill", "question": "Who pays for a spill?", "gold": ["p0"], "answer": TEXTS[0]},
    {"id": "unmatched", "question": "Do zebras yawn?", "gold": ["p0"], "answer": TEXTS[0]},
    {"id": "sole", "question": "Which ferries?", "gold": ["p4"], "answer": TEXTS[4]},
    {"id": "wages", "question": "How do wages rank against a mortgage?", "gold": ["p3"], "answer": TEXTS[3]},
    {"id": "stop-words", "question": "Is it?", "gold": ["p1"], "answer": TEXTS[1]},
]
EXPECTED_POOLS = {"spill": {"p0", "p1", "p2"}, "sole": {"p4"}, "wages": {"p2", "p3", "p5"}}


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def get_pools(records):
    pools = {}
    for record in records:
        pools.setdefault(record["question_id"], set()).add(record["passage_id"])
    return pools


@pytest.fixture(scope="module")
def bm25_settings(settings, tiny_reranker, tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    passages = [{"id": f"p{index}", "text": text} for index, text in enumerate(TEXTS)]
    return settings | {
        "corpus": write_jsonl(directory / "corpus.jsonl", passages),
        "questions": write_jsonl(directory / "questions.jsonl", QUESTIONS),
        "models": settings["models"][:1],
        "reranker": tiny_reranker,
        "retriever": "bm25",
        "folds": 2,
        "shard_size": 2,  # the last shard has no candidates at all
    }


@pytest.fixture(scope="module")
def study(bm25_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "study"
    assert not resume(directory, **bm25_settings).incomplete_stages
    return directory


@pytest.mark.parametrize("table", ["retrieval", "reranked", "blended", "attributions"])
def test_only_matching_passages_are_candidates(study, table):
    assert get_pools(rows(study, table)) == EXPECTED_POOLS


def test_a_question_without_candidates_is_named_and_has_missed_its_gold(study):
    notes = " ".join(manifest(study)["stages"]["retrieve"]["notes"])
    assert "unmatched" in notes and "stop-words" in notes
    recalls = rows(study, "evaluation", metric="gold_recall", arm="similarity")
    assert {row["question_id"]: row["value"] for row in recalls} == {
        row["id"]: float(row["id"] in EXPECTED_POOLS) for row in QUESTIONS
    }


@pytest.mark.parametrize(("retriever", "expected"), [("bm25", {"hits", "retrieval", "gold"}), ("dense", set())])
def test_a_new_bm25_version_repeats_only_retrieval_with_bm25(bm25_settings, retriever, expected, tmp_path, monkeypatch):
    settings = bm25_settings | {"retriever": retriever, "encoder": str(tiny.save_bert(tmp_path / "encoder"))}
    resume(tmp_path / "run", until="generate", **settings)
    before = written(tmp_path / "run")
    monkeypatch.setattr("attrirank.pipeline.stages.retrieve._BM25_VERSION", 99)
    resume(tmp_path / "run", until="generate")
    assert {name.partition("/")[0] for name, _ in written(tmp_path / "run").items() - before.items()} == expected


def test_only_questions_with_candidates_are_answered_and_exported(study, tmp_path):
    assert column(rows(study, "generations"), "question_id") == list(EXPECTED_POOLS)
    assert export_labels(study, tmp_path / "labels") == len(rows(study, "labels")) > 0


@pytest.mark.parametrize("order", ["similarity", "reranked", "blended"])
def test_search_returns_only_matching_passages(study, bm25_settings, order, tmp_path):
    trained = TrainedRun(study, order=order)
    assert trained.search("Do zebras yawn?") == []
    search_file(trained, tmp_path / bm25_settings["questions"], tmp_path / "out.jsonl")
    assert get_pools(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == EXPECTED_POOLS


@pytest.mark.parametrize("order", ["similarity", "reranked", "blended"])
def test_rerank_keeps_given_passages_that_do_not_match(study, order):
    ranking = TrainedRun(study, order=order).rerank("Do zebras yawn?", [TEXTS[0], "Zebras yawn."])
    assert {index for index, _ in ranking} == {0, 1}


def test_ask_says_that_no_passage_matches(study):
    reply = TrainedRun(study).ask("Do zebras yawn?", reliance=True)
    assert (reply.answered, reply.answer, reply.sources) == (False, "", [])
    assert str(reply) == NO_HITS


def test_the_goal_attributions_audits_the_other_questions(bm25_settings, tmp_path):
    assert not resume(tmp_path / "run", "attributions", **bm25_settings, answers="given").incomplete_stages
    audit_file(tmp_path / "run", tmp_path / "audit.jsonl", tmp_path / "audit.html", None, {})
    findings = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert column(findings, "question_id") == list(EXPECTED_POOLS)


@pytest.mark.parametrize("labels", ["overlap", "retrieved", "reference", "own", "paper"])
def test_each_source_of_labels_trains(bm25_settings, labels, tmp_path):
    assert not resume(tmp_path / "run", "reranker", **bm25_settings, labels=labels).incomplete_stages


def test_plan_estimates_such_a_run(bm25_settings, capsys):
    print_plan(Request.of("", None, None, bm25_settings, "reranker", None, None), RayExecutor())
    assert "train" in capsys.readouterr().out


def test_hybrid_retrieval_takes_the_dense_hits_of_a_question_that_matches_no_term(bm25_settings, tmp_path):
    hybrid = bm25_settings | {"retriever": "hybrid", "encoder": str(tiny.save_bert(tmp_path / "encoder")), "pool": 5}
    resume(tmp_path / "hybrid", until="retrieve", **hybrid)
    resume(tmp_path / "dense", until="retrieve", **hybrid | {"retriever": "dense"})
    expected = column(rows(tmp_path / "dense", "retrieval", question_id="unmatched"), "passage_id")
    candidates = rows(tmp_path / "hybrid", "retrieval", question_id="unmatched")
    assert column(candidates, "passage_id") == expected
    assert {row["signals"][SIGNALS.index("bm25")] for row in candidates} == {0}
    hits = TrainedRun(tmp_path / "hybrid", order="similarity").search("Do zebras yawn?")
    assert [hit.passage_id for hit in hits] == expected
