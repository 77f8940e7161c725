"""Tunes the encoder of questions, and makes questions from a corpus. The passages keep their vectors."""

import random

import torch
from sentence_transformers import SentenceTransformer

from attrirank.citations.removal import without_sources
from attrirank.config.settings import Config
from attrirank.text.sentences import sentences

_EPOCHS, _BATCH, _RATE, _SCALE = 3, 16, 2e-5, 20
_WORDS = range(8, 50)


def tuned_encoder(corpus, lessons, epochs=_EPOCHS):
    """`lessons` pair a question with its passages' shares, by id. Every passage of the corpus is a rival."""
    torch.manual_seed(0)
    encoder, vectors = SentenceTransformer(Config().encoder, device="cpu"), torch.from_numpy(corpus.vectors)
    numbers = {passage["passage_id"]: number for number, passage in enumerate(corpus.passages)}
    optimizer, draw = torch.optim.AdamW(encoder.parameters(), _RATE, fused=True), random.Random(0)
    for _ in range(epochs):
        mixed = draw.sample(lessons, len(lessons))
        for first in range(0, len(mixed), _BATCH):
            texts, shares = zip(*mixed[first : first + _BATCH], strict=True)
            scores = _SCALE * encoder(encoder.preprocess(list(texts)))["sentence_embedding"] @ vectors.T
            wanted = torch.zeros_like(scores)
            for row, own in zip(wanted, shares, strict=True):
                row[[numbers[name] for name in own]] = torch.tensor(list(own.values()), dtype=row.dtype)
            torch.nn.functional.cross_entropy(scores, wanted).backward()
            optimizer.step()
            optimizer.zero_grad()
    return encoder


def from_citations(corpus, count):
    """Rows of questions. Each is a sentence that cites a paragraph, and that paragraph is its gold."""
    made = []
    for passage in corpus.passages:
        for sentence in sentences(passage["text"]) if "§" in passage["text"] else ():
            gold = [cited.passage_id for found in corpus.paragraphs.cited_in(sentence) for cited in found]
            if gold and len((text := without_sources(sentence)).split()) in _WORDS:
                made.append(_row(len(made), text, gold))
    return random.Random(0).sample(made, min(count, len(made)))


def from_sentences(corpus, count):
    """Rows of questions. Each is a sentence less half of its words, and its passage is its gold."""
    draw, made = random.Random(0), []
    for passage in draw.sample(corpus.passages, min(count, len(corpus.passages))):
        if found := [words for words in map(str.split, sentences(passage["text"])) if len(words) in _WORDS]:
            text = " ".join(word for word in draw.choice(found) if draw.random() < 0.5)
            made.append(_row(len(made), text, [passage["passage_id"]]))
    return made


def _row(number, text, gold):
    return {"question_id": f"made-{number}", "question": text, "answer": None, "gold": gold}
