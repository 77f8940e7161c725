"""Relevance grades, from each input layout to the labels and the metrics."""

import json
import random

import ir_measures
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ir_measures import RR, R, nDCG

from attrirank import InputError, Passage, Question
from attrirank.config.settings import Config
from attrirank.evaluation.metrics import ranking_metrics
from attrirank.evaluation.response import Reference
from attrirank.ingest.questions import read_questions
from attrirank.labeling.gold import Gold

PASSAGE_IDS = list("abcdefghijkl")
GRADES = {"a": 1, "b": 3, "c": 0, "d": -1}


def read_rows(path, **settings):
    return list(read_questions(Config(questions=str(path), **settings), PASSAGE_IDS))


def write_question(directory, **columns):
    path = directory / "questions.jsonl"
    path.write_text(json.dumps({"id": "q", "question": "Why?", **columns}))
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("qrels.txt", "q 0 a 1\nq 0 b 3\nq 0 c 0\nq 0 d -1\n"),
        ("qrels.tsv", "query-id\tcorpus-id\tscore\nq\ta\t1.0\nq\tb\t3.0\nq\tc\t0.0\n"),
        ("qrels.txt", "q 0 a 1\nq 0 b 2\nq 0 b 3\nq 0 b 1\nq 0 a 0\n"),
    ],
    ids=["trec", "beir", "repeated passages"],
)
def test_qrels_keep_their_grades(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    questions_path = write_question(tmp_path)
    for settings in ({}, {"qrels": str(tmp_path / name)}):
        [row] = read_rows(questions_path, **settings)
        assert (row["gold"], row["grades"]) == (["a", "b"], [1, 3])


@pytest.mark.parametrize(
    "gold",
    [
        GRADES,
        json.dumps(GRADES),
        str(GRADES),
        [{"id": passage_id, "grade": grade} for passage_id, grade in GRADES.items()],
        json.dumps(["a", {"corpus-id": "b", "score": 3}]),
    ],
)
def test_a_gold_column_keeps_its_grades(tmp_path, gold):
    [row] = read_rows(write_question(tmp_path, gold=gold))
    assert (row["gold"], row["grades"]) == (["a", "b"], [1, 3])


@pytest.mark.parametrize("gold_type", [None, pa.map_(pa.string(), pa.int8())], ids=["struct", "map"])
def test_a_parquet_gold_column_keeps_its_grades(tmp_path, gold_type):
    gold = pa.array([GRADES, {"e": 2}], gold_type)
    pq.write_table(pa.table({"question": ["Why?", "How?"], "gold": gold}), tmp_path / "questions.parquet")
    rows = read_rows(tmp_path / "questions.parquet")
    assert [(row["gold"], row["grades"]) for row in rows] == [(["a", "b"], [1, 3]), (["e"], [2])]


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"a": "high"}, "line 1, grade of a: high is not a number"),
        ({"a": "nan"}, "nan is not a number"),
        ([{"id": "a", "level": 2}], r"needs an id and a grade \(there is: id, level\)"),
        ({"z": 2}, "line 1: the gold passage z is not in the corpus"),
    ],
)
def test_an_invalid_judgment_is_rejected_with_its_cause(tmp_path, gold, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_question(tmp_path, gold=gold))


def test_binary_qrels_give_no_grades_column(tmp_path):
    (tmp_path / "qrels.txt").write_text("q 0 b 1\nq 0 c 0\nq 0 a 1\n")
    expected = {"question_id": "q", "question": "Why?", "answer": None, "gold": ["b", "a"], "pool": []}
    assert read_rows(write_question(tmp_path)) == [expected]


def test_gold_labels_are_the_grades():
    passages = tuple(Passage(passage_id, "Text.") for passage_id in "abc")
    assert Gold().scores(Question("q", "Why?", passages, gold={"c": 3.0, "a": 0.5})) == ("gold", [0.5, 0, 3])


@pytest.mark.parametrize("top_k", [1, 3, 5, 20])
@pytest.mark.parametrize("max_grade", [1, 4])
def test_ranking_metrics_equal_those_of_ir_measures(tmp_path, top_k, max_grade):
    rng = random.Random(top_k + max_grade)
    question_ids = [f"q{index}" for index in range(100)]
    qrels_lines = []
    run = {}
    for question_id in question_ids:
        judged_ids = rng.sample(PASSAGE_IDS, rng.randint(1, 8))
        grades = [rng.randint(1, max_grade), *(rng.randint(-1, max_grade) for _ in judged_ids[1:])]
        qrels_lines += [f"{question_id} 0 {name} {grade}\n" for name, grade in zip(judged_ids, grades, strict=True)]
        ranking = rng.sample(PASSAGE_IDS, rng.randint(1, 10))
        run[question_id] = {passage_id: float(-rank) for rank, passage_id in enumerate(ranking)}
    rng.shuffle(qrels_lines)
    (tmp_path / "qrels.txt").write_text("".join(qrels_lines))
    (tmp_path / "questions.csv").write_text("id,question\n" + "".join(f"{name},Why?\n" for name in question_ids))

    actual = {}
    for row in read_rows(tmp_path / "questions.csv"):
        metrics = ranking_metrics(list(run[row["question_id"]]), Reference.of(row, []).gold, top_k)
        actual |= {(row["question_id"], name): value for name, value in metrics.items() if name != "gold_rank"}

    metric_names = {nDCG @ top_k: "gold_ndcg", R @ top_k: "gold_recall", RR: "gold_mrr"}
    results = ir_measures.iter_calc(metric_names, ir_measures.read_trec_qrels(str(tmp_path / "qrels.txt")), run)
    assert actual == pytest.approx(
        {(result.query_id, metric_names[result.measure]): result.value for result in results}
    )
