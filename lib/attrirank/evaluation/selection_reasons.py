"""A model's verdict in words. The terminal, the report, the model cards and the commands all take theirs from here."""

from attrirank.evaluation.metrics import LABELS
from attrirank.evaluation.selection import Verdict
from attrirank.evaluation.summary import Summary

_OPENINGS = {
    "helps": "Re-ranking helps.",
    "harms": "Re-ranking harms.",
    "same": "Re-ranking changes nothing that matters.",
    "too few": "There are too few questions to tell whether re-ranking helps.",
    "unverified": "Any gain is unverified: checking it takes gold passages or reference answers.",
}
_STAND_IN = (
    "That counts passages which repeat the reference answer. Only gold passages can show that they are its sources."
)
_FITS = {
    "helps": "The trained cross-encoder beats the one that it started from.",
    "harms": "The trained cross-encoder is worse than the one that it started from.",
    "withdrawn": "The fit made the cross-encoder worse, so the saved one has the weights that it started from.",
}


def verdict(summary: Summary, model: str) -> str:
    """Whether re-ranking helps this model on this corpus, and which order the run then uses."""
    found = summary["verdicts"][model]
    sentences = [_OPENINGS[found["finding"]]]
    if found["metric"]:
        sentences.append(_comparison(found, LABELS[found["metric"]].format(top_k=summary["top_k"])))
    if found["metric"] == "reference_ndcg" and found["finding"] == "helps":
        sentences.append(_STAND_IN)
    if "needed" in found:
        sentences.append(f"About {found['needed']:,} questions would show a change of {found['needed_for']:.2f}.")
    if found.get("fit") in _FITS:
        sentences.append(_FITS[found["fit"]])
    sentences.append(f"The order in use is {found['order']}, because {reason_for_order(found)}.")
    return " ".join(sentences)


def reason_for_order(found: Verdict) -> str:
    """What follows "because"."""
    if "beaten" in found:
        return f"it beat {found['beaten']} beyond chance"
    if found["finding"] == "unverified":
        return "that is the default where nothing can be checked"
    return "no other order was shown to beat it"


def _comparison(found: Verdict, label: str) -> str:
    questions = f"{found['questions']:,} question" + ("" if found["questions"] == 1 else "s")
    interval = " (95% interval {:+z.3f} to {:+z.3f})".format(*found["interval"]) if found["interval"] else ""
    compared = f"{found['arm']} differs from {found['baseline']}, the best untrained order,"
    return f"On {questions}, {compared} by {found['change']:+z.3f} in {label}{interval}."
