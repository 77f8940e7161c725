"""The study's three sets: their questions and pools, in a half to choose on and a half to report on."""

import hashlib
import lzma
import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from common import aquaechr, passages_in, questions_in

from attrirank import Passage, Question
from attrirank.config.settings import Config
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.ranking.rankers.base import Pool
from attrirank.retrieval import BM25, DENSE
from attrirank.retrieval.bm25 import Bm25
from attrirank.retrieval.dense import Index
from attrirank.retrieval.matches import HYBRID, Matches, search_depth, weighted
from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.retrieval.structure import Structure, describe
from attrirank.schemas import PASSAGES, table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from attrirank.text.passages import labelled
from attrirank.training.folds import assign_folds

UK, QMSUM, ECHR = SETS = "uk-prudential", "qmsum-committee", "echr-cited"
AQUAECHR = "aquaechr-sample"


@dataclass(frozen=True)
class Asked:
    """`question` has the pool's passages, the reference and the gold. `plain` has each plain order of the corpus."""

    question: Question
    pool: Pool
    plain: dict
    group: int


class Corpus:
    """A set's index, and the rows of its questions with their vectors."""

    def __init__(self, options, name):
        self.passages, self.rows = read_set(options, name)
        self.vectors, self.queries = _embedded(options, name, self.passages, [row["question"] for row in self.rows])
        shard = Shard(Location.of(options.out / name / "passages.parquet"), name)
        shard.write(Output(table(PASSAGES, self.passages), {"passages": len(self.passages)}))
        self.paragraphs = Paragraphs([shard])
        self._structure = Structure.of(describe(self.paragraphs, shard).content)
        self._dense, self._words = Index(self.vectors), Bm25.of(map(labelled, self.passages))
        self._dealt = _dealt(name, self.rows)

    def halves(self, size):
        """The questions to choose on, and those to report on, with pools of that size."""
        return [
            [self.ask(self.rows[n], self.queries[n], size, group) for n, group, own in self._dealt if own == side]
            for side in (True, False)
        ]

    def ask(self, row, query, size, group=0):
        """One question with its pool."""
        depth, passages = search_depth(size), self.passages
        hits = {DENSE: self._dense.search(query[None], depth)[0], BM25: self._words.search(row["question"], depth)}
        matches = Matches(hits, self._structure)
        either = np.union1d(hits[DENSE]["number"], hits[BM25]["number"])
        orders = {retriever: own["number"] for retriever, own in hits.items()}
        orders["hybrid"] = either[np.argsort(-weighted(matches.signals(either), HYBRID), kind="stable")]
        plain = {order: [passages[number]["passage_id"] for number in numbers] for order, numbers in orders.items()}

        numbers, scores = (matches.pool(size)[column] for column in ("number", "score"))
        ids, texts = ([passages[number][column] for number in numbers] for column in ("passage_id", "text"))
        pool = Pool(row["question_id"], row["question"], ids, texts, {"similarity": scores}, matches.signals(numbers))
        shown = tuple(map(Passage, ids, texts, strict=True))
        question = Question(row["question_id"], row["question"], shown, row["answer"], tuple(row["gold"]))
        return Asked(question, pool, plain, group)


def halves(options, name):
    """A set's questions to choose on, and those to report on."""
    return Corpus(options, name).halves(options.pool)


def read_set(options, name):
    """A set's passages and questions."""
    if name == AQUAECHR:
        return aquaechr(options.data)
    if name == UK:
        passages = passages_in(options.data / name)
        return passages, questions_in(options.data / name, passages)
    corpus = options.out / name / "corpus.jsonl"
    corpus.parent.mkdir(parents=True, exist_ok=True)
    corpus.write_bytes(lzma.decompress((options.data / name / "corpus.jsonl.xz").read_bytes()))
    passages = passages_in(corpus)
    return passages, questions_in(options.data / name / "questions.jsonl", passages)


def _embedded(options, name, passages, questions):
    file = options.out / f"{name}-{options.encoder_dtype}.npz"
    if not file.exists():
        encoder = Encoder(Model.find(Config().encoder).folder(), options.encoder_dtype)
        np.savez(file, encoder.passages(passages), encoder.questions(questions))
    return np.load(file).values()


def _dealt(name, rows):
    """Each question's place, group and half. A group is a meeting, or else questions that share gold passages.

    The UK set asks many questions about each pair of passages, so one question of each of its groups is drawn.
    """
    groups = assign_folds([row["question"] for row in rows], [row["gold"] for row in rows], 2, 0).groups
    if name == QMSUM:
        groups = [int(row["question_id"].removeprefix("m").partition("q")[0]) for row in rows]
    members, draw, dealt = defaultdict(list), random.Random(0), []
    for place, group in enumerate(groups):
        members[group].append(place)
    for group, places in members.items():
        is_for_choosing = hashlib.sha256(rows[places[0]]["question_id"].encode()).digest()[0] % 2 == 0
        dealt += [(place, group, is_for_choosing) for place in ([draw.choice(places)] if name == UK else places)]
    return sorted(dealt)
