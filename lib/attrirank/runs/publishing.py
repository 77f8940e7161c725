"""Puts finished re-rankers to use."""

from attrirank.config.settings import Config
from attrirank.evaluation.selection_reasons import reason_for_order
from attrirank.evaluation.summary import Summary
from attrirank.ranking.fusion_weights import read_weights
from attrirank.ranking.rankers import RERANKED
from attrirank.runs.active import RerankerInUse, rerankers_in_use, use_rerankers
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import receipt_at

_UNCHECKED = "the run has not yet compared it with any other"


def publish_unchecked(folder: RunFolder, config: Config, model: str, fingerprint: str) -> None:
    """Use a model's final re-ranker, unless an earlier one of that model has a verdict."""
    in_use = rerankers_in_use(folder)
    if model not in in_use or not in_use[model].checked:
        entry = RerankerInUse(
            config.short_name(model), fingerprint, config.reranker, RERANKED.name, _UNCHECKED, False, {}
        )
        use_rerankers(folder, in_use | {model: entry})


def publish_checked(folder: RunFolder, config: Config, summary: Summary) -> None:
    """Use each model's final re-ranker, and the order that `summary` chose."""
    weights = {shard.read("model")[0][0].as_py(): read_weights(shard)[None] for shard in folder.shards("blends")}
    in_use = {}
    for model, verdict in summary["verdicts"].items():
        if receipt := receipt_at(folder.reranker(config.short_name(model), None)):
            fit = config.short_name(model), receipt.fingerprint, config.reranker
            in_use[model] = RerankerInUse(
                *fit, verdict["order"], reason_for_order(verdict), True, weights.get(model, {})
            )
    use_rerankers(folder, in_use)
