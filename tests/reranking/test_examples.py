import pyarrow as pa
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank.config.settings import Config, Recipe
from attrirank.training.examples import Examples
from attrirank.training.objectives import Listwise


def labels(scores, scaling="question"):
    rows = [{"question_id": q, "question": q, "text": "", "score": float(s)} for q, row in scores.items() for s in row]
    return Examples.of([pa.Table.from_pylist(rows)], Recipe(loss="mse", scaling=scaling)).labels.tolist()


def test_scaling_by_question_gives_a_heavy_question_no_more_say():
    scores = {"a": [0.0, 0.02], "b": [5.0, 1.0], "c": [0.3, 0.3]}
    assert labels(scores) == pytest.approx([-1, 1, 1, -1, 0, 0])
    assert labels(scores, scaling="all") == [0.0, 0.02, 5.0, 1.0, 0.3, 0.3]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=10), st.integers(1, 1000), st.integers(-9, 9))
def test_a_questions_labels_do_not_depend_on_their_scale(scores, factor, shift):
    moved = [score * factor + shift for score in scores]
    assert labels({"a": scores, "b": moved}) == pytest.approx(labels({"a": scores}) * 2, abs=1e-9)


def test_pairs_are_found_across_the_tables_that_were_streamed():
    tables = [
        [{"question_id": f"q{n}", "question": f"q{n}", "text": f"t{n}", "score": 0.0} for n in part]
        for part in ([0, 1], [], [2], [3, 4])
    ]
    examples = Examples.of(map(pa.Table.from_pylist, tables), Recipe(loss="mse"))
    assert examples.pairs([4, 0, 2, 3]) == [(f"q{n}", f"t{n}") for n in (4, 0, 2, 3)]


def test_a_list_has_the_best_labelled_passages_and_the_first_retrieved_and_equal_labels_give_none():
    scores = {"flat": [1.0] * 30, "q": [float(n in (20, 29)) for n in range(30)]}
    rows = [
        {"question_id": name, "question": name, "text": str(n), "score": score}
        for name, own in scores.items()
        for n, score in enumerate(own)
    ]
    examples = Examples.of([pa.Table.from_pylist(rows)], Recipe())
    assert examples.first_pairs.tolist() == [0, 12]
    assert examples.pairs(range(12)) == [("q", str(n)) for n in (20, 29, *range(10))]


@pytest.mark.parametrize("worker_count", [1, 2, 4])
@pytest.mark.parametrize(("batch_size", "question_count"), [(48, 4), (100, 8)])
def test_the_number_of_workers_does_not_change_a_listwise_step(batch_size, question_count, worker_count):
    examples = tiny.examples([("why", "so"), ("why", "no")], [1, 0], "listwise")
    assert Listwise(examples, Config(batch_size=batch_size, fit_workers=worker_count)).per_step == question_count
