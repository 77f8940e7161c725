"""The names of what a run keeps in its folder."""

import os
from pathlib import Path

from attrirank.config.stages import STAGE_OF
from attrirank.errors import InputError
from attrirank.storage.lock import LOCK

MANIFEST, CONFIG, METRICS, CHECKSUMS = "manifest.json", "config.toml", "metrics.json", "checksums.json"
RECEIPTS, EARLIER_SETTINGS, SUPERSEDED = "receipts", "earlier-settings", "superseded"
LOGS = "logs"
SUMMARIES = (METRICS, "report.html", "results.csv", "results.md", "results.tex")
PARTS = frozenset({MANIFEST, CONFIG, CHECKSUMS, RECEIPTS, EARLIER_SETTINGS, SUPERSEDED, LOGS, *SUMMARIES, *STAGE_OF})
FINAL_FIT, TRAINED_WEIGHTS = "final", "trained.safetensors"
"""A fold's fit that leaves layers frozen stores just its trained weights. The final fit beside it has the others."""
RECORD = "fit.json"
STAGED = "staged"
"""Where a job's large inputs wait for it."""


def is_run(folder: Path) -> bool:
    """Whether a folder on a disk is a run."""
    return (folder / MANIFEST).is_file() and ((folder / LOCK).exists() or (folder / CONFIG).exists())


def run_holding(path: Path) -> Path | None:
    """The run of which `path` is a part, if any. A user's other files in a run's folder are no part of it."""
    for part in (path, *path.parents):
        if part.name in PARTS and is_run(part.parent):
            return part.parent
    return None


def check_outside_runs(path: Path) -> None:
    """Raise `InputError` if `path` is a part of a run, before or after its symlinks are resolved."""
    unresolved = Path(os.path.abspath(path))  # noqa: PTH100 (a run's table may be a symlink to another disk)
    if run := run_holding(unresolved) or run_holding(path.resolve()):
        raise InputError(f"{path} is a part of the run {run}. Write somewhere else.")
