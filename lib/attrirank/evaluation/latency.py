"""What re-ranking adds to the time of an answer."""

from typing import Any

from attrirank.storage.shards import Shard


def latency(reranked: list[Shard], generations: list[Shard]) -> dict[str, Any]:
    """The part of a run's results that its workers' times give. A run that wrote no answers has none."""
    if not generations:
        return {"latency": None}
    rerank, answer = _seconds_each(reranked, "pools"), _seconds_each(generations, "answers")
    return {"latency": {"rerank": rerank, "answer": answer, "share": rerank / (rerank + answer or 1)}}


def _seconds_each(shards: list[Shard], unit: str) -> float:
    done = sum(shard.receipt.counts.get(unit, 0) for shard in shards)
    return sum(shard.receipt.seconds for shard in shards) / max(1, done)
