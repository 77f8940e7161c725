"""What whole runs learn from: with the default recipe and its blend, and with the paper's."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import tiny
from numpy.testing import assert_allclose
from runs import column, resume, rows, written
from sentence_transformers import CrossEncoder

from attrirank import InputError, Reranker, TrainedRun
from attrirank.commands.export import export_labels
from attrirank.config.presets import PAPER_RECIPE
from attrirank.config.settings import Config
from attrirank.labeling import get_label_source
from attrirank.ranking.fusion import CAUTIOUS, LEARNT, PARTS, START, blend
from attrirank.ranking.rankers.base import Pool
from attrirank.schemas import pool_scores, pools
from attrirank.types import best_first


@pytest.fixture
def run(finished):
    return finished[0]


def write_questions(settings, asked):
    Path(settings["questions"]).write_text("\n".join(map(json.dumps, asked)))


def cautious(scores):
    return blend(Pool("", "", [], [], scores), CAUTIOUS)


def test_the_labels_are_the_librarys_for_the_references(run, tiny_model, tiny_folder):
    [asked], pool = rows(run, "questions", question_id="q7"), rows(run, "retrieval", question_id="q7")
    question = tiny.question(column(pool, "text"), asked["answer"], asked["question"])
    config = Config(labels="reference", top_k=3)
    expected = get_label_source(config).label(tiny_model, [question], {}, config)
    found = rows(run, "labels", model=str(tiny_folder), question_id="q7")
    assert (column(found, "text"), column(found, "target")) == (column(expected, "text"), ["reference"] * 3)
    assert_allclose(column(found, "score"), column(expected, "score"), atol=1e-5)
    assert "the reference answer" in (run / "rerankers/tiny/final/README.md").read_text()


def test_with_enough_references_every_fit_learns_from_them_alone(quick, tmp_path):
    write_questions(
        quick, [{"question": f"Who pays for spill {n}?", "answer": "The owner." * (n < 17)} for n in range(24)]
    )
    resume(run := tmp_path / "run", "reranker", labels="reference", **quick)
    fits = {path.parent.name: json.loads(path.read_text())["pairs"] for path in run.glob("rerankers/tiny/*/fit.json")}
    assert fits["final"] == fits["fold-0"] + fits["fold-1"] == export_labels(run, tmp_path / "labels") == 17 * 3
    assert (set(column(rows(run, "labels"), "target")), rows(run, "generations")) == ({"reference"}, [])
    assert rows(run, "blends")[0].keys() >= set(LEARNT)


def test_questions_alone_need_no_language_model_and_use_the_starting_blend(quick, tmp_path):
    write_questions(quick, [{"question": f"Who pays for spill {n}?"} for n in range(8)])
    settings = quick | {"models": ["no/model"], "retriever": "hybrid"}
    resume(run := tmp_path / "run", "reranker", "index", **settings)
    question, indexed = "When does a claim for pollution lapse?", TrainedRun(run)
    pool = TrainedRun(run, order="similarity").search(question)
    expected = blend(Pool("", question, [], [hit.text for hit in pool], {"similarity": [h.score for h in pool]}), START)
    assert indexed.order == "blended"
    assert [hit.score for hit in indexed.search(question)] == pytest.approx(sorted(expected, reverse=True))

    resume(run, "reranker")
    assert (set(column(rows(run, "labels"), "target")), rows(run, "generations")) == ({"rank"}, [])
    weights = {name: weight for name, weight in rows(run, "blends")[0].items() if name != "model" and weight}
    assert (TrainedRun(run).order, weights) == ("blended", START | {"reranked": 0.25})
    resume(run, "reranker")
    assert TrainedRun(run).order == "blended"
    resume(run, "reranker", retriever="bm25")
    assert TrainedRun(run).order == "similarity"


def test_with_few_references_attribution_also_learns_from_own_answers(quick, tmp_path):
    write_questions(
        quick, [{"question": f"Who pays for spill {n}?", "answer": "The owner." * (n < 3)} for n in range(8)]
    )
    resume(run := tmp_path / "run", "reranker", "train", labels="reference", **quick)
    assert column(rows(run, "labels", model=quick["models"][0]), "target") == ["reference"] * 9 + ["own"] * 15


def test_a_folds_references_and_gold_change_none_of_its_rankings(quick, tmp_path):
    def rankings(folder):
        resume(folder, "reranker", **quick | {"models": quick["models"][:1]})
        return [rows(folder, table, fold=0) for table in ("reranked", "blended")], rows(folder, "reranked", fold=1)

    ids = [json.loads(line)["id"] for line in Path(quick["corpus"]).read_text().splitlines()]
    asked = [{"question": f"Who pays for spill {n}?", "answer": "The owner.", "gold": [ids[n]]} for n in range(16)]
    write_questions(quick, asked)
    own, others = rankings(tmp_path / "first")
    unused = ids[16:]
    for place, row in enumerate(rows(tmp_path / "first", "folds")):
        if row["fold"] == 0:
            asked[place] |= {"answer": "A ferry needs no pilot.", "gold": [unused.pop()]}
    write_questions(quick, asked)
    own_after, others_after = rankings(tmp_path / "second")
    assert (own_after == own, others_after == others) == (True, False)


def test_a_fit_that_harms_is_withdrawn_until_the_evidence_changes(quick, tmp_path):
    def saved_scores(gold):
        """The references always repeat the passage that the starting model likes least."""
        rows = [
            {"question": text, "answer": "zebra", "gold": [f"{gold}{n}"]}
            | {"passages": [{"id": f"{word}{n}", "text": word} for _, word in pairs]}
            for n, text in enumerate(asked)
        ]
        write_questions(quick, rows)
        resume(run, "reranker", **quick | {"corpus": "", "models": ["any/model"], "labels": "overlap"} | fast)
        return CrossEncoder(str(run / "rerankers/model/final")).predict(pairs)

    run, asked = tmp_path / "run", [f"Is sign {n} for a zebra or a ferry crossing?" for n in range(16)]
    pairs, fast = [(asked[0], text) for text in ("zebra", "ferry")], {"learning_rate": 1e-2, "epochs": 4}
    start = Reranker(quick["reranker"]).score(pairs)
    assert start[1] > start[0]

    assert_allclose(saved_scores("ferry"), start, atol=1e-5)
    assert "was withdrawn" in (run / "rerankers/model/final/README.md").read_text()
    assert "the weights that it started from" in (run / "report.html").read_text()
    before = written(run)
    assert_allclose(saved_scores("ferry"), start, atol=1e-5)
    assert written(run) == before

    fitted = saved_scores("zebra")
    assert fitted[0] > fitted[1]
    assert "was withdrawn" not in (run / "rerankers/model/final/README.md").read_text()


def test_the_blend_is_that_of_the_stored_scores_and_is_answered_from(run, tiny_folder):
    model, pool = str(tiny_folder), rows(run, "retrieval", question_id="q1")
    tables = {"reranked": {"model": model}, "arm_rankings": {"arm": "untrained"}, "retrieval": {}}
    parts = [pool_scores(rows(run, table, question_id="q1", **where)) for table, where in tables.items()]
    scores = {part: [found[row["passage_id"]] for row in pool] for part, found in zip(PARTS, parts, strict=True)}
    [answer] = rows(run, "arm_answers", model=model, arm="blended", question_id="q1")
    assert answer["passages"] == [pool[p]["passage_id"] for p, _ in best_first(cautious(scores))[:3]]


def test_rerank_blends_with_the_runs_weights(run):
    question, texts = "Who pays for a spill?", ["Ferries need no pilot.", "The owner pays for a spill.", "Wages."]
    pool = {part: [s for _, s in sorted(TrainedRun(run, order=part).rerank(question, texts))] for part in PARTS}
    found = TrainedRun(run, order="blended").rerank(question, texts)
    assert [score for _, score in sorted(found)] == pytest.approx(cautious(pool))


def test_the_papers_recipe_learns_from_exact_attributions_of_the_same_answers(
    run, tiny_model, tiny_folder, tiny_reranker, tmp_path
):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("rerankers"))
    before = written(copy)
    resume(copy, **PAPER_RECIPE | {"arms": [], "models": [str(tiny_folder)], "reranker": tiny_reranker})
    assert written(copy)["generations/tiny-000000.parquet"] == before["generations/tiny-000000.parquet"]
    found = rows(copy, "attributions", question_id="q7")
    pool = pools(pa.Table.from_pylist(rows(copy, "retrieval", question_id="q7")), 3)
    [expected] = tiny_model.attribute_answers(tiny_model.answer(pool))
    assert_allclose(column(found, "score"), expected.scores, atol=1e-5)
    assert (rows(copy, "labels"), rows(copy, "blends"), export_labels(copy, tmp_path / "labels")) == ([], [], 30)
    assert json.loads((copy / "rerankers/tiny/final/fit.json").read_text())["pairs"] == 30
    assert "`clime` attribution scores" in (copy / "rerankers/tiny/final/README.md").read_text()
    with pytest.raises(InputError, match="has no blend"):
        TrainedRun(copy, order="blended").rerank("Why?", ["So."])
