"""A run's results in words and printable rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from attrirank.evaluation import analyses
from attrirank.evaluation.metrics import ADDED, LABELS, POOL_LABELS
from attrirank.evaluation.statistics import LEVEL
from attrirank.evaluation.summary import SHARING_THE_GAIN, Summary, lower_is_better
from attrirank.ranking.rankers import RERANKED, SIMILARITY
from attrirank.runs.directory import RunFolder

COLUMNS = ("Metric", SIMILARITY.name.capitalize(), "Re-ranked", "Change", "95% interval", "p", "Questions")
NO_CITATIONS = (
    "No answer has a citation that was understood, so the citation metrics are 0. "
    "Citations are read as [Doc 1], [1], [Source 1], [^1], or a passage's title and paragraph."
)
_SET_ASIDE = re.compile(r"Question (.*?) was set aside: ", re.DOTALL)

PAPER = {
    "faithfulness_recall": "+0.050 and +0.027",
    "citation_nli": "+0.067 and +0.057",
    "rouge_l": "under 0.005",
    "bertscore": "under 0.005",
    "claim_recall": "under 0.005",
    "added_gold_rank": "-26.3 and -25.4",
    "similarity_correlation": "hardly any",
    "attribution_agreement": "0.480",
    "reranker_agreement": "0.858",
    "untrained": "under half",
    "transferred": "43% to 51%",
    "latency": "under 1%",
}
"""What the paper reports on AQuAECHR, for Mistral-7B and Llama-3-8B."""


@dataclass(frozen=True)
class Result:
    """One metric of one arm. The baseline has no change."""

    model: str
    arm: str
    metric: str
    label: str
    mean: float
    baseline: float | None
    change: float | None
    interval: list[float] | None
    p_value: float | None
    questions: int

    @property
    def kind(self) -> str:
        """What it measures: the "answers", the "pool", or the pool with its missed gold "added"."""
        if self.metric.startswith(ADDED):
            return "added"
        return "pool" if self.metric in POOL_LABELS else "answers"

    @property
    def finding(self) -> str:
        """ "better", "worse", or nothing if the change may be chance."""
        if self.change is None or self.p_value is None or self.p_value >= LEVEL:
            return ""
        return "better" if (self.change < 0) == lower_is_better(self.metric) else "worse"

    def cells(self) -> list[str]:
        """The row under `COLUMNS`."""
        interval = " to ".join(self.figure(end, "+") for end in self.interval or []) or "too few"
        p_value = "" if self.p_value is None else "<0.001" if self.p_value < 0.001 else f"{self.p_value:.3f}"
        figures = self.figure(self.baseline), self.figure(self.mean), self.figure(self.change, "+")
        return [self.label, *figures, interval, p_value, f"{self.questions:,}"]

    def figure(self, value: float | None, sign: str = "") -> str:
        """A value of this metric."""
        return "" if value is None else f"{value:{sign}z.{1 if self.metric.endswith('gold_rank') else 3}f}"


def columns_for(arm: str) -> tuple[str, ...]:
    """`COLUMNS`, for the results of another arm than the re-ranker's."""
    return COLUMNS if arm == RERANKED.name else (*COLUMNS[:2], arm.capitalize(), *COLUMNS[3:])


def results(summary: Summary, model: str, arm: str | None = None) -> list[Result]:
    """A model's results by metric, for one arm or for all."""
    means, rows = summary["means"].get(model, {}), []
    for metric, label in LABELS.items():
        for name in (name for name in means if metric in means[name] and arm in (None, name)):
            parts = ("changes", "intervals", "p_values", "questions")
            change, interval, p_value, count = (
                summary[part].get(model, {}).get(name, {}).get(metric) for part in parts
            )
            figures = means[name][metric], means.get(SIMILARITY.name, {}).get(metric), change, interval, p_value, count
            rows.append(Result(model, name, metric, label.format(top_k=summary["top_k"]), *figures))
    return rows


def shown_results(summary: Summary, model: str, arm: str | None = None) -> list[Result]:
    """`results`, less those with the missed gold added if retrieval missed none, since they then say nothing new."""
    missed_gold = any(
        mean != means.get(metric.removeprefix(ADDED))
        for means in summary["means"].get(model, {}).values()
        for metric, mean in means.items()
    )
    return [row for row in results(summary, model, arm) if missed_gold or row.kind != "added"]


def cites_nothing(summary: Summary, model: str) -> bool:
    """Whether the model wrote answers, and none has a citation that was understood."""
    shares = [means["citing_share"] for means in summary["means"].get(model, {}).values() if "citing_share" in means]
    return bool(shares) and not any(shares)


def analysis_rows(summary: Summary, model: str, latency: float | None) -> Iterator[list[str]]:
    """Rows of what was measured, its value, its 95% interval, and the paper's value."""
    found = summary["analyses"].get(model, {})
    for name in (name for name in analyses.LABELS if name in found):
        form = "z.3f" if "Spearman" in analyses.LABELS[name] else ".0%"
        interval = " to ".join(format(end, form) for end in found[name]["interval"] or []) or "too few"
        yield [analyses.LABELS[name], format(found[name]["mean"], form), interval, PAPER.get(name, "")]
    for arm in (arm for arm in SHARING_THE_GAIN if arm in summary["means"].get(model, {})):
        shares, words = (
            summary["shares_of_gain"].get(model, {}).get(arm, {}),
            f"Share of the gain that the {arm} arm reaches",
        )
        if not shares:
            yield [words, "no gain to share", "", PAPER[arm]]
        for metric, found in shares.items():
            label, interval = (
                LABELS[metric].format(top_k=summary["top_k"]),
                "{:z.0%} to {:z.0%}".format(*found["interval"]),
            )
            yield [f"{words}: {label}", f"{found['share']:z.0%}", interval, PAPER[arm]]
    if latency is not None:
        yield ["Re-ranking's share of this model's time to answer", f"{latency:.1%}", "", PAPER["latency"]]


def set_aside(run: RunFolder) -> dict[str, str]:
    """The note on each question that was set aside, by its id."""
    notes = (note for stage in run.incomplete_stages for note in run.manifest["stages"][stage]["notes"])
    return {found[1]: note for note in notes if (found := _SET_ASIDE.match(note))}


def incompleteness(stages: list[str]) -> str:
    """The warning for a run in which these stages set questions aside."""
    return f"The run is incomplete: questions that always failed were set aside in {', '.join(stages)}."
