"""Prints a run's results, and writes its report again."""

from collections.abc import Collection

from attrirank.errors import RunError
from attrirank.logs import logger
from attrirank.reporting.console import print_results
from attrirank.reporting.findings import incompleteness
from attrirank.reporting.report import write_report
from attrirank.runs.directory import RunFolder


def show_report(path: str, questions: Collection[str] = ()) -> None:
    """The results are printed even if the run cannot be written to. The explorer will hold those `questions`."""
    run = RunFolder(path)
    print_results(run.summary(), run)
    if not run.is_finished("evaluate"):
        logger.warning(
            "The run has changed since these results. They stand, with their report, until it is evaluated again."
        )
    else:
        try:
            write_report(run, questions)
        except OSError as error:
            logger.warning(f"The report was not written again: {error}")
    if (run.path / "report.html").exists():
        print(f"Report: {run.path / 'report.html'}", flush=True)
    if run.incomplete_stages:
        raise RunError(f"{incompleteness(run.incomplete_stages)} Running it again tries them again.")
