"""Compares sources of labels by how often they put a gold passage above another."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
from common import print_table
from study_figures import in_words
from study_models import TOP, attributed, overlap_as_shown, question_likelihood
from study_sets import halves
from study_steps import labels, scored, spread

from attrirank.evaluation.statistics import estimate

QUESTIONS, PASSAGES, MOST_GOLD = 20, 4, 2


def teachers(options):
    """On the half to choose on. Each question has a few of its first passages, gold and other, in random order."""
    asked = {name: _drawn(scored(options, halves(options, name)[0], "untrained")) for name in options.sets}
    everyone = [own for questions in asked.values() for own in questions]
    scores = {
        arm: [dict(zip(own.pool.passage_ids, own.pool.known[arm], strict=True)) for own in everyone]
        for arm in ("similarity", "untrained")
    }
    sources = {"overlap": partial(labels, "overlap")}
    sources["overlap, of what the models see"] = partial(overlap_as_shown, options)
    sources["The question's likelihood, 135M"] = partial(question_likelihood, options)
    for source in options.targets:
        for model in options.models:
            sources[f"{source}, {model.split('-')[1]}"] = partial(attributed, options, source, name=model)
    for name, source in sources.items():
        rows = [own for questions in asked.values() for own in source(questions)]
        scores[name] = [{row["passage_id"]: row["score"] for row in own} for own in rows]
    found = {name: np.array(list(map(_auc, everyone, own, strict=True))) for name, own in scores.items()}
    rows = [
        [name, *(f"{part.mean():.0f}" for part in [*np.split(own, len(asked)), own])]
        + [in_words(estimate(own - found[other], np.arange(len(own)))) for other in ("similarity", "overlap")]
        for name, own in found.items()
    ]
    print_table(["Label", *asked, "All", "Against similarity", "Against overlap"], rows)


def _drawn(questions):
    mixed = [own for own in questions if 0 < len(set(own.pool.passage_ids[:TOP]) & set(own.question.gold)) < TOP]
    return list(map(_narrowed, spread(mixed, QUESTIONS)))


def _narrowed(asked):
    draw = random.Random(asked.question.id)
    first = draw.sample(asked.question.passages[:TOP], TOP)
    gold = [passage for passage in first if passage.id in asked.question.gold][:MOST_GOLD]
    chosen = [*gold, *(passage for passage in first if passage.id not in asked.question.gold)][:PASSAGES]
    draw.shuffle(chosen)
    return replace(asked, question=replace(asked.question, passages=tuple(chosen)))


def _auc(asked, scores):
    """A question that got no labels counts as chance."""
    if not scores:
        return 50
    ids = [passage.id for passage in asked.question.passages]
    is_gold, values = np.isin(ids, asked.question.gold), np.array([scores[name] for name in ids])
    return 50 + 50 * np.sign(values[is_gold][:, None] - values[~is_gold]).mean()
