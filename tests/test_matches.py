"""Hybrid search: the sum of two retrievers, a passage's neighbours, and the passages that cite it."""

import numpy as np
import pytest

from attrirank.retrieval import BM25, DENSE, best_hits
from attrirank.retrieval.bm25 import Bm25
from attrirank.retrieval.matches import HYBRID, Matches, weighted
from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.retrieval.structure import Structure, describe
from attrirank.schemas import PASSAGES, table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard


def stored(folder, *documents):
    """A shard for each document, which is an id, a title and its paragraphs' texts."""
    shards = []
    for name, title, texts in documents:
        rows = [
            dict.fromkeys(PASSAGES.names, "") | {"passage_id": f"{name}#{n}", "doc_id": f"{name}#{n}", "text": text}
            for n, text in enumerate(texts, 1)
        ]
        shards.append(Shard(Location.of(folder / f"{name}.parquet"), name))
        shards[-1].write(Output(table(PASSAGES, [row | {"title": title} for row in rows]), {"passages": len(rows)}))
    return shards


def matches(dense, words, structure):
    hits = {DENSE: dense, BM25: words}
    return Matches({name: best_hits(list(own), list(own.values()), 200) for name, own in hits.items()}, structure)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("So (Ash v. the Harbour Board, 2020, §§ 1-2; Birch v. Pilots, § 1).", [["a#1", "a#2"], []]),
        ("So (Ash v. Harbour Board (no. 2), § 1), and (ibid., § 2).", [["b#1"], ["b#2"]]),
        ("So (Ash v. Harbour Board (no. 3), § 1; Ash v. Harbour Board, § 999).", [[], []]),
        ("Unlike Ash v. Harbour Board (see paragraph 2 above), Article 1 § 2 applies.", []),
        ("So (Smith v. France, 2001; and Cedar, cited above, §§ 134‑35).", [["c#134", "c#135"]]),
        ("The cedar fell, under § 2 of the lease.", []),
        ("Two judgments have this name: Elm v. Tugs, § 1.", [[]]),
    ],
)
def test_a_citation_resolves_to_its_paragraphs_or_to_none(tmp_path, text, expected):
    titles = (
        "ASH v. THE HARBOUR BOARD",
        "ASH v. THE HARBOUR BOARD (No. 2)",
        "Cedar v Docks",
        "Elm v. Tugs",
        "Elm v. Tugs",
    )
    shards = stored(tmp_path, *((name, title, ["So."] * 140) for name, title in zip("abcde", titles, strict=True)))
    assert [[cited.passage_id for cited in found] for found in Paragraphs(shards).cited_in(text)] == expected


def test_a_match_lifts_its_neighbours_in_its_document_and_what_it_cites_in_another(tmp_path):
    citing = ["So.", "So.", "See Ash v. Docks, § 2, and Birch v. Docks, § 1."]
    shards = stored(
        tmp_path, ("a", "Ash v. Docks", ["So."] * 3), ("b", "Birch v. Docks", citing), ("c", "", ["So."] * 9)
    )
    described = [Shard(Location.of(tmp_path / f"{n}.parquet"), "") for n in range(3)]
    for shard, passages in zip(described, shards, strict=True):
        shard.write(describe(Paragraphs(shards), passages))
    found = matches({5: 0.9, 14: 0.1}, {5: 3.0}, Structure.stored(described, 15))
    assert [number for number, score in found.pool(15) if score] == [5, 1, 4, 3]
    signals = found.signals(np.arange(15))
    assert (np.flatnonzero(signals["cited"]).tolist(), np.flatnonzero(signals["document"]).tolist()) == ([1], [3, 4, 5])


@pytest.mark.parametrize(("question", "matching"), [("zebra", []), ("ferry", [20])])
def test_a_passage_that_bm25_does_not_match_takes_no_reserved_slot(question, matching):
    index = Bm25.of("A ferry." if number == 20 else "The claim lapses." for number in range(300))
    dense = best_hits(np.arange(300), np.arange(300) / 300, 200)
    pool = Matches({DENSE: dense, BM25: index.search(question, 200)}, Structure.stored([], 300)).pool(50)
    assert sorted(pool["number"].tolist()) == [*matching, *range(250 + len(matching), 300)]


@pytest.mark.parametrize("corpus_size", [30, 1000])
@pytest.mark.parametrize("match_count", [1, 5, 29])
def test_the_strength_of_a_bm25_match_is_its_lead_over_non_matching_passages(corpus_size, match_count):
    scores = np.zeros(corpus_size)
    scores[:match_count] = np.random.default_rng(0).uniform(1, 9, match_count)
    hits = best_hits(np.arange(match_count), scores[:match_count], 200)
    strengths = Matches({BM25: hits}, Structure.stored([], corpus_size)).signals(np.arange(corpus_size))[BM25]
    assert strengths == pytest.approx(scores / scores[:200].std())


@pytest.mark.parametrize("seed", range(5))
def test_a_pool_holds_the_best_of_each_plain_order_whatever_the_retrievers_scales(seed):
    draw, structure = np.random.default_rng(seed), Structure.stored([], 1000)
    dense, words = dict(enumerate(draw.random(1000))), dict(enumerate(draw.exponential(size=1000) ** 3))
    found = matches(dense, words, structure)
    pool, every = found.pool(50)["number"], found.signals(np.arange(1000))
    assert len(set(pool)) == 50
    for weights in ({DENSE: 1}, {BM25: 1}, HYBRID):
        assert set(np.argsort(-weighted(every, weights))[:10]) <= set(pool)
    rescaled = matches({number: 70 * score - 3 for number, score in dense.items()}, words, structure)
    assert rescaled.pool(50)["number"].tolist() == pool.tolist()
