"""What one answer's attribution says about similarity, the other model, and the answer's citations."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from attrirank.citations.markers import read_citations
from attrirank.schemas import Row

if TYPE_CHECKING:
    from attrirank.generation.answer import Answer

RELIED_ON = 0.05
"""A sentence relies on a passage if, without it, the sentence loses this many nats a token."""
LABELS = {
    "similarity_correlation": "Spearman correlation of similarity with attribution",
    "attribution_agreement": "Spearman correlation of the two models' attributions",
    "reranker_agreement": "Spearman correlation of the two models' re-rankers",
    "cited_unused": "Citations whose sentence did not rely on the passage",
    "used_uncited": "Passages that a sentence relied on and did not cite",
}


def spearman(one: Mapping[str, float], other: Mapping[str, float]) -> float | None:
    """The rank correlation over the passages that both have scored, if each tells them apart."""
    from scipy.stats import rankdata  # a second of imports, which the report need not pay

    ranks = [rankdata([scores[name] for name in one if name in other]) for scores in (one, other)]
    return float(np.corrcoef(ranks)[0, 1]) if all(len(set(row)) > 1 for row in ranks) else None


def sentence_reliance(
    answer: Answer, added: Sequence[int | None], token_scores: Sequence[Sequence[float]]
) -> Iterator[Row]:
    """Each sentence with any citation that was `added` to it, the positions that it cites, and each passage's score."""
    from attrirank.generation.citing import cited_sentence

    scores = np.array(token_scores, dtype=float)
    for place, (characters, tokens) in enumerate(answer.sentences()):
        text = cited_sentence(answer.written[characters], added[place]) if added else answer.written[characters]
        positions = read_citations(text, len(scores)).positions
        yield {"text": text, "cited": positions, "scores": scores[:, tokens].mean(axis=1).tolist()}


def citation_use(sentences: Sequence[Row]) -> dict[str, float]:
    """The share of an answer's citations that it did not rely on, and of what it relied on that it did not cite."""
    unused = [row["scores"][position] < RELIED_ON for row in sentences for position in row["cited"]]
    uncited = [
        p not in row["cited"] for row in sentences for p, score in enumerate(row["scores"]) if score >= RELIED_ON
    ]
    return {name: fmean(flags) for name, flags in (("cited_unused", unused), ("used_uncited", uncited)) if flags}
