"""Measures ideas that are not in the product, on the half to choose on. Each is set against what it would replace."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from common import kept, print_table
from study_figures import change, in_words, ndcg
from study_retriever import from_citations, from_sentences, tuned_encoder
from study_sets import Corpus
from study_steps import folds_of, labels, scored, weights

from attrirank.config.settings import Config
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.ranking.targets import shares_of
from attrirank.text.passages import labelled

MADE_QUESTIONS, MADE_POOLS, DEEP_POOL = 1500, 150, 100
NO_CROSS_ENCODER = ("untrained",)


class Trial:
    """One set's half to choose on, in two folds. Each method gives every question's nDCG@10."""

    def __init__(self, options, name):
        self.options, self.corpus = options, Corpus(options, name)
        self._half = self.corpus.halves(options.pool)[0]
        self.folds = folds_of(self._half, 2)
        self.questions = [asked for fold in self.folds for asked in fold]

    def out_of_fold(self, measure, folds=None):
        """`measure` learns from one fold and tests on the other."""
        first, second = folds or self.folds
        return np.concatenate([measure(second, first), measure(first, second)])

    def blend(self, seen, unseen):
        """It has no cross-encoder, so that new pools cost little."""
        rows = labels("overlap", seen)
        return ndcg(_unscored(unseen), weights(_unscored(seen), rows, NO_CROSS_ENCODER))

    @cached_property
    def plain_blend(self):
        return self.out_of_fold(self.blend)

    @cached_property
    def stock(self):
        return self.stock_with()

    @cached_property
    def unlabelled(self):
        return ndcg(_unscored(self.questions), weights([], []))

    def stock_with(self, texts=None):
        """The stock cross-encoder's, if it reads these `texts`, which go by the passages' ids."""
        found = scored(self.options, self._half, "untrained", texts=texts)
        return ndcg([asked for fold in folds_of(found, 2) for asked in fold], "untrained")

    def asked_again(self, questions, encoder):
        rows = {row["question_id"]: row for row in self.corpus.rows}
        queries = encoder.encode([asked.question.text for asked in questions])
        return [
            self.corpus.ask(rows[asked.question.id], query, self.options.pool, asked.group)
            for asked, query in zip(questions, queries, strict=True)
        ]


def titles(trial):
    if not any(passage["title"] for passage in trial.corpus.passages):
        return None
    return trial.stock_with({row["passage_id"]: labelled(row) for row in trial.corpus.passages}) - trial.stock


def deeper(trial):
    return trial.out_of_fold(trial.blend, folds_of(trial.corpus.halves(DEEP_POOL)[0], 2)) - trial.plain_blend


def tuned_on_labels(trial):
    def measure(seen, unseen):
        rows = labels("overlap", seen)
        lessons = [(own[0]["question"], _shares(own)) for own in rows if own]
        learnt = weights(_unscored(seen), rows, NO_CROSS_ENCODER)
        return ndcg(_unscored(trial.asked_again(unseen, tuned_encoder(trial.corpus, lessons))), learnt)

    return trial.out_of_fold(measure) - trial.plain_blend


def tuned_on_citations(trial):
    if not (rows := from_citations(trial.corpus, MADE_QUESTIONS)):
        return None
    lessons = [(row["question"], dict.fromkeys(row["gold"], 1 / len(set(row["gold"])))) for row in rows]
    questions = trial.asked_again(trial.questions, tuned_encoder(trial.corpus, lessons, epochs=1))
    return ndcg(_unscored(questions), weights([], [])) - trial.unlabelled


def _made_pools(make, trial):
    rows = make(trial.corpus, MADE_QUESTIONS)[:MADE_POOLS]
    encoder = Encoder(Model.find(Config().encoder).folder(), trial.options.encoder_dtype)
    queries = encoder.questions([row["question"] for row in rows]) if rows else []
    made = [trial.corpus.ask(row, query, trial.options.pool) for row, query in zip(rows, queries, strict=True)]
    return [asked for asked in made if set(asked.question.gold) & set(asked.pool.passage_ids)]


def blend_from_made(make, trial):
    if not (made := _made_pools(make, trial)):
        return None
    learnt = weights(_unscored(made), labels("gold", made), NO_CROSS_ENCODER)
    return ndcg(_unscored(trial.questions), learnt) - trial.unlabelled


def useful_pools(trial):
    def measure(seen, unseen):
        rows = labels("overlap", seen)
        best = [max(row["score"] for row in own) for own in rows]
        places = np.argsort(best)[len(best) // 3 :]
        learnt = weights(_unscored([seen[n] for n in places]), [rows[n] for n in places], NO_CROSS_ENCODER)
        return ndcg(_unscored(unseen), learnt)

    return trial.out_of_fold(measure) - trial.plain_blend


LEADS = {
    "deep": (f"Pools of {DEEP_POOL}", deeper),
    "useful": ("Leaving out the third of pools with the weakest labels", useful_pools),
    "tuned": ("Tuning the encoder of questions on the labels", tuned_on_labels),
    "blend-citations": ("Blend weights from citations", partial(blend_from_made, from_citations)),
    "blend-sentences": ("Blend weights from sentences", partial(blend_from_made, from_sentences)),
    "tuned-citations": ("Tuning the encoder of questions on citations", tuned_on_citations),
    "titles": ("Titles for the stock cross-encoder", titles),
}


def leads(options):
    cells = {key: [] for key in options.leads or LEADS}
    for name in options.sets:
        trial = Trial(options, name)
        for key, row in cells.items():
            row.append(kept(options, ["lead", key, name, options.pool, options.int8], partial(_cell, key, trial)))
    print_table(["Idea", *options.sets], [[LEADS[key][0], *row] for key, row in cells.items()])


def _cell(key, trial):
    changes = LEADS[key][1](trial)
    return "" if changes is None else in_words(change(changes, trial.questions))


def _shares(rows):
    shares = shares_of(np.array([row["score"] for row in rows]))
    return dict(zip((row["passage_id"] for row in rows), shares.tolist(), strict=True))


def _unscored(questions):
    known = [asked.pool.known | {"untrained": np.zeros(len(asked.pool.texts))} for asked in questions]
    return [replace(one, pool=replace(one.pool, known=own)) for one, own in zip(questions, known, strict=True)]
