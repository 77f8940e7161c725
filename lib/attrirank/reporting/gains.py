"""Lists a run's questions for the explorer, each with its score in every arm, so that they can be sorted by gain."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from attrirank.evaluation.summary import Summary
from attrirank.reporting.orders import baseline, order_in_use
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import Shard, number_of

Listed = dict[str, Any]
"""A question's id, its text, and its `scores` by metric and model, as a list in the order of the arms."""

MOST_LISTED = 20_000
_EXTREMES = 200  # gains, and as many losses, for each model and metric
_CHARACTERS = 400  # of a listed question
_FAITHFULNESS = "faithfulness_recall"


def sorting_metrics(summary: Summary) -> list[str]:
    """The verdict's metric, and the faithfulness of citations, as far as the run has them."""
    measured = {metric for arms in summary["means"].values() for means in arms.values() for metric in means}
    wanted = [*(verdict["metric"] for verdict in summary["verdicts"].values()), _FAITHFULNESS]
    return [metric for metric in dict.fromkeys(wanted) if metric in measured]


def first_comparison(summary: Summary, model: str) -> tuple[str, str]:
    """The order in use and the baseline; or, if those are one, the trained order and the baseline."""
    order, against = order_in_use(summary, model).name, baseline(summary, model).name
    return summary["verdicts"][model]["arm"] if order == against else order, against


def listed_shards(run: RunFolder, seed: int, wanted: Collection[str]) -> list[Shard]:
    """All shards of questions; or, if they are too many, a seeded sample and those that hold a `wanted` question."""
    shards, taken, count = run.shards("questions"), set(), 0
    for shard in random.Random(seed).sample(shards, len(shards)):
        if count < MOST_LISTED or (wanted and not set(wanted).isdisjoint(shard.read("question_id")[0].to_pylist())):
            taken.add(shard)
            count += shard.receipt.counts["questions"]
    return [shard for shard in shards if shard in taken]


def listed_questions(run: RunFolder, shards: list[Shard], metrics: list[str], arms: Sequence[str]) -> list[Listed]:
    """The questions of those shards, in order. A score that was not measured is None."""
    scores: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: [None] * len(arms))))
    numbers = set(map(number_of, shards))
    for shard in (shard for shard in run.shards("evaluation") if number_of(shard) in numbers):
        values = shard.read()
        for row in values.filter(pc.is_in(values["metric"], pa.array(metrics, pa.string()))).to_pylist():
            scores[row["question_id"]][row["metric"]][row["model"]][arms.index(row["arm"])] = round(row["value"], 3)
    return [
        {"id": row["question_id"], "text": _clipped(row["question"]), "scores": scores.get(row["question_id"], {})}
        for shard in shards
        for row in shard.read("question_id", "question").to_pylist()
    ]


def priorities(listed: list[Listed], summary: Summary, arms: Sequence[str], seed: int) -> dict[str, float]:
    """By id: over 1 for the questions that gained or lost most, and for the others a seeded draw below 1."""
    draw = random.Random(seed)
    found = {question["id"]: draw.random() for question in listed}
    for model in summary["verdicts"]:
        for metric in sorting_metrics(summary):
            order, against = map(arms.index, first_comparison(summary, model))
            scored = {question["id"]: question["scores"].get(metric, {}).get(model) for question in listed}
            gains = {
                name: round(scores[order] - scores[against], 3)
                for name, scores in scored.items()
                if scores and None not in (scores[order], scores[against])
            }
            for sign in (1, -1):
                for rank, name in enumerate(sorted(gains, key=lambda name: -sign * gains[name])[:_EXTREMES], 1):
                    if sign * gains[name] > 0:
                        found[name] = max(found[name], 1 + 1 / rank)
    return found


def _clipped(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"
