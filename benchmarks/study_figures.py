"""The study's figures: each question's nDCG@10, and the changes in it with their intervals."""

import numpy as np
from common import print_table
from study_steps import order

from attrirank.evaluation.metrics import ranking_metrics
from attrirank.evaluation.statistics import estimate

BASELINES = ("dense", "bm25", "hybrid", "untrained")


def points(ids, gold):
    """The nDCG@10 of one order, out of 100."""
    return 100 * ranking_metrics(ids, gold, 10)["gold_ndcg"]


def ndcg(questions, by, relevant=lambda asked: asked.question.gold):
    """Each question's, in points. One with nothing relevant has none."""
    found = [(order(asked, by), relevant(asked)) for asked in questions]
    return np.array([points(ids, gold) if gold else np.nan for ids, gold in found])


def change(values, questions):
    return estimate(values, np.array([asked.group for asked in questions]))


def in_words(found):
    return "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(found.mean, *found.interval)


def print_gains(found, asked, baseline=None):
    """`found` has each order's values by set. The mean's interval takes the sets as independent."""
    best = baseline or {name: max((own[order] for order in BASELINES), key=np.mean) for name, own in found.items()}
    rows = []
    for name in next(iter(found.values())):
        gains = [change(own[name] - best[key], asked[key]) for key, own in found.items()]
        cells = [f"{own[name].mean():.1f}, {in_words(gain)}" for own, gain in zip(found.values(), gains, strict=True)]
        mean = np.mean([gain.mean for gain in gains])
        margin = np.linalg.norm([gain.interval[1] - gain.mean for gain in gains]) / len(gains)
        rows.append([name, *cells, f"{mean:+.1f} ({mean - margin:+.1f} to {mean + margin:+.1f})"])
    print_table(["Order", *(f"{name} ({len(asked[name])})" for name in found), "Mean gain"], rows)
