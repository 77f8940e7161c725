"""The study's steps that need a language model. To be brief, it sees only the start of each passage and answer."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from common import LARGER_MODEL, SMALL_MODEL
from study_steps import in_shards, labels

from attrirank import LanguageModel
from attrirank.citations.removal import without_sources
from attrirank.config.settings import Config
from attrirank.evaluation.metrics import citation_em_f1
from attrirank.evaluation.response import Reference, Response
from attrirank.labeling import get_label_source
from attrirank.labeling.base import label_rows
from attrirank.labeling.overlap import reference_overlap
from attrirank.ranking.targets import standardised

MODELS = SMALL_MODEL, LARGER_MODEL, "HuggingFaceTB/SmolLM2-1.7B-Instruct"
LENGTHS = {"passage_tokens": 96, "answer_tokens": 40}
REFERENCE_TOKENS = 48
TOP, IN_A_PROMPT = Config().top_k, 3
_ASK_FOR_A_QUESTION = "What question does this document answer?"


@lru_cache(1)
def loaded(name, dtype):
    return LanguageModel(name, engine="torch", dtype=dtype, **LENGTHS)


def attributed(options, source, questions, name=SMALL_MODEL):
    """For each question, the rows that `labels=source` gives it with this language model."""
    config = Config(labels=source, reference_tokens=REFERENCE_TOKENS)

    def work(shard):
        model, answers = loaded(name, options.dtype), {}
        pools = [replace(asked.question, passages=asked.question.passages[:TOP]) for asked in shard]
        if source == "own":
            written = model.answer([replace(pool, answer=None) for pool in pools])
            answers = {pool.id: answer.written for pool, answer in zip(pools, written, strict=True)}
        return [get_label_source(config).label(model, [pool], answers, config) for pool in pools]

    return in_shards(options, [source, name, LENGTHS, REFERENCE_TOKENS], questions, work, 1 if source != "own" else 5)


def question_likelihood(options, questions, name=SMALL_MODEL):
    """Rows whose label is what a passage adds to the likelihood of the question. No setting gives these."""

    def rows(question):
        model = loaded(name, options.dtype)
        turned = replace(question, text=_ASK_FOR_A_QUESTION, passages=question.passages[:TOP])
        [(shown, scores)] = model.attribute_alone([(turned, model.prompts.answer(without_sources(question.text)))])
        return label_rows(question, shown, scores, "question")

    return in_shards(options, ["question", name, LENGTHS], questions, lambda one: [rows(one[0].question)], 1)


def overlap_as_shown(options, questions):
    """Rows whose label is the overlap of just what a language model sees of the reference and the passages."""
    prompts, found = loaded(SMALL_MODEL, options.dtype).prompts, []
    for asked, rows in zip(questions, attributed(options, "reference", questions), strict=True):
        tokens = prompts.answer(without_sources(asked.question.answer))[:REFERENCE_TOKENS]
        shown = [row["text"] for row in rows]
        scores = reference_overlap("".join(prompts.tokenizer.spell(tokens)), shown)
        found.append(label_rows(asked.question, shown, scores, "overlap"))
    return found


def overlap_and_attribution(options, questions):
    """Rows with the sum of both labels, each standardised. No setting gives these."""
    found = []
    for rows, first in zip(labels("overlap", questions), attributed(options, "reference", questions), strict=True):
        scores = _standardised(rows)
        scores[: len(first)] += _standardised(first)
        found.append([row | {"score": score} for row, score in zip(rows, scores.tolist(), strict=True)])
    return found


def citation_f1(options, questions, orders):
    """That of the small model's answer to each question, from the first passages of its order, in points."""
    tops = {
        asked.question.id: replace(asked.question, passages=tuple(_passages(asked, order[:IN_A_PROMPT])), answer=None)
        for asked, order in zip(questions, orders, strict=True)
    }

    def work(shard):
        model, pools = loaded(SMALL_MODEL, options.dtype), [tops[asked.question.id] for asked in shard]
        return [
            100 * citation_em_f1(Response.read(cited.text, pool.passages, Reference("", frozenset(pool.gold), ())))
            for cited, pool in zip(model.cite(model.answer(pools)), pools, strict=True)
        ]

    return np.array(
        in_shards(options, ["answers", LENGTHS, [order[:IN_A_PROMPT] for order in orders]], questions, work)
    )


def _passages(asked, ids):
    return map({passage.id: passage for passage in asked.question.passages}.__getitem__, ids)


def _standardised(rows):
    return standardised(np.array([row["score"] for row in rows]))[0] if rows else np.zeros(0)
