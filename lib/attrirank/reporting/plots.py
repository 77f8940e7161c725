"""Lays out the report's one kind of plot: values with their intervals, on an axis that all models share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, Self

from attrirank.evaluation.summary import Summary, lower_is_better
from attrirank.ranking.rankers import SIMILARITY
from attrirank.reporting.findings import Result, shown_results

_STEPS = 3  # across the values. Rounding the ends outwards can add one
_MARGIN = 8  # per cent of the width, which leaves room for the outer ticks' labels


@dataclass(frozen=True)
class Mark:
    """One row of a plot."""

    label: str
    value: float
    interval: list[float] | None
    text: str
    finding: str = ""


@dataclass(frozen=True)
class Axis:
    """A scale with round ticks, one of which is 0."""

    title: str
    ticks: list[float]

    @classmethod
    def covering(cls, title: str, marks: Iterable[Mark]) -> Self:
        """The shortest such scale that holds the marks and their intervals."""
        ends = [0, *(end for mark in marks for end in [mark.value, *(mark.interval or [])])]
        low, high = (min(ends), max(ends)) if max(ends) - min(ends) > 1e-3 else (-1e-3, 1e-3)
        least = (high - low) / _STEPS
        power = 10.0 ** floor(log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)
        return cls(title, [round(count * step, 10) for count in range(floor(low / step), ceil(high / step) + 1)])

    def x(self, value: float) -> str:
        """Where a value stands, across the plot."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{_MARGIN + (100 - 2 * _MARGIN) * share:.1f}%"


@dataclass(frozen=True)
class Plot:
    """Each model's marks, on one axis."""

    title: str
    axis: Axis
    marks: dict[str, list[Mark]]


def change_mark(row: Result) -> Mark:
    """An arm's change from similarity, which itself stands at 0."""
    return Mark(row.arm.rpartition("/")[2], row.change or 0, row.interval, row.figure(row.change, "+"), row.finding)


def change_plot(summary: Summary, metric: str) -> Plot:
    """Every arm's change from similarity in one metric."""
    rows = {
        model: [row for row in shown_results(summary, model) if row.metric == metric and row.change is not None]
        for model in summary["means"]
    }
    label = next((row.label for found in rows.values() for row in found), "")
    axis = f"Change from {SIMILARITY.name}"
    axis = f"← better · {axis}" if lower_is_better(metric) else f"{axis} · better →"
    return _plot(label, axis, {model: list(map(change_mark, found)) for model, found in rows.items()})


def change_plots(summary: Summary) -> list[Plot]:
    """One for each metric in which some arm was compared."""
    rows = (row for model in summary["means"] for row in shown_results(summary, model) if row.change is not None)
    return [change_plot(summary, metric) for metric in dict.fromkeys(row.metric for row in rows)]


def analysis_plots(summary: Summary) -> Iterator[Plot]:
    """Attribution by position, the correlations, and the use of citations."""

    def chosen(labels: dict[str, str]) -> dict[str, list[Mark]]:
        return {
            model: [_mean_mark(label, found[name]) for name, label in labels.items() if name in found]
            for model, found in summary["analyses"].items()
        }

    positions = {
        model: [_mean_mark(f"Doc {number}", mean) for number, mean in enumerate(means, 1)]
        for model, means in summary["positions"].items()
    }
    correlations = {
        "similarity_correlation": "similarity and attribution",
        "attribution_agreement": "the models' attributions",
        "reranker_agreement": "the models' re-rankers",
    }
    uses = {"cited_unused": "cited but unused", "used_uncited": "used but uncited"}
    plots = (
        _plot("Attribution by position in the prompt", "Nats a token · more reliance →", positions),
        _plot("Agreement within a question", "Spearman correlation · more →", chosen(correlations)),
        _plot("Citations against reliance", "← better · Share", chosen(uses)),
    )
    return (plot for plot in plots if plot.marks)


def _mean_mark(label: str, found: dict[str, Any]) -> Mark:
    return Mark(label, found["mean"], found["interval"], f"{found['mean']:z.3f}")


def _plot(title: str, axis: str, marks: dict[str, list[Mark]]) -> Plot:
    every = [mark for found in marks.values() for mark in found]
    return Plot(title, Axis.covering(axis, every), {model: found for model, found in marks.items() if found})
