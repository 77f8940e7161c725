"""The study's steps: labelling, fitting, scoring and blending. The slow ones keep their results as they go."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
from common import kept

from attrirank.config.settings import Config, Recipe
from attrirank.hashing import fingerprint
from attrirank.labeling import get_label_source
from attrirank.models.cross_encoder.reranker import Reranker
from attrirank.ranking.fusion import LEARNT, blend, features, learn
from attrirank.ranking.targets import shares_of
from attrirank.training.examples import Examples
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable
from attrirank.types import best_first


def in_shards(options, key, questions, work, size=8):
    """What `work` gives for each question. It is given a few at a time, and its results are kept."""
    shards = [questions[first : first + size] for first in range(0, len(questions), size)]
    return [each for shard in shards for each in kept(options, [key, _named(shard)], partial(work, shard))]


def spread(questions, count):
    """So many, from all over the list."""
    return questions[:: len(questions) // count or 1][:count]


def labels(source, questions):
    """For each question, the rows that `labels=source` gives it. That source needs no language model."""
    config = Config(labels=source, pool=len(questions[0].pool.texts))
    return [get_label_source(config).label(None, [asked.question], {}, config) for asked in questions]


def fitted(options, rows, **settings):
    """The folder of a re-ranker that learnt from each question's `rows`."""

    config = Config(**settings)

    def work():
        reranker = Fittable(config.reranker, options.dtype)
        reranker.freeze(config.frozen_share)
        fit(reranker, Examples.of([pa.Table.from_pylist([row for own in rows for row in own])], config), config)
        reranker.encoder.save(folder)

    recipe = config.model_dump(include=set(Recipe.model_fields))
    key = fingerprint("fit", recipe, [(row["passage_id"], round(row["score"], 4)) for own in rows for row in own])
    folder = options.out / key
    kept(options, key, work)
    return folder


def scored(options, questions, arm, folder=None, texts=None):
    """The questions, with the scores of the re-ranker in `folder`, or else the stock one, as those of `arm`.

    `texts` are read in place of the passages of those ids.
    """
    reranker = cache(lambda: Reranker(folder or Config().reranker, options.encoder_dtype))

    def scores(pool):
        read = [texts[name] for name in pool.passage_ids] if texts else pool.texts
        return reranker().score([(pool.question, text) for text in read])

    key = ["retold" if texts else "scores", options.encoder_dtype, folder and folder.name]
    found = in_shards(options, key, questions, lambda shard: [scores(asked.pool) for asked in shard])
    pairs = zip(questions, found, strict=True)
    return [replace(asked, pool=replace(asked.pool, known=asked.pool.known | {arm: own})) for asked, own in pairs]


def weights(questions, rows, without=()):
    """The blend's weights from each question's `rows`, with nothing known of the features `without`."""
    is_kept = np.array([name not in without for name in LEARNT])
    lessons = [(asked, np.array([row["score"] for row in own])) for asked, own in zip(questions, rows, strict=True)]
    lessons = [(asked, own) for asked, own in lessons if len(set(own)) > 1]
    known = [features(asked.pool, LEARNT)[: len(own)] * is_kept for asked, own in lessons]
    return learn(known, [shares_of(own) for _, own in lessons]) | dict.fromkeys(without, 0)


def folds_of(questions, count):
    """The questions in so many folds, with no group in two."""
    groups = np.unique([asked.group for asked in questions], return_inverse=True)[1] % count
    return [[asked for asked, own in zip(questions, groups, strict=True) if own == fold] for fold in range(count)]


def order(asked, by):
    """The ids of a question's passages, in a plain order, in an arm's, or by the blend's weights."""
    if isinstance(by, str) and by in asked.plain:
        return asked.plain[by]
    scores = asked.pool.known[by] if isinstance(by, str) else blend(asked.pool, by)
    return [asked.pool.passage_ids[place] for place, _ in best_first(scores)]


def _named(questions):
    return [(asked.question.id, [passage.id for passage in asked.question.passages]) for asked in questions]
