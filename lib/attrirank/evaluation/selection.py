"""Chooses the order to use. The retriever's stays, unless paired evidence beats it."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from attrirank.evaluation.statistics import Estimate, Floats, estimate
from attrirank.ranking.rankers import BLENDED, RERANKED, SIMILARITY, UNTRAINED, arm_named

Verdict = dict[str, Any]
"""The primary comparison of one model, and the `order` that follows from it."""

_ENOUGH_GOLD = 30  # questions
_NEGLIGIBLE = 0.02
_WORTH_SHOWING = 0.05
_USUAL_SPREAD = 0.2  # of the change in one question's nDCG
_MARGINS_TO_SHOW = 1.43  # a change of so many margins is found four times in five


def decide(
    values: Mapping[tuple[str, str], Floats], groups: NDArray[np.integer], unchecked: str = SIMILARITY.name
) -> Verdict:
    """From each question's values, by arm and metric.

    The trained arm and the metric follow from the inputs, and never from the results. The `baseline` is the best
    order that needs no training. With nothing to compare by, the order is `unchecked`.
    """
    arms = list(dict.fromkeys(arm for arm, _ in values))
    arm = BLENDED.name if BLENDED.name in arms else RERANKED.name
    metric = _primary_metric(values)
    if (arm, metric) not in values:
        return {"arm": arm, "metric": None, "finding": "unverified", "order": unchecked}

    def compare(first: str, second: str) -> Estimate:
        return estimate(values[first, metric] - values[second, metric], groups)

    free = [name for name in arms if (name, metric) in values and _needs_no_training(name)]
    baseline = max([SIMILARITY.name, *free], key=lambda name: compare(name, SIMILARITY.name).mean)
    change = compare(arm, baseline)
    verdict = {"arm": arm, "metric": metric, "baseline": baseline, "change": change.mean, "interval": change.interval}
    verdict |= {"questions": change.questions, "finding": _finding(change), "order": SIMILARITY.name} | _needed(change)
    if change.is_gain:
        verdict |= {"order": arm, "beaten": baseline}
    elif winners := [name for name in (baseline, arm) if compare(name, SIMILARITY.name).is_gain]:
        verdict |= {"order": winners[0], "beaten": SIMILARITY.name}
    if (UNTRAINED.name, metric) in values and (RERANKED.name, metric) in values:
        verdict["fit"] = _finding(compare(RERANKED.name, UNTRAINED.name))
    return verdict


def _needs_no_training(name: str) -> bool:
    arm = arm_named(name)
    return arm.deployable and not arm.per_model


def _primary_metric(values: Mapping[tuple[str, str], Floats]) -> str:
    """Gold passages, unless only a few questions have them and far more have a reference answer."""
    gold, references = (
        int(np.isfinite(values.get((SIMILARITY.name, metric), np.array([]))).sum())
        for metric in ("gold_ndcg", "reference_ndcg")
    )
    return "gold_ndcg" if gold >= min(_ENOUGH_GOLD, references / 2) else "reference_ndcg"


def _finding(change: Estimate) -> str:
    if change.interval is None:
        return "too few"
    low, high = change.interval
    if low > 0 or high < 0:
        return "helps" if low > 0 else "harms"
    return "same" if max(-low, high) <= _NEGLIGIBLE and change.questions >= _ENOUGH_GOLD else "too few"


def _needed(change: Estimate) -> dict[str, float]:
    """About how many questions would show a change of the size that was seen, or of one that is worth having."""
    if _finding(change) != "too few":
        return {}
    spread = 1.96 * _USUAL_SPREAD
    size = _WORTH_SHOWING
    if change.interval and change.questions >= _ENOUGH_GOLD:
        spread = (change.interval[1] - change.interval[0]) / 2 * change.questions**0.5
        size = max(_NEGLIGIBLE, abs(change.mean))
    needed = max(2 * change.questions, (_MARGINS_TO_SHOW * spread / size) ** 2)
    return {"needed": 10 * ceil(needed / 10), "needed_for": size}
