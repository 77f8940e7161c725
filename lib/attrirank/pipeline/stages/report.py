"""Writes the report, which takes little time and so needs no shards."""

from collections.abc import Iterator

from attrirank.config.run_layout import SUMMARIES
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import Step
from attrirank.reporting.report import write_report


class ReportPlanner(Planner):
    def steps(self, run: Run) -> Iterator[Step]:
        yield Step((), [])

    def finish(self, run: Run) -> None:
        if not run.folder.is_finished("report") or not run.folder.path.children() >= set(SUMMARIES):
            write_report(run.folder)


PLANNER = ReportPlanner()
