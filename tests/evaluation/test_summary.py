import csv

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from attrirank.config.settings import Config
from attrirank.evaluation.selection_reasons import verdict
from attrirank.evaluation.statistics import estimate
from attrirank.evaluation.summary import compare
from attrirank.reporting import exports
from attrirank.reporting.findings import results


def rows_of(gains, questions=60, model="m", metric="gold_ndcg", noise=0.05, seed=0):
    draw = np.random.default_rng(seed)
    base = draw.random(questions)
    return [
        {"model": model, "arm": arm, "question_id": str(number), "metric": metric, "value": value}
        for arm, gain in ({"similarity": None} | gains).items()
        for number, value in enumerate(base + (0 if gain is None else gain + draw.normal(0, noise, questions)))
    ]


def summed(rows, model="m"):
    tables = [pa.Table.from_pylist(rows[side::2]) for side in (0, 1)]
    return compare(tables, {str(number): number for number in range(200)}, Config(models=[model]))


def summary_of(gains, **options):
    return summed(rows_of(gains, **options), options.get("model", "m"))


def test_an_interval_is_as_wide_as_the_number_of_groups_allows():
    changes = np.random.default_rng(0).normal(0.1, 1, 400)
    expected = ttest_1samp(changes, 0)
    for times in (1, 9):
        found = estimate(changes.repeat(times), np.arange(400).repeat(times))
        assert found.interval == pytest.approx(list(expected.confidence_interval()))
        assert found.p_value == pytest.approx(expected.pvalue)
    assert estimate(changes, np.arange(400) % 4).interval is None


def test_a_few_equal_changes_are_not_certainty():
    found = estimate(np.ones(5), np.arange(5))
    assert (found.p_value, found.interval) == (1 / 16, [0, 1])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0, 1, 0.5, -0.2, np.nan]), max_size=30), st.integers(1, 30))
def test_an_interval_and_its_p_value_always_agree(values, groups):
    found = estimate(np.array(values, float), np.arange(len(values)) % groups)
    assert found.interval is None or (found.p_value < 0.05) == (not found.interval[0] <= 0 <= found.interval[1])


def test_noise_seldom_displaces_similarity():
    orders = [summary_of({"blended": 0, "reranked": 0}, seed=seed)["verdicts"]["m"]["order"] for seed in range(100)]
    assert orders.count("similarity") >= 94


@pytest.mark.parametrize(
    ("gains", "options", "words", "order"),
    [
        ({"reranked": 0.2, "untrained": 0.1}, {}, "helps. On 60 questions, reranked differs", "reranked"),
        ({"reranked": 0.2, "untrained": 0.1}, {}, "beats the one that it started from", "reranked"),
        ({"reranked": 0.2, "untrained": 0.25}, {}, "is worse than the one that it started from", "untrained"),
        ({"blended": 0.1, "dense": -0.1, "bm25": 0.2}, {}, "harms. On 60 questions, blended differs from bm25", "bm25"),
        ({"blended": 0.2, "a/cross-encoder": 0.3}, {}, "differs from a/cross-encoder", "a/cross-encoder"),
        ({"blended": 0.2, "random": 0.3, "transferred": 0.3}, {}, "differs from similarity", "blended"),
        ({"reranked": -0.1, "blended": 0.1}, {}, "helps. On 60 questions, blended differs", "blended"),
        ({"reranked": -0.1}, {}, "harms", "similarity"),
        ({"reranked": 0, "untrained": 0, "blended": 0}, {"noise": 0}, "changes nothing", "similarity"),
        ({"reranked": 0.2}, {"questions": 1}, "too few questions to tell", "similarity"),
        ({"reranked": 0.2}, {"questions": 4}, "About 130 questions would show a change of 0.05", "similarity"),
        ({"reranked": 0.03}, {"noise": 0.4}, "questions would show a change", "similarity"),
        ({"reranked": 0.2}, {"metric": "rouge_l"}, "is unverified", "similarity"),
        ({"reranked": 0.2}, {"metric": "reference_ndcg"}, "in Reference nDCG@10", "reranked"),
        ({"reranked": 0.2}, {"metric": "reference_ndcg"}, "Only gold passages can show", "reranked"),
    ],
)
def test_the_verdict_names_the_order_and_similarity_stays_unless_it_is_beaten(gains, options, words, order):
    summary = summary_of(gains, **options)
    assert words in verdict(summary, "m")
    assert f"The order in use is {order}, because" in verdict(summary, "m")
    assert summary["verdicts"]["m"]["order"] == order


def test_gold_on_one_question_does_not_outweigh_the_references_of_the_rest():
    rows = rows_of({"reranked": 0.5}, 1) + rows_of({"reranked": -0.1}, 200, metric="reference_ndcg")
    assert [summed(rows)["verdicts"]["m"][key] for key in ("finding", "order")] == ["harms", "similarity"]


def test_the_verdict_depends_on_no_worse_arm_and_no_other_metric():
    rows = rows_of({"reranked": 0.015})
    others = [row for row in rows_of({f"arm {n}": -0.05 for n in range(80)}) if row["arm"] != "similarity"]
    assert "helps." in verdict(summed(rows), "m") == verdict(summed(rows + others + rows_of({}, metric="rouge_l")), "m")


def test_a_share_of_a_gain_is_given_only_if_the_gain_is_more_than_noise():
    share = summary_of({"reranked": 0.2, "untrained": 0.1})["shares_of_gain"]["m"]["untrained"]["gold_ndcg"]
    assert share["interval"][0] < share["share"] == pytest.approx(0.5, abs=0.07)
    assert summary_of({"reranked": 0, "untrained": 0.1})["shares_of_gain"] == {}


def test_a_name_stays_text_in_every_export():
    name = r"=cmd|x_y & 5% \input{z}"
    rows = results(summary_of({"reranked": -0.2}, model=name), name)
    baseline, changed = csv.DictReader(exports.as_csv(rows).splitlines())
    assert (baseline["model"], baseline["change"], float(changed["change"])) == ("'" + name, "", rows[1].change)
    assert r"| =cmd\|x\_y \& 5% \\input{z} | reranked |" in exports.as_markdown(rows)
    assert r"x\_y \& 5\% \textbackslash{}input\{z\} & reranked &" in exports.as_latex(rows)
