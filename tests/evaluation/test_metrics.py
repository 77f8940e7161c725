from math import inf, log2

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from attrirank import Passage
from attrirank.evaluation import entailment
from attrirank.evaluation.analyses import citation_use, sentence_reliance, spearman
from attrirank.evaluation.metrics import citation_em_f1, citing_share, closest_to, pool_metrics, ranking_metrics
from attrirank.evaluation.response import Reference, Response
from attrirank.evaluation.rouge import rouge_l

PASSAGES = [Passage("case#1", "red"), Passage("case#2", "green"), Passage("other#1", "blue")]
REFERENCE = Reference("Red. Pink.", frozenset(["case#1", "case#2"]), ("red green", "white"))


def has_every_word(premise, hypothesis):
    return set(premise.lower().replace(".", "").split()) >= set(hypothesis.lower().replace(".", "").split())


@pytest.mark.parametrize(
    ("answer", "f1", "recall", "precision", "similarity", "citing"),
    [
        ("Red [Doc 1]. Green. [Doc 2]", 1, 1, 1, 1 / 2, 1),
        ("Red [Doc 1]. Green [Doc 1].", 2 / 3, 1 / 2, 1 / 2, 1 / 2, 1),
        ("Red [Doc 1] [Doc 1]. Green.", 2 / 3, 1, 1, 1 / 2, 1 / 2),
        ("Red [Doc 1, Doc 3].", 1 / 2, 1, 1 / 2, 1 / 2, 1),
        ("Red green [1-3].", 4 / 5, 1, 2 / 3, 1 / 2, 1),
        ("Red.\n[Doc 1]", 2 / 3, 1, 1, 1 / 2, 1),
        ("Red [Doc 1] [Doc 0].", 1 / 2, 1, 1 / 2, 1 / 2, 1),
        ("Blue [Doc 0]. Red [Doc 4]. Blue [Doc 3].", 0, 1 / 3, 1 / 3, 0, 1),
        ("Red [2019] [sic].", 0, 0, 0, 0, 0),
        ("", 0, 0, 0, 0, 0),
    ],
)
def test_the_citation_metrics_follow_their_definitions(answer, f1, recall, precision, similarity, citing):
    response = Response.read(answer, PASSAGES, REFERENCE)
    judged = (entailment.faithfulness_recall, entailment.faithfulness_precision, entailment.citation_nli)
    found = [citation_em_f1(response), *(metric(response, has_every_word) for metric in judged), citing_share(response)]
    assert found == pytest.approx([f1, recall, precision, similarity, citing])


def test_claim_recall_is_the_share_of_the_experts_sentences():
    assert entailment.claim_recall(Response.read("Red [Doc 3].", PASSAGES, REFERENCE), has_every_word) == 1 / 2


def test_a_metric_without_its_reference_is_absent():
    response = Response.read("Red [Doc 1].", PASSAGES, Reference("", frozenset(), ()))
    assert citation_em_f1(response) is None
    assert (
        entailment.claim_recall(response, has_every_word) is entailment.citation_nli(response, has_every_word) is None
    )


def test_a_gold_passage_outside_the_pool_is_missed_and_has_no_rank():
    ndcg = (1 / log2(3)) / (1 + 1 / log2(3))
    expected = {"gold_recall": 1 / 3, "gold_ndcg": ndcg, "gold_mrr": 1 / 2, "gold_rank": 3}
    assert ranking_metrics(list("abcd"), {"b", "d", "z"}, 2) == pytest.approx(expected)
    assert ranking_metrics(list("abcd"), {"z"}, 2) == {"gold_recall": 0, "gold_ndcg": 0, "gold_mrr": 0}


@pytest.mark.parametrize(("score", "rank"), [(-inf, 3), (9, 2)])
def test_missed_gold_is_added_where_its_score_puts_it(score, rank):
    found = pool_metrics({"a": 3, "b": 2, "c": 1}, {"b": 99, "z": score}, {"b", "z"}, 2)
    assert (found["gold_rank"], found["added_gold_rank"]) == (2, rank)


def test_a_correlation_needs_scores_that_differ():
    assert spearman({"a": 1, "b": 2, "c": 30}, {"c": 0, "b": 1, "a": 2, "d": 9}) == pytest.approx(-1)
    assert spearman({"a": 1, "b": 1}, {"a": 1, "b": 2}) is None


@pytest.mark.parametrize(
    ("written", "added"), [("It is red [Doc 1]. It is blue [Doc 1].", []), ("It is red [7]. It is blue.", [0, 0])]
)
def test_each_citation_is_set_against_what_its_sentence_relied_on(tiny_model, written, added):
    [answer] = tiny_model.answer([tiny.question(["red", "blue"], written)])
    second = answer.sentences()[1][1].start
    scores = [[place < second for place in range(len(answer.tokens))], [1] * len(answer.tokens)]
    sentences = list(sentence_reliance(answer, added, scores))
    assert [(row["cited"], row["scores"]) for row in sentences] == [([0], [1, 1]), ([0], [0, 1])]
    assert citation_use(sentences) == {"cited_unused": 1 / 2, "used_uncited": pytest.approx(2 / 3)}


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("Иск погашается через год.", "иск погашается через год", 1),
        ("Иск погашается через год.", "Иск не погашается.", 4 / 7),
        ("法院认为", "法院不认为", 8 / 9),
        ("दावा समाप्त होता है", "दावा समाप्त", 2 / 3),
        ("Иск lapses", "", 0),
        ("so " * 20_000, "so " * 20_000, 1),
    ],
    ids=range(6),
)
def test_rouge_reads_any_script_and_long_texts(reference, answer, expected):
    assert rouge_l(reference, answer) == pytest.approx(expected)


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(["claims", "Claim", "é", "lapsed", "§", "12", "ı", " ", ", "])).map("".join)] * 2)
def test_rouge_equals_its_reference_package_on_latin_text(reference, answer):
    expected = RougeScorer(["rougeL"], use_stemmer=True).score(reference, answer)["rougeL"].fmeasure
    assert rouge_l(reference, answer) == pytest.approx(expected)


def test_both_sides_lose_their_markers():
    reference = Reference.of({"answer": "It lapses [#SRC:4f2a] soon [Doc 2] [#TGT:cafe].", "gold": []}, [])
    assert reference.answer == Response.read("It lapses [1] soon [#SRC:4f].", PASSAGES, reference).whole.text
    assert reference.answer == "It lapses soon."


def test_a_footnotes_own_line_is_no_sentence():
    response = Response.read("Red.[^1]\n\n[^1]: Blue v. Green [^3]", PASSAGES, REFERENCE)
    assert [(sentence.text, sentence.cited) for sentence in response.sentences] == [("Red.", (PASSAGES[0],))]


def test_the_passages_closest_to_a_reference_stand_in_for_gold():
    assert closest_to("It is blue, or red [Doc 2].", PASSAGES) == {"case#1", "other#1"}
    assert closest_to("Pink.", PASSAGES) == set()
