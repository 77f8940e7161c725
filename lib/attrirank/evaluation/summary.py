"""A run's results: the contents of metrics.json."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrirank.config.settings import JUDGED, Config
from attrirank.evaluation.metrics import ADDED, LABELS
from attrirank.evaluation.selection import decide
from attrirank.evaluation.statistics import Estimate, Floats, estimate
from attrirank.ranking.rankers import RERANKED, SIMILARITY, get_compared_rankers
from attrirank.storage.shards import column_by_question
from attrirank.storage.tables import Table

Summary = dict[str, Any]
Key = tuple[str, ...]

SHARING_THE_GAIN = ("untrained", "transferred")
"""The arms for which the paper reports a share of the re-ranker's gain."""


def summarise(
    folds: Table, evaluation: Table, analyses: Table, config: Config, unchecked: str = SIMILARITY.name
) -> Summary:
    """The results of a run whose evaluation is whole."""
    groups = column_by_question(folds.shards()[0], "group")
    summary = compare((shard.read() for shard in evaluation.shards()), groups, config, unchecked)
    summary["analyses"], summary["positions"] = _analyses(analyses, groups)
    return summary


def compare(
    evaluation: Iterable[pa.Table], groups: dict[str, int], config: Config, unchecked: str = SIMILARITY.name
) -> Summary:
    """Means, each arm's paired change from similarity, and the verdicts. `groups` has each question's."""
    found, members = _by_question(evaluation, ("model", "arm", "metric"), groups), np.array(list(groups.values()))
    arms = list(dict.fromkeys([arm.name for arm in get_compared_rankers(config)] + [arm for _, arm, _ in found]))
    keys = sorted(found, key=lambda key: (config.models.index(key[0]), arms.index(key[1]), list(LABELS).index(key[2])))

    def paired(model: str, arm: str, metric: str) -> Floats:
        return found[model, arm, metric] - found[model, SIMILARITY.name, metric]

    compared = [key for key in keys if key[1] != SIMILARITY.name and (key[0], SIMILARITY.name, key[2]) in found]
    changes = {key: change for key in compared if (change := estimate(paired(*key), members)).questions}
    shares: dict[Key, Any] = {}
    for model, arm, metric in changes:
        own = changes.get((model, RERANKED.name, metric))
        if arm in SHARING_THE_GAIN and own and is_better(metric, own):
            shares[model, arm, metric] = _share(
                paired(model, arm, metric), paired(model, RERANKED.name, metric), members
            )
    parts: dict[str, dict[Key, Any]] = {
        "means": {key: float(np.nanmean(found[key])) for key in keys},
        "questions": {key: int(np.isfinite(found[key]).sum()) for key in keys},
        "changes": {key: change.mean for key, change in changes.items()},
        "intervals": {key: change.interval for key, change in changes.items()},
        "p_values": {key: change.p_value for key, change in changes.items()},
        "shares_of_gain": shares,
    }
    verdicts = {
        model: decide(
            {(arm, metric): found[model, arm, metric] for own, arm, metric in keys if own == model}, members, unchecked
        )
        for model in config.models
    }
    judge = config.judge if any(metric in JUDGED for _, _, metric in keys) else None
    described = {"top_k": config.top_k, "judge": judge, "verdicts": verdicts}
    return described | {name: _nested(values) for name, values in parts.items()}


def lower_is_better(metric: str) -> bool:
    """Only a rank is."""
    return metric.removeprefix(ADDED) == "gold_rank"


def is_better(metric: str, change: Estimate) -> bool:
    """Whether a change is for the better, beyond chance."""
    if lower_is_better(metric):
        return change.interval is not None and change.interval[1] < 0
    return change.is_gain


def _share(changes: Floats, gains: Floats, groups: Any) -> dict[str, Any]:
    """The ratio of two mean changes. Its interval comes from what the ratio leaves unexplained."""
    gain = float(np.nanmean(gains))
    share = float(np.nanmean(changes)) / gain
    ends = estimate(changes - share * gains, groups).interval or [0, 0]
    return {"share": share, "interval": sorted(share + end / gain for end in ends)}


def _analyses(table: Table, groups: dict[str, int]) -> tuple[Summary, Summary]:
    """By model: the mean of each analysis, and the mean attribution at each position of the prompt."""
    found, members = _by_question(_analysed(table), ("model", "name"), groups), np.array(list(groups.values()))
    analyses, positions = {}, defaultdict(list)
    for (model, name), values in sorted(found.items(), key=lambda item: (len(item[0][1]), item[0][1])):  # 2 before 10
        mean = estimate(values, members)
        result = {"mean": mean.mean, "interval": mean.interval, "questions": mean.questions}
        if name.isdigit():
            positions[model].append(result)
        else:
            analyses[model, name] = result
    return _nested(analyses), dict(positions)


def _analysed(table: Table) -> Iterator[pa.Table]:
    """A row for each value of each answer. A passage's score is named by its position."""
    for shard in table.shards():
        rows = []
        for row in shard.read("model", "question_id", "values", "scores").to_pylist():
            values = row["values"] + [(str(position), score) for position, score in enumerate(row["scores"])]
            rows += [
                {"model": row["model"], "question_id": row["question_id"], "name": n, "value": v} for n, v in values
            ]
        yield pa.Table.from_pylist(rows)


def _by_question(tables: Iterable[pa.Table], names: Key, questions: Iterable[str]) -> dict[Key, Floats]:
    """For each combination of the columns `names`, the `value` of each question."""
    places = {question: place for place, question in enumerate(questions)}
    found: dict[Key, Floats] = defaultdict(lambda: np.full(len(places), np.nan))
    for table in filter(len, tables):
        ids = pc.dictionary_encode(table["question_id"]).combine_chunks()
        numbered = table.append_column("place", pa.array(map(places.get, ids.dictionary.to_pylist())).take(ids.indices))
        grouped = numbered.group_by(list(names), use_threads=False).aggregate([("place", "list"), ("value", "list")])
        for row, key in enumerate(zip(*(grouped[name].to_pylist() for name in names), strict=True)):
            found[key][grouped["place_list"][row].values.to_numpy()] = grouped["value_list"][row].values.to_numpy()
    return dict(found)


def _nested(values: dict[Any, Any]) -> Summary:
    tree: Summary = {}
    for (*branches, leaf), value in values.items():
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = value
    return tree
