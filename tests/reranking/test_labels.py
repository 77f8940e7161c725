from dataclasses import replace

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from runs import column

from attrirank.citations.removal import without_sources
from attrirank.config.settings import Config
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import read_questions
from attrirank.labeling import get_label_source, resolve_label_source
from attrirank.labeling.base import References
from attrirank.text.overlap import overlap

TEXTS = ["Ferries need no pilot.", "Wages rank first.", "Tugs need a licence.", "A claim lapses after nineteen weeks."]


def label(model, question, own, config):
    return get_label_source(config).label(model, [question], {question.id: own}, config)


@pytest.mark.parametrize(
    ("references", "questions", "needed"), [(0, 9, True), (15, 40, True), (9, 9, False), (16, 40, False)]
)
def test_own_answers_are_needed_only_where_references_are_few_and_some_are_missing(references, questions, needed):
    found = References(references, questions)
    assert get_label_source(Config(labels="reference")).needs_answers(found) is needed
    assert not get_label_source(resolve_label_source(Config(), found)).needs_answers(found)


@pytest.mark.parametrize(
    ("references", "gold", "source"), [(15, 15, "retrieved"), (16, 0, "overlap"), (16, 1, "gold"), (0, 16, "gold")]
)
def test_the_default_labels_are_the_best_that_the_questions_allow(references, gold, source):
    assert resolve_label_source(Config(), References(references, 40, gold)).labels == source
    assert resolve_label_source(Config(labels="own"), References(references, 40, gold)).labels == "own"
    assert resolve_label_source(Config(), References(9, 9, 9)).labels == "reference"


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("It lapses [#SRC:8bd5] [#TGT:cafe]. Soon [Doc 2].", "It lapses. Soon."),
        ("It lapses [p17], they held [grey-petrel#b].", "It lapses, they held."),
        ("It lapses (see Smith v. France (no. 2), § 37).", "It lapses."),
        ("It lapses (Smith v France) soon (ibid., paras. 3-4).", "It lapses soon."),
        ("The Authority (PRA) may [sic] act (within 30 days).", "The Authority (PRA) may [sic] act (within 30 days)."),
    ],
)
def test_a_reference_loses_the_brackets_that_name_its_sources(written, left):
    assert without_sources(written) == left


def test_no_real_reference_still_names_a_gold_passage(public_data):
    folder = public_data / "uk-prudential"
    ids = {row["passage_id"] for row in CorpusReader([folder]).passages()}
    questions = list(read_questions(Config(questions=str(folder)), ids))
    assert all(name in row["answer"] for row in questions[:5] for name in row["gold"])
    assert not [row for row in questions for name in row["gold"] if name in without_sources(row["answer"])]


def test_the_passage_that_a_reference_rests_on_wins_from_beyond_the_top(smol):
    question = tiny.question(TEXTS, "It lapses after nineteen weeks [Doc 1].")
    rows = label(smol, question, "Ferries need no pilot.", Config(labels="reference", top_k=2, label_passages=4))
    assert column(rows, "passage_id") == ["p0", "p1", "p2", "p3"]
    assert max(rows, key=lambda row: row["score"])["text"] == TEXTS[3]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.permutations(TEXTS))
def test_a_label_depends_neither_on_its_place_nor_on_the_other_passages(tiny_model, texts):
    found, expected = (
        label(tiny_model, tiny.question(pool), "", Config(labels="reference")) for pool in (texts[:2], TEXTS)
    )
    assert_allclose(column(found, "score"), [expected[TEXTS.index(text)]["score"] for text in texts[:2]], atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "reference", "target", "scored"),
    [
        ("reference", "It lapses soon [#SRC:p3], they say.", "reference", "It lapses soon,"),
        ("reference", None, "own", "Wages rank first, they say."),
        ("reference", "[Doc 2]", "own", "Wages rank first, they say."),
        ("own", "It lapses soon.", "own", "Wages rank first, they say."),
    ],
)
def test_a_label_is_the_attribution_of_an_answer_without_markers_to_one_passage(
    tiny_model, labels, reference, target, scored
):
    question, config = tiny.question(TEXTS, reference), Config(labels=labels, reference_tokens=5)
    rows = label(tiny_model, question, "Wages rank first [Doc 2], they say.", config)
    assert column(rows, "target") == [target] * 4
    expected = [tiny_model.attribute(question.text, [text], scored).scores[0] for text in TEXTS]
    assert_allclose(column(rows, "score"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "own"), [("reference", " [Doc 1]"), ("own", ""), ("overlap", "Wages."), ("gold", "")]
)
def test_a_question_with_nothing_to_go_by_gets_no_labels(tiny_model, labels, own):
    assert label(tiny_model, tiny.question(TEXTS, None), own, Config(labels=labels)) == []


def test_overlap_labels_need_no_model():
    rows = label(None, tiny.question(TEXTS, "Wages, mostly [Doc 1]."), "", Config(labels="overlap", top_k=3))
    assert [(row["passage_id"], row["score"] > 0) for row in rows] == [(f"p{n}", n == 1) for n in range(4)]


def test_gold_labels_go_by_the_reference_only_where_the_pool_has_no_gold():
    question, config = tiny.question(TEXTS, "Wages, mostly."), Config(labels="gold")
    found, missed = (label(None, replace(question, gold=gold), "", config) for gold in (("p2", "p9"), ("p9",)))
    assert (column(found, "score"), found[0]["target"]) == ([0, 0, 1, 0], "gold")
    assert missed == label(None, question, "", Config(labels="overlap"))


def test_overlap_prefers_the_same_phrase_and_gives_nothing_for_padding():
    texts = ["Lapses the claim.", "The claim lapses.", "The claim lapses. Ferries need pilots.", "Tugs need a licence."]
    swapped, same, padded, other = overlap("A claim lapses soon", texts)
    assert same > max(swapped, padded) > other == 0
