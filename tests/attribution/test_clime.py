from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from attrirank.attribution.estimators import ESTIMATORS
from attrirank.attribution.solver import fit

# What ICX360 0.1.0's `sample_subsets` and `fit_linear_model` give for `target`, with C-LIME's defaults.
ICX360 = {
    1: [0.4142136],
    2: [0.3138177, 0.4786855],
    3: [0.2349525, 0.6068785, 1.1699301],
    10: [0.5896063, 0.8250967, 1.2204041, 1.8960129, 2.9518687, 4.1876355, 5.2556831, 6.0453507, 6.7252913, 7.4339916],
}


def target(subset):
    """Not additive, so that the weights matter."""
    return -np.sqrt(1 + sum((position + 1) ** 2 for position in subset)) + np.sin(7 * sum(subset))


@pytest.mark.parametrize("passages", ICX360)
def test_the_fit_matches_icx360(passages):
    subsets = ESTIMATORS["clime"].subsets(passages)
    scores = fit(subsets, np.array([[target(subset)] for subset in subsets]), passages)
    assert_allclose(scores[:, 0], ICX360[passages], atol=1e-6)


@pytest.mark.parametrize(("passages", "count"), [(1, 2), (2, 4), (10, 56), (19, 191)])
def test_none_each_and_every_pair_are_removed(passages, count):
    subsets = ESTIMATORS["clime"].subsets(passages)
    assert subsets == [subset for size in range(3) for subset in combinations(range(passages), size)]
    assert len(subsets) == count


def test_past_19_passages_the_pairs_are_a_seeded_sample_within_the_budget():
    subsets = ESTIMATORS["clime"].subsets(20, seed=1)
    assert len(set(subsets)) == 1 + 10 * 20
    assert subsets[:21] == ESTIMATORS["loo"].subsets(20)
    assert subsets == ESTIMATORS["clime"].subsets(20, seed=1) != ESTIMATORS["clime"].subsets(20, seed=2)


@pytest.mark.parametrize("method", ["clime", "loo"])
@pytest.mark.parametrize("passages", [1, 3, 25])
def test_additive_effects_are_recovered_for_every_token(method, passages):
    effects = np.random.default_rng(passages).normal(size=(passages, 4))
    subsets = ESTIMATORS[method].subsets(passages)
    logprobs = np.array([-2 - effects[list(subset)].sum(axis=0) for subset in subsets])
    assert_allclose(fit(subsets, logprobs, passages), effects, atol=1e-9)
