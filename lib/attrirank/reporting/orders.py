"""What a run recommends for one model, and the one table that compares its orders."""

import shlex
from dataclasses import dataclass

from attrirank.evaluation.summary import Summary
from attrirank.ranking.rankers import SIMILARITY, arm_named
from attrirank.ranking.rankers.base import Arm
from attrirank.reporting.findings import Result, results
from attrirank.runs.active import rerankers_in_use
from attrirank.runs.directory import RunFolder


@dataclass(frozen=True)
class Order:
    """One row of that table."""

    result: Result
    roles: list[str]
    """What the verdict makes of it."""

    @property
    def arm(self) -> Arm:
        """Its arm, which has its description."""
        return arm_named(self.result.arm)

    def cells(self) -> list[str]:
        """Its mean, its change from similarity, and the interval of that."""
        mean, change, interval = self.result.cells()[2:5]
        return [mean, change, interval if change else ""]


def order_in_use(summary: Summary, model: str) -> Arm:
    """The arm to deploy."""
    return arm_named(summary["verdicts"][model]["order"])


def baseline(summary: Summary, model: str) -> Arm:
    """The arm that the verdict measured against. Where it names none, that is similarity."""
    return arm_named(summary["verdicts"][model].get("baseline") or SIMILARITY.name)


def orders(summary: Summary, model: str) -> list[Order]:
    """Every arm on the verdict's metric, best first. There are none if the verdict has no metric."""
    verdict = summary["verdicts"][model]
    roles = {"in use": verdict["order"], "best untrained": verdict.get("baseline")}
    rows = [row for row in results(summary, model) if row.metric == verdict["metric"]]
    return [
        Order(row, [role for role, arm in roles.items() if arm == row.arm])
        for row in sorted(rows, key=lambda row: -row.mean)
    ]


def advised_models(summary: Summary) -> list[str]:
    """The models that need advice of their own. Where all learnt from the same labels, the first stands for them."""
    first, *others = summary["verdicts"]

    def advice(model: str) -> object:
        return summary["verdicts"][model], [(order.arm.name, order.result.mean) for order in orders(summary, model)]

    are_alike = summary["verdicts"][first]["metric"] and all(advice(model) == advice(first) for model in others)
    return [first] if are_alike else [first, *others]


def serve_command(run: RunFolder, summary: Summary, model: str) -> str:
    """The command that serves that model's order in use, quoted for a shell."""
    in_use = rerankers_in_use(run).get(model)
    chosen = ["--model", in_use.short_name if in_use else model] if advised_models(summary)[1:] else []
    return shlex.join(["attrirank", "serve", str(run.path), *chosen])
