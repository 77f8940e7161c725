"""Runs whose qrels have relevance grades. They start no Ray."""

import json
from collections import defaultdict
from pathlib import Path

import ir_measures
import pytest
from runs import column, resume, rows, written


@pytest.fixture
def qrels_settings(quick, tmp_path):
    return quick | {"qrels": str(tmp_path / "judgments.txt"), "labels": "gold", "models": quick["models"][:1]}


def write_qrels(settings, max_grade):
    """Give each question's first gold passage `max_grade`, and one other passage grade 1. Return the qrels."""
    passage_ids = [json.loads(line)["id"] for line in Path(settings["corpus"]).read_text().splitlines()]
    qrels = {}
    for line in Path(settings["questions"]).read_text().splitlines():
        question = json.loads(line)
        gold_id = question["gold"][0]
        qrels[question["id"]] = {passage_ids[passage_ids.index(gold_id) - 1]: 1, gold_id: max_grade}
    lines = [f"{name} 0 {passage} {grade}\n" for name, grades in qrels.items() for passage, grade in grades.items()]
    Path(settings["qrels"]).write_text("".join(lines))
    return qrels


def list_changed_tables(run_directory, before):
    return {Path(name).parts[0] for name, _ in written(run_directory).items() ^ before.items()}


def test_grades_reach_labels_weights_and_metrics_without_redoing_model_work(qrels_settings, tmp_path):
    run_directory = tmp_path / "run"
    write_qrels(qrels_settings, max_grade=1)
    resume(run_directory, **qrels_settings | {"metrics": ["citation_em_f1"]})
    before = written(run_directory)
    binary_weights = rows(run_directory, "blends")

    qrels = write_qrels(qrels_settings, max_grade=3)
    resume(run_directory)

    unaffected_tables = {"passages", "hits", "retrieval", "gold", "generations", "attributions", "folds"}
    assert not list_changed_tables(run_directory, before) & unaffected_tables
    labels = rows(run_directory, "labels", target="gold")
    assert set(column(labels, "score")) == {0, 1, 3}
    assert column(labels, "score") == [qrels[row["question_id"]].get(row["passage_id"], 0) for row in labels]
    assert rows(run_directory, "blends") != binary_weights
    for arm, table in (("similarity", "retrieval"), ("blended", "blended")):
        rankings = defaultdict(dict)
        for row in rows(run_directory, table):
            rankings[row["question_id"]][row["passage_id"]] = float(-row["rank"])
        results = ir_measures.iter_calc([ir_measures.nDCG @ qrels_settings["top_k"]], qrels, rankings)
        ndcg_rows = rows(run_directory, "evaluation", arm=arm, metric="gold_ndcg")
        actual = {row["question_id"]: row["value"] for row in ndcg_rows}
        assert actual == pytest.approx({result.query_id: result.value for result in results})


def test_changing_grades_keeps_the_shard_boundaries(qrels_settings, tmp_path):
    run_directory = tmp_path / "run"
    write_qrels(qrels_settings, max_grade=1)
    resume(run_directory, "reranker", "retrieve", **qrels_settings | {"limit": 3})
    resume(run_directory, "reranker", "retrieve", limit=0)  # the first shard stays smaller than the others
    before = written(run_directory)
    binary_rows = rows(run_directory, "questions")
    assert "grades" not in binary_rows[0]

    for max_grade in (2, 3):
        write_qrels(qrels_settings, max_grade)
        resume(run_directory, "reranker", "retrieve")
        assert list_changed_tables(run_directory, before) == {"questions"}
        assert rows(run_directory, "questions") == [row | {"grades": [1, max_grade]} for row in binary_rows]

    write_qrels(qrels_settings, max_grade=1)
    resume(run_directory, "reranker", "retrieve")
    assert rows(run_directory, "questions") == binary_rows


@pytest.mark.parametrize("max_grade", [1, 3])
def test_reading_unchanged_qrels_again_rewrites_no_shard(qrels_settings, tmp_path, max_grade):
    run_directory = tmp_path / "run"
    write_qrels(qrels_settings, max_grade)
    resume(run_directory, "reranker", "attribute", **qrels_settings)
    before = written(run_directory)
    with Path(qrels_settings["qrels"]).open("a") as qrels_file:
        qrels_file.write("\n")
    resume(run_directory, "reranker", "attribute")
    assert written(run_directory) == before
