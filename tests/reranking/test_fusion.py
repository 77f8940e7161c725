from math import inf

import numpy as np
import pytest

from attrirank.ranking.fusion import LEARNT, PARTS, blend, learn
from attrirank.ranking.rankers.base import Pool


def pool_of(*scores, **more):
    texts = ["So."] * len(scores[0])
    return Pool("q", "Why?", texts, texts, dict(zip(PARTS, scores, strict=True)), **more)


POOL = pool_of([0.01, 0.03], [9.0, -9.0], [0.8, 0.7], signals={"near": [0.0, 2.0]})


def test_each_part_counts_by_its_weight_whatever_its_scale_and_a_signal_as_it_is():
    weights = dict(zip(PARTS, [0.6, 0.2, 0.2], strict=True))
    assert blend(POOL, weights) == pytest.approx([-0.2, 0.2])
    assert blend(POOL, weights | {"near": 0.5, "dense": 0}) == pytest.approx([-0.2, 1.2])


def test_missed_gold_is_scored_on_the_pools_scale():
    gold = pool_of([0.05], [9.0], [-inf], beside=POOL)
    assert blend(gold, dict.fromkeys(PARTS, 1 / 3)) == pytest.approx([(3 + 1 - 1) / 3])


def test_the_remainder_favours_the_passage_that_answers_the_other_half_of_a_question():
    texts = ["Tankers need a pilot.", "A pilot is needed by tankers.", "The fee is nine crowns.", "Wages fall due."]
    pool = Pool("q", "Do tankers need a pilot, and what is the fee?", texts, texts, {"similarity": [4, 3, 2, 1]})
    scores = blend(pool, {"remainder": 1})
    assert (np.argmax(blend(pool, {"wording": 1})), np.argmax(scores)) == (0, 2)
    gold = Pool("q", pool.question, texts[2:3], texts[2:3], {"similarity": [2]}, beside=pool)
    assert blend(gold, {"remainder": 1}) == pytest.approx(scores[2:3])


@pytest.mark.parametrize("seed", range(3))
def test_the_weights_that_made_the_labels_are_found_again_from_pools_of_any_size(seed):
    draw = np.random.default_rng(seed)
    true = draw.normal(0, 0.5, len(LEARNT))
    known = [draw.normal(size=(size, len(LEARNT))) for size in draw.integers(2, 30, 1000)]
    weights = learn(known, [np.exp(own @ true) / np.exp(own @ true).sum() for own in known])
    assert [weights[name] for name in LEARNT] == pytest.approx(true, abs=0.05)


def test_one_question_hardly_moves_the_weights():
    known = np.zeros((2, len(LEARNT)))
    known[:, LEARNT.index("similarity")] = 1, -1
    assert 0.7 < learn([known], [np.array([0.0, 1.0])])["similarity"] < learn([], [])["similarity"] == 1
