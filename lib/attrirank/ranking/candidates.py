"""Reads a run's stored pools in the form that arms score."""

from collections.abc import Iterator, Mapping

from attrirank.ranking.rankers.base import Pool
from attrirank.schemas import SIGNALS, pool_scores
from attrirank.storage.shards import Shard, by_question


def read_pools(source: Shard, parts: Mapping[str, Shard]) -> Iterator[Pool]:
    """The passages of each question in `source`, with their scores in the arms `parts`, if all of those have it."""
    scored = {arm: by_question(shard) for arm, shard in parts.items()}
    for name, rows in by_question(source, "question", "passage_id", "text", "signals").items():
        if all(name in found for found in scored.values()):
            ids, texts = [row["passage_id"] for row in rows], [row["text"] for row in rows]
            known = {arm: list(map(pool_scores(found[name]).__getitem__, ids)) for arm, found in scored.items()}
            signals = dict(zip(SIGNALS, zip(*(row["signals"] for row in rows), strict=True), strict=True))
            yield Pool(name, rows[0]["question"], ids, texts, known, signals)
