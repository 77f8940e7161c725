from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank import InputError
from attrirank.training.folds import assign_folds


def numbered(count):
    return [f"Question {number}?" for number in range(count)]


def test_folds_are_even_and_seeded():
    dealt = [assign_folds(numbered(23), [[]] * 23, 5, seed).folds for seed in (0, 0, 1)]
    assert sorted(Counter(dealt[0]).values()) == [4, 4, 5, 5, 5]
    assert dealt[0] == dealt[1] != dealt[2]


@pytest.mark.parametrize("seed", range(5))
def test_repeats_and_chains_of_shared_gold_share_a_fold(seed):
    questions = [*numbered(19), " question  0 "]
    gold = [[], ["a"], ["a", "b"], ["b"], *[[]] * 16]
    dealt = assign_folds(questions, gold, 5, seed)
    assert dealt.folds[0] == dealt.folds[19]
    assert dealt.folds[1] == dealt.folds[2] == dealt.folds[3]
    assert not dealt.split_groups


def test_a_group_too_large_for_a_fold_is_split_and_reported():
    dealt = assign_folds(numbered(10), [["a"]] * 7 + [[]] * 3, 5, 0)
    assert dealt.split_groups == [7]
    assert set(Counter(dealt.folds).values()) == {2}


def test_one_question_cannot_be_dealt():
    with pytest.raises(InputError, match="two different questions"):
        assign_folds(["Why?", "why"], [[], []], 5, 0)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("abcdefgh"), st.lists(st.sampled_from("wxyz"), max_size=2))), st.integers(2, 6)
)
def test_no_fold_is_empty_and_no_wording_is_in_two(rows, folds):
    questions, gold = zip(("first", []), ("second", []), *rows, strict=True)
    dealt = assign_folds(questions, gold, folds, 0)
    assert set(dealt.folds) == set(range(min(folds, len(set(questions)))))
    assert len(set(zip(questions, dealt.folds, strict=True))) == len(set(questions))
