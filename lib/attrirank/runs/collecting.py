"""Lists a run's files with their checksums, and copies a run by that list."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from attrirank.config.run_layout import CHECKSUMS, LOGS, MANIFEST, PARTS, RECEIPTS, SUMMARIES, SUPERSEDED
from attrirank.errors import InputError, RunError
from attrirank.hashing import checksum
from attrirank.runs.active import fingerprints_in_use
from attrirank.runs.directory import RunFolder
from attrirank.runs.status import LOG_FILE_NAME
from attrirank.storage.atomic import PARTIAL, remove, replacing, write_text
from attrirank.storage.location import concurrently
from attrirank.storage.lock import LOCK
from attrirank.terminal.progress import progress

_UNFINISHED = ".collecting.json"
_LAST = (*SUMMARIES, MANIFEST)  # while these are missing, nothing takes a copy for a finished run
_PARTS = PARTS - {CHECKSUMS, RECEIPTS}


def write_checksums(run: RunFolder, job: str) -> None:
    """List all of the run but the superseded work that is no longer in use."""
    in_use, names = fingerprints_in_use(run), []
    for name in run.path.files():
        part, *inside = name.split("/")
        if part == LOGS and not _is_log(name):
            continue
        if part in _PARTS and "/." not in name and (part != SUPERSEDED or inside[0] in in_use):
            names.append(name)
    files = dict(zip(names, concurrently(lambda name: checksum((run.path / name).open()), names), strict=True))
    listing = {"job": job, "run": str(run.path), "incomplete_stages": run.incomplete_stages, "files": files}
    (run.path / CHECKSUMS).write_text(json.dumps(listing))


def copy_run(listing: dict[str, Any], fetch: Callable[[str], Iterable[bytes]], out: Path) -> None:
    """Make `out` hold the listed files. A sound file is never fetched again."""
    files: dict[str, str] = listing["files"]
    record = _earlier_listing(listing["run"], out)
    earlier: dict[str, str] = record.get("files", {})
    if strange := [name for name in files | earlier if name.partition("/")[0] not in _PARTS or re.search(r"/\.", name)]:
        raise RunError(f"The run's list of files names {strange[0]}, which is no part of a run")
    wanted = [name for name in files if not (out / name).is_file() or checksum((out / name).open("rb")) != files[name]]
    if not wanted and (out / CHECKSUMS).exists() and earlier == files:
        return
    if earlier and not record.get("copied"):
        raise InputError(f"{out} is a run itself, not a copy, and differs from the job's. Name a new folder.")
    listing = listing | {"copied": True}
    write_text(out / _UNFINISHED, json.dumps(listing | {"files": earlier | files}))
    for path in [*(out / name for name in (CHECKSUMS, *_LAST, *earlier.keys() - files)), *out.rglob(PARTIAL + "*")]:
        remove(path)
    wanted = [name for name in wanted if name not in _LAST] + [name for name in _LAST if name in files]
    with progress("collect", len(wanted), "files") as advance:
        for name in wanted:
            with replacing(out / name) as hidden:
                with hidden.open("wb") as file:
                    file.writelines(fetch(name))
                if checksum(hidden.open("rb")) != files[name]:
                    raise RunError(f"{name} does not match its checksum. If the run has changed, submit it again.")
            advance(1)
    (out / LOCK).touch()
    write_text(out / CHECKSUMS, json.dumps(listing))
    remove(out / _UNFINISHED)


def copy_logs(run: str, names: list[str], fetch: Callable[[str], Iterable[bytes]], out: Path) -> None:
    """Copy the log files `names` of a failed job's `run` into `out`, which keeps whatever else it has of that run."""
    _earlier_listing(run, out)
    for name in filter(LOG_FILE_NAME.fullmatch, names):
        with replacing(out / LOGS / name) as hidden, hidden.open("wb") as file:
            file.writelines(fetch(f"{LOGS}/{name}"))


def _is_log(name: str) -> bool:
    return name.startswith(f"{LOGS}/") and bool(LOG_FILE_NAME.fullmatch(name.removeprefix(f"{LOGS}/")))


def _earlier_listing(run: str, out: Path) -> dict[str, Any]:
    """What an earlier copy of the same run put into `out`. Nothing else may be overwritten."""
    for record in (out / _UNFINISHED, out / CHECKSUMS):
        if record.is_file() and (earlier := json.loads(record.read_bytes())).get("run") == run:
            return dict(earlier)
    entries = (path for pattern in ("*", f"{LOGS}/*") for path in out.glob(pattern))
    names = (path.relative_to(out).as_posix() for path in entries if not path.name.startswith(PARTIAL))
    if out.is_file() or (out / LOGS).is_file() or any(name != LOGS and not _is_log(name) for name in names):
        raise InputError(f"{out} holds other files. Name a new or an empty folder.")
    return {}
