"""Learns the blend's weights for each fold of a run, and for all of its questions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from attrirank.ranking.candidates import read_pools
from attrirank.ranking.fusion import CAUTIOUS, LEARNT, Weights, features, learn, with_reranker
from attrirank.ranking.targets import shares_of
from attrirank.schemas import pool_scores
from attrirank.storage.shards import Output, Shard, by_question, column_by_question

ENOUGH_QUESTIONS = 4096
"""More would not move so few weights."""


@dataclass(frozen=True)
class Lesson:
    """One shard of questions: its pools, their labels, and their scores by arm."""

    pools: Shard
    labels: Shard
    parts: dict[str, Shard]


def learn_weights(_: None, model: str, lessons: list[Lesson] | None, folds: Shard) -> Output:
    """A fold's weights come from the other folds' labels. If `lessons` is None, all are the cautious ones."""
    fold_of, known, shares, dealt = column_by_question(folds, "fold"), [], [], []
    for lesson in lessons or ():
        labelled = by_question(lesson.labels, "passage_id", "score")
        for pool in read_pools(lesson.pools, lesson.parts):
            labels = pool_scores(labelled[pool.question_id])
            if len(set(labels.values())) > 1:
                known.append(features(pool, LEARNT)[list(map(pool.passage_ids.index, labels))])
                shares.append(shares_of(np.array(list(labels.values()))))
                dealt.append(fold_of[pool.question_id])
    rows = []
    for fold in [None, *range(folds.receipt.counts["folds"])]:
        seen = [place for place, own in enumerate(dealt) if own != fold]
        learnt = learn([known[place] for place in seen], [shares[place] for place in seen])
        rows.append({"model": model, "fold": fold, **(CAUTIOUS if lessons is None else with_reranker(learnt))})
    return Output(pa.Table.from_pylist(rows))


def read_weights(shard: Shard) -> dict[int | None, Weights]:
    """By the fold that they were not learnt from."""
    rows = shard.read().drop_columns("model").to_pylist()
    return {row.pop("fold"): row for row in rows}
