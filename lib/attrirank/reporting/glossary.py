"""What each metric means, in a line that can stand beside it."""

from attrirank.evaluation.metrics import ADDED

GOLD = "Gold passages are those that came with a question as its right sources."
_MEANINGS = {
    "faithfulness_recall": "The share of citing sentences that follow from the passages that they cite.",
    "faithfulness_precision": "The share of citations that support their sentence and are needed for it.",
    "citation_em_f1": "How well the cited passages match the gold ones exactly.",
    "citation_nli": "The share of gold documents whose content is found in some cited passage.",
    "citing_share": "The share of an answer's sentences that have a citation.",
    "rouge_l": "How many words the answer shares with the reference answer, in the same order.",
    "bertscore": "How close the answer's words are in meaning to the reference answer's.",
    "claim_recall": "The share of the reference answer's sentences that follow from the answer.",
    "gold_recall": "The share of gold passages that are among the first {top_k}.",
    "gold_ndcg": "1 if the gold passages come first, highest grade first, and 0 if none is among the first {top_k}.",
    "gold_mrr": "One over the rank of the first gold passage.",
    "gold_rank": "The mean rank of the gold passages. Lower is better.",
    "reference_ndcg": (
        "1 if the two passages that share most words with the reference answer come first, "
        "and 0 if neither is among the first {top_k}."
    ),
}


def meaning(metric: str, top_k: int) -> str:
    """Empty for a metric that has no line here."""
    return _MEANINGS.get(metric.removeprefix(ADDED), "").format(top_k=top_k)
