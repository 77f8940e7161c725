"""The metrics of one question that need no model. A metric that has no reference is absent, never 0."""

from collections.abc import Iterable, Mapping, Sequence
from math import log2
from statistics import fmean

from attrirank.evaluation.response import Response
from attrirank.labeling.overlap import reference_overlap
from attrirank.types import GoldPassages, Passage, best_first, get_grades

_CLOSEST = 2

ADDED = "added_"
"""Before a ranking metric's name: the gold passages that retrieval missed were added to the pool."""
ANSWER_LABELS = {
    "faithfulness_recall": "Citation faithfulness, recall",
    "faithfulness_precision": "Citation faithfulness, precision",
    "citation_em_f1": "Citation EM F1",
    "citation_nli": "NLI citation similarity",
    "citing_share": "Sentences that cite",
    "rouge_l": "ROUGE-L",
    "bertscore": "BERTScore",
    "claim_recall": "Claim recall",
}
_RANKING_LABELS = {
    "gold_recall": "Gold recall@{top_k}",
    "gold_ndcg": "Gold nDCG@{top_k}",
    "gold_mrr": "Gold MRR",
    "gold_rank": "Mean gold rank",
}
POOL_LABELS = _RANKING_LABELS | {"reference_ndcg": "Reference nDCG@{top_k}"}
LABELS = ANSWER_LABELS | POOL_LABELS
LABELS |= {ADDED + name: f"{label}, missed gold added" for name, label in _RANKING_LABELS.items()}


def citation_em_f1(response: Response) -> float | None:
    """F1 of the cited passages against the gold ones, as sets. A number that names no passage is a wrong citation."""
    if not (gold := response.reference.gold):
        return None
    return 2 * sum(passage.id in gold for passage in response.whole.cited) / (response.whole.citations + len(gold))


def citing_share(response: Response) -> float:
    """The share of sentences that cite. Faithfulness ignores the others."""
    return fmean([bool(sentence.citations) for sentence in response.sentences] or [0])


def compute_dcg(gains: Iterable[float]) -> float:
    """Return the discounted cumulative gain of `gains`, which are in rank order."""
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains, 1))


def ranking_metrics(ranking: Sequence[str], gold: GoldPassages, top_k: int) -> dict[str, float]:
    """Where the gold passages stand. One that is not in the pool counts as missed, and has no rank.

    As in trec_eval, a passage's gain in nDCG is its relevance grade, and the other metrics ignore the grades.
    """
    grades = get_grades(gold)
    ranks = [rank for rank, passage_id in enumerate(ranking, 1) if passage_id in grades]
    dcg = compute_dcg(grades.get(passage_id, 0) for passage_id in ranking[:top_k])
    ideal_dcg = compute_dcg(sorted(grades.values(), reverse=True)[:top_k])
    metrics = {
        "gold_recall": sum(rank <= top_k for rank in ranks) / len(grades),
        "gold_ndcg": dcg / ideal_dcg,
        "gold_mrr": 1 / ranks[0] if ranks else 0.0,
    }
    return metrics | ({"gold_rank": fmean(ranks)} if ranks else {})


def closest_to(reference: str, pool: Sequence[Passage]) -> set[str]:
    """The two passages that repeat most of a reference answer. They can stand in for gold ones."""
    ranked = best_first(reference_overlap(reference, [passage.text for passage in pool]))
    return {pool[place].id for place, score in ranked[:_CLOSEST] if score}


def pool_metrics(
    pool: Mapping[str, float], gold_scores: Mapping[str, float], gold: GoldPassages, top_k: int
) -> dict[str, float]:
    """The ranking metrics of a pool, which is in order: as it is, and with `gold_scores` placing the gold it missed."""
    widened = dict(pool) | {name: score for name, score in gold_scores.items() if name not in pool}
    added = ranking_metrics(sorted(widened, key=lambda name: -widened[name]), gold, top_k)
    return ranking_metrics(list(pool), gold, top_k) | {ADDED + name: value for name, value in added.items()}
