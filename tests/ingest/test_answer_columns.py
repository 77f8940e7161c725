"""Which column is the system's answer and which is the reference, in each reader."""

import json

import pytest

from attrirank import InputError
from attrirank.commands.evaluate import evaluate_file
from attrirank.config.settings import Config
from attrirank.ingest.answers import read_answers
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import read_pools, read_questions

REFERENCE = "A claim for pollution lapses after nineteen weeks."
SYSTEM_ANSWER = "The claim never lapses [1]."
QUESTION = {"question": "When does the claim lapse?", "passages": [REFERENCE]}


def write_rows(directory, *answer_columns):
    path = directory / "answers.jsonl"
    path.write_text("\n".join(json.dumps(QUESTION | columns) for columns in answer_columns))
    return path


def read_run_answers(path, **settings):
    passage_ids = [passage["passage_id"] for passage in CorpusReader([path]).passages()]
    return [row["answer"] for row in read_questions(Config(questions=str(path), **settings), passage_ids)]


def read_given_answers(path, **settings):
    return read_run_answers(path, answers="given", **settings)


def read_audited_answers(path):
    return [question.answer for question in read_pools(path)]


def read_evaluated_pairs(path, **settings):
    answers, _ = read_answers(path, Config(**settings))
    return [(answer.text, answer.question["answer"]) for answer in answers]


def assert_roles(path):
    assert read_audited_answers(path) == [SYSTEM_ANSWER]
    assert read_given_answers(path) == [SYSTEM_ANSWER]
    assert read_evaluated_pairs(path) == [(SYSTEM_ANSWER, REFERENCE)]
    assert read_run_answers(path) == [REFERENCE]


SYSTEM_READERS = [read_audited_answers, read_given_answers, read_evaluated_pairs]


@pytest.mark.parametrize(
    ("system_column", "reference_column"),
    [
        ("response", "answer"),
        ("output", "answer"),
        ("actual_output", "answer"),
        ("generated_answer", "answer"),
        ("predicted_answer", "answer"),
        ("prediction", "answers"),
        ("response", "reference"),
        ("answer", "ground_truth"),
        ("answer", "reference_answer"),
        ("answer", "expected_answer"),
        ("answer", "expected_output"),
    ],
)
def test_each_reader_separates_the_system_answer_from_the_reference(tmp_path, system_column, reference_column):
    assert_roles(write_rows(tmp_path, {reference_column: REFERENCE, system_column: SYSTEM_ANSWER}))


ALCE_ROW = {"question": "When?", "docs": [{"title": "Act", "text": REFERENCE}], "answer": REFERENCE}
DEEPEVAL_ROW = {"input": "When?", "context": None, "retrieval_context": [REFERENCE], "expected_output": REFERENCE}


@pytest.mark.parametrize(
    "content",
    [
        {"args": {"model": "m"}, "data": [ALCE_ROW | {"output": SYSTEM_ANSWER}]},
        [DEEPEVAL_ROW | {"actual_output": SYSTEM_ANSWER}],
    ],
    ids=["alce", "deepeval"],
)
def test_result_files_of_other_tools_load_unchanged(tmp_path, content):
    (tmp_path / "result.json").write_text(json.dumps(content))
    assert_roles(tmp_path / "result.json")


@pytest.mark.parametrize("has_questions_file", [False, True])
def test_evaluate_scores_the_system_answer_against_the_reference(tmp_path, has_questions_file):
    path = write_rows(tmp_path, {"id": "q", "answer": REFERENCE, "response": SYSTEM_ANSWER})
    (tmp_path / "questions.csv").write_text(f"id,question,answer\nq,When?,{REFERENCE}")
    config = Config(questions=str(tmp_path / "questions.csv") if has_questions_file else "", metrics=["rouge_l"])
    # The longest common subsequence is "claim lapses": 2 of 4 and of 8 words.
    assert evaluate_file(path, config).means["rouge_l"] == pytest.approx(1 / 3)


def test_a_null_system_answer_is_not_replaced_by_the_reference(tmp_path):
    path = write_rows(tmp_path, {"answer": REFERENCE, "response": None})
    assert read_audited_answers(path) == read_given_answers(path) == [None]
    assert read_evaluated_pairs(path) == [("", REFERENCE)]


@pytest.mark.parametrize("read", SYSTEM_READERS)
@pytest.mark.parametrize("step", [1, -1])
def test_an_omitted_system_answer_is_not_replaced_by_the_reference(tmp_path, read, step):
    rows = [{"answer": REFERENCE, "response": SYSTEM_ANSWER}, {"answer": REFERENCE}]
    with pytest.raises(InputError, match=r"line 2: the column answer is .* line 1, because the rows have different"):
        read(write_rows(tmp_path, *rows[::step]))


def test_an_omitted_reference_is_not_replaced_by_the_system_answer(tmp_path):
    path = write_rows(tmp_path, {"answer": SYSTEM_ANSWER, "ground_truth": REFERENCE}, {"answer": SYSTEM_ANSWER})
    with pytest.raises(InputError, match="line 2: the column answer is the reference answer here, but the system's"):
        read_run_answers(path)
    assert read_evaluated_pairs(path) == [(SYSTEM_ANSWER, REFERENCE), (SYSTEM_ANSWER, None)]


@pytest.mark.parametrize("read", SYSTEM_READERS)
def test_two_different_system_answers_are_ambiguous(tmp_path, read):
    path = write_rows(tmp_path, {"answer": REFERENCE, "response": "Another.", "output": SYSTEM_ANSWER})
    with pytest.raises(InputError, match="line 1: the columns response and output differ"):
        read(path)


def test_question_columns_selects_among_system_answers(tmp_path):
    path = write_rows(tmp_path, {"answer": REFERENCE, "response": "Another.", "output": SYSTEM_ANSWER})
    assert read_run_answers(path) == [REFERENCE]
    assert read_given_answers(path, question_columns="response=output") == [SYSTEM_ANSWER]
    assert read_evaluated_pairs(path, question_columns="response=output") == [(SYSTEM_ANSWER, REFERENCE)]
    with pytest.raises(InputError, match="response=reply, but there is no such column"):
        read_given_answers(path, question_columns="response=reply")


@pytest.mark.parametrize("other_output", [SYSTEM_ANSWER, "", None])
def test_an_equal_or_empty_second_system_answer_is_not_ambiguous(tmp_path, other_output):
    assert_roles(write_rows(tmp_path, {"answer": REFERENCE, "response": other_output, "output": SYSTEM_ANSWER}))


def test_answer_beside_reference_is_ambiguous_only_for_training(tmp_path):
    path = write_rows(tmp_path, {"answer": SYSTEM_ANSWER, "reference": REFERENCE})
    assert read_audited_answers(path) == read_given_answers(path) == [SYSTEM_ANSWER]
    assert read_evaluated_pairs(path) == [(SYSTEM_ANSWER, REFERENCE)]
    with pytest.raises(InputError, match="set question_columns to answer=reference or answer=answer"):
        read_run_answers(path)
    assert read_run_answers(path, question_columns="answer=reference") == [REFERENCE]
    assert read_run_answers(path, question_columns="answer=answer") == [SYSTEM_ANSWER]


def test_a_renamed_answer_is_the_given_answer_if_no_other_column_can_be(tmp_path):
    path = write_rows(tmp_path, {"answer": REFERENCE, "reply": SYSTEM_ANSWER})
    assert read_given_answers(path, question_columns="answer=reply") == [SYSTEM_ANSWER]


def test_a_renamed_answer_beside_a_system_answer_needs_the_response_column(tmp_path):
    path = write_rows(tmp_path, {"expert": REFERENCE, "response": SYSTEM_ANSWER})
    with pytest.raises(InputError, match="response=response or response=expert"):
        read_given_answers(path, question_columns="answer=expert")
    assert read_given_answers(path, question_columns="answer=expert, response=response") == [SYSTEM_ANSWER]
    assert read_evaluated_pairs(path, question_columns="answer=expert") == [(SYSTEM_ANSWER, REFERENCE)]
