"""A check for judges whose answers are obvious: real sentences, and the same with a fault planted by rule."""

import random
import re
from collections import defaultdict

from attrirank.ingest.corpus import CorpusReader
from attrirank.text.sentences import sentences

KINDS = {"copied": True, "shortened": True, "negated": False, "number": False, "other paragraph": False}
"""Whether the paragraph entails a claim of each kind."""

_BRACKETS = re.compile(r" ?\([^()]*\)")
_LEAD = re.compile(r"^The Court \w+ that |^\w+, ")
_VERB = re.compile(r"\b(is|are|was|were|must|should|would|could|has|have|had) (not )?(?=[a-z]+ed\b|been\b|be\b|an? )")
_NUMBER = re.compile(r"\b\d{1,4}\b")


def planted_claims(data, count, part):
    """`count` pairs of paragraph and claim of each kind. The parts "choose" and "report" share no judgment."""
    judgments = defaultdict(list)
    for row in CorpusReader([data / "echr-cited" / "corpus.jsonl.xz"]).passages():
        if 400 < len(row["text"]) < 3000 and "\n" not in row["text"]:
            judgments[row["passage_id"].partition("#")[0]].append(row["text"])
    draw, found = random.Random(0), {kind: [] for kind in KINDS}
    chosen = [texts for texts in list(judgments.values())[part == "report" :: 2] if len(texts) > 10]
    while any(len(pairs) < count for pairs in found.values()):
        paragraph, other = draw.sample(draw.choice(chosen), 2)
        sentence = draw.choice(sentences(paragraph))
        if 12 <= len(sentence.split()) <= 70 and sentence not in other:
            for kind, pair in variants(sentence, paragraph, other).items():
                found[kind].append(pair)
    return {kind: pairs[:count] for kind, pairs in found.items()}


def variants(sentence, paragraph, other):
    variants = {"copied": (paragraph, sentence), "other paragraph": (other, sentence)}
    short = _LEAD.sub("", _BRACKETS.sub("", sentence))
    if short != sentence:
        variants["shortened"] = paragraph, short[0].upper() + short[1:]
    if verb := _VERB.search(sentence):
        flipped = f"{verb[1]} " if verb[2] else f"{verb[1]} not "
        variants["negated"] = paragraph, sentence[: verb.start()] + flipped + sentence[verb.end() :]
    plain = _BRACKETS.sub("", sentence)
    if (number := _NUMBER.search(plain)) and (changed := str(int(number[0]) + 3)) not in paragraph:
        variants["number"] = paragraph, plain[: number.start()] + changed + plain[number.end() :]
    return variants
