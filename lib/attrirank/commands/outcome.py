"""Tells the user how a run ended."""

from attrirank.config.run_layout import LOGS
from attrirank.config.stages import ATTRIBUTIONS
from attrirank.errors import RunError
from attrirank.pipeline.request import Request
from attrirank.reporting.console import print_results
from attrirank.reporting.findings import incompleteness
from attrirank.runs.directory import RunFolder


def show_outcome(run: RunFolder, request: Request) -> None:
    """Print the results, if the request gives any. A run that set questions aside has failed."""
    if "evaluate" in request.stages:
        print_results(run.summary(), run)
    if "report" in request.stages:
        print(f"Report: {run.path / 'report.html'}", flush=True)
    if request.goal == ATTRIBUTIONS.name and "attribute" in request.stages:
        print(f"Attributions: {run.path / 'attributions'}", flush=True)
    if "audit" in request.stages:
        print(f"Audits: {run.path / 'audits'}", flush=True)
    if incomplete := [stage for stage in run.incomplete_stages if stage in request.stages]:
        raise RunError(
            f"{incompleteness(incomplete)} Running it again tries them again. The causes are in {run.path / LOGS}."
        )
