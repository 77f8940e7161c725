"""Answers of one sentence whose right verdict is known, for the audit. The set is model-made.

`audit_claims.jsonl` points at 300 sentences that were drawn at random from judgments of the European Court of Human
Rights. For each it has a model-written paraphrase, in which {true|false} marks the words that reverse it, and a
model-written claim on the same subject that the judgment does not make. The parts "choose" and "report" share no
judgment.
"""

import json
import lzma
import random
import re
from collections import defaultdict
from pathlib import Path

import bm25s
from expert_ranks import read_items
from planted import variants

from attrirank import Passage, Question
from attrirank.citations.removal import without_sources
from attrirank.generation.citing import cited_sentence
from attrirank.text.terms import terms

KINDS = {
    "copied": "supported",
    "paraphrased": "supported",
    "paraphrased, citing nothing": "supported",
    "copied, citing another passage": "miscited",
    "paraphrased, citing another passage": "miscited",
    "copied and negated": "contradicted",
    "copied with another number": "contradicted",
    "paraphrased and reversed": "contradicted",
    "invented": "unsupported",
}
"""The right verdict for each kind of case."""
_CHOICE = re.compile(r"\{(.*?)\|(.*?)\}")


def audit_cases(data, part):
    """The kind of each case, its question, and the id of the paragraph that it was made from."""
    judgments = defaultdict(dict)
    with lzma.open(data / "echr-cited" / "corpus.jsonl.xz", "rt", encoding="utf-8") as corpus:
        for row in map(json.loads, corpus):
            judgments[row["id"].partition("#")[0]][row["id"]] = Passage(row["id"], row["text"])
    claims = map(json.loads, Path(__file__).with_name("audit_claims.jsonl").read_bytes().splitlines())
    for claim in (claim for claim in claims if claim["part"] == part):
        judgment, draw = judgments[claim["passage_id"].partition("#")[0]], random.Random(claim["passage_id"])
        source = judgment[claim["passage_id"]]
        sentence = source.text[claim["start"] : claim["end"]]
        pool = [source, *_most_alike(source, without_sources(sentence), judgment.values())]
        draw.shuffle(pool)
        right = pool.index(source)
        wrong = draw.choice([place for place in range(len(pool)) if place != right])
        planted = {kind: text for kind, (_, text) in variants(sentence, source.text, "").items()}
        sound, reverse = (_CHOICE.sub(side, claim["paraphrase"]) for side in (r"\1", r"\2"))
        texts = [sentence, sound, sound, sentence, sound, planted.get("negated"), planted.get("number"), reverse]
        cited = [right, right, None, wrong, wrong, right, right, right, right]
        for kind, text, place in zip(KINDS, [*texts, claim["invented"]], cited, strict=True):
            if text:
                yield kind, Question(source.id, "What does the judgment say?", tuple(pool), cited_sentence(text, place))


def _most_alike(source, sentence, judgment):
    """The four other paragraphs of the judgment that BM25 finds for the source, less any that repeat the sentence."""
    others = [other for other in judgment if other != source and sentence not in without_sources(other.text)]
    index = bm25s.BM25()
    index.index([terms(other.text) for other in others], show_progress=False)
    return [others[place] for place in (-index.get_scores(terms(source.text))).argsort(kind="stable")[:4]]


def real_answers(data, part):
    """The answers of large models in the AQuAECHR sample, each with its rank of four by the data set's legal expert.

    The sample records only the paragraphs that an answer cites, so those are its passages.
    """
    for responses, expert in list(read_items(data))[part == "report" :: 2]:
        for response, rank in zip(responses, expert["citation_faithfulness_order"], strict=True):
            pool, lines = response.whole.cited, []
            for sentence in (sentence for sentence in response.sentences if sentence.cited):
                marks = "".join(f"[Doc {pool.index(passage) + 1}]" for passage in sentence.cited)
                lines.append(f"{sentence.text.splitlines()[-1] if sentence.text else ''} {marks}")
            if lines:
                yield int(rank), Question("", "What does the law say?", pool, "\n".join(lines))
