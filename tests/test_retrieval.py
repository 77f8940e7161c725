from itertools import pairwise

import bm25s
import numpy as np
import pyarrow as pa
import pytest
import tiny
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

from attrirank import InputError
from attrirank.config.settings import Config
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.models.vectors import from_column, to_column
from attrirank.retrieval import merge
from attrirank.retrieval.bm25 import Bm25, Postings, Vocabulary
from attrirank.retrieval.dense import Index
from attrirank.retrieval.prefixes import prefixes
from attrirank.text.passages import labelled
from attrirank.text.terms import terms


def search(passages, question, k):
    return Index(np.array(passages, dtype=np.float32)).search(np.array([question], dtype=np.float32), k)[0].tolist()


@pytest.mark.parametrize(("passages", "k", "hits"), [(3, 10, 3), (1, 10, 1), (6000, 5000, 5000)])
def test_there_are_as_many_hits_as_can_be_had(passages, k, hits):
    found = search(np.random.default_rng(0).normal(size=(passages, 4)), [1, 0, 0, 0], k)
    assert len({number for number, _ in found}) == len(found) == hits
    assert all(number >= 0 and abs(score) < 1.001 for number, score in found)


def test_the_order_is_by_cosine_whatever_the_lengths():
    found = search([[100, 100], [0.01, 0], [0, 0], [-3, 0]], [5, 0], 4)
    assert found == [(1, pytest.approx(1)), (0, pytest.approx(0.5**0.5)), (2, 0), (3, -1)]


@pytest.mark.parametrize("k", [3, 150])
def test_ties_go_to_the_earlier_passage(k):
    passages = [[1, 1]] * 400 + [[1, 0]] * 2
    assert [number for number, _ in search(passages, [1, 0], k)] == [400, 401, *range(k - 2)]


def test_vectors_of_another_width_are_refused():
    with pytest.raises(InputError, match="width 2"):
        search([[1, 0]], [1, 0, 0], 1)


def test_vectors_survive_a_table():
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert (from_column(pa.table({"vector": to_column(vectors)})["vector"]) == vectors).all()


def test_a_paragraph_is_embedded_with_its_case_and_number():
    assert labelled({"title": "A v. B", "paragraph": "37", "text": "Held."}) == "A v. B; § 37: Held."
    assert labelled({"title": "", "paragraph": "", "text": "Held."}) == "Held."


@pytest.mark.parametrize(
    ("question", "order"),
    [("Which CLAIMS lapsed?", [2]), ("法院", [3]), ("the", []), ("zebra", []), ("zebra ferry", [1, 4])],
)
def test_bm25_matches_stems_and_unspaced_scripts_and_ties_go_to_the_earlier(question, order):
    index = Bm25.of(["...", "A ferry.", "The claim lapses.", "本法院认为", "A ferry."])
    assert [number for number, _ in index.search(question, 3)] == order
    assert [number for number, _ in index.search(question, 1)] == order[:1]


def test_bm25_scores_any_text_as_it_scores_its_own():
    texts, question = (
        ["A ferry needs a ferry pilot.", "The claim lapses.", "A pilot's claim."],
        "ferry claim claims, zebra",
    )
    index = Bm25.of(texts)
    assert index.score(question, texts) == pytest.approx(
        [score for _, score in sorted(index.search(question, 3).tolist())]
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (None, None)),
        ({"encoder": "intfloat/multilingual-e5-large"}, ("query: ", "passage: ")),
        ({"encoder": "/models/nomic-embed-text-v1.5"}, ("search_query: ", "search_document: ")),
        ({"encoder": "intfloat/e5-base", "query_prefix": "", "passage_prefix": "Law: "}, ("", "Law: ")),
    ],
)
def test_a_known_family_gets_its_prefixes_and_a_setting_gives_any(settings, expected):
    assert prefixes(Config(**settings)) == expected


def test_an_encoder_reads_its_prefixes():
    folder = Model.find((config := Config(encoder="intfloat/e5-small-v2")).encoder).folder()
    encoder, stock = Encoder(folder, prefixes=prefixes(config)), SentenceTransformer(folder)
    found = [encoder.questions(["Who?"])[0], encoder.passages([{"title": "", "paragraph": "", "text": "So."}])[0]]
    assert np.array(found) == pytest.approx(stock.encode(["query: Who?", "passage: So."]), abs=1e-5)


def test_a_checkpoint_in_float16_computes_in_the_dtype_that_was_asked_for(tmp_path):
    AutoModel.from_pretrained(tiny.save_bert(tmp_path)).half().save_pretrained(tmp_path)
    expected = SentenceTransformer(str(tmp_path)).float().encode(["who pays"])
    assert Encoder(str(tmp_path), "float32").questions(["who pays"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_parts_searched_on_their_own_and_merged_give_the_hits_of_the_whole(seed):
    draw = np.random.default_rng(seed)
    passages, questions = (np.eye(4, dtype=np.float32)[draw.integers(4, size=size)] for size in (300, 30))  # many ties
    cuts = [0, *sorted(draw.choice(np.arange(1, 300), 4, replace=False).tolist()), 300]
    parts = [Index(passages[first:end], first).search(questions, 90) for first, end in pairwise(cuts)]
    whole = [hits.tolist() for hits in Index(passages).search(questions, 90)]
    assert [merge(hits, 90).tolist() for hits in zip(*parts, strict=True)] == whole


def test_the_stop_words_are_those_of_lucene():
    assert terms(" ".join([*bm25s.stopwords.STOPWORDS_EN, "from", "were"])) == ["from", "were"]


@pytest.mark.parametrize("seed", range(3))
def test_bm25_in_parts_scores_as_bm25s_does_on_the_whole(seed):
    draw, words = np.random.default_rng(seed), [f"word{number}" for number in range(30)]
    texts = [" ".join(draw.choice(words, draw.integers(1, 20))) for _ in range(90)]
    shards, question = [Postings.of(texts[first : first + 30]) for first in (0, 30, 60)], "word1 word2 word2 word29"
    parts = Bm25(shards[:2], 0, Vocabulary.of(shards)), Bm25(shards[2:], 60, Vocabulary.of(shards))
    rival = bm25s.BM25()
    rival.index(list(map(terms, texts)), show_progress=False)
    hits = merge([part.search(question, 90) for part in parts], 90)
    expected = {index: score for index, score in enumerate(rival.get_scores(terms(question))) if score > 0}
    assert dict(hits.tolist()) == pytest.approx(expected, abs=1e-5)
    assert len(expected) < len(texts)
