"""Checks that a directory may become a run."""

from attrirank.config.run_layout import STAGED, check_outside_runs
from attrirank.errors import InputError
from attrirank.ingest.output_formats import json_line as json_line
from attrirank.ingest.sources import DOCUMENT_KINDS, TABLE_KINDS, visible_sources
from attrirank.runs.directory import RunFolder


def check_free(folder: RunFolder) -> None:
    """Refuse to make a run of a folder that holds documents or tables, or that lies within another run's tables."""
    if folder.exists or not (path := folder.path.disk):
        return
    check_outside_runs(path)
    for source in visible_sources(path, TABLE_KINDS + DOCUMENT_KINDS):
        if source.path.stat().st_size and not source.path.is_relative_to(path / STAGED):
            raise InputError(f"{path} is not a run, and holds {source.path.name}. Name a new folder for the run.")
