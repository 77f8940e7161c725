"""Packs what travels with a job: the product's code, the request, and the local files that ingesting will read."""

import json
import zipfile
from collections import deque
from dataclasses import asdict, replace
from pathlib import Path

import attrirank
import rayjobs
from attrirank.config.run_layout import STAGED
from attrirank.config.settings import Config, ModelSettings
from attrirank.errors import InputError
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import READING_SETTINGS, bring_passages, read_questions
from attrirank.ingest.staging import files_read, readable_inputs
from attrirank.logs import console_handler, logger
from attrirank.pipeline.request import Request
from attrirank.runs.directory import RunFolder
from attrirank.storage.location import Location, concurrently

JOB_FILE = "job.json"
LINKS = "attrirank-runs"
"""The folder among the head's logs in which each job links its run."""
STATUS_SUFFIX, ERROR_SUFFIX = ".status.json", ".error.json"
"""Beside that link, a job keeps a copy of its run's status record, and the error that ended it."""
UPLOAD_BYTES = 95 * 2**20  # Ray takes 100 MiB, and the code needs some


def staging_folder(request: Request, job: str) -> Location:
    """Where inputs that are too large to upload wait for their job."""
    return Location.of(request.out) / STAGED / job


def write_bundle(request: Request, job: str, bundle: Path) -> None:
    """Write a zip file. An input is local unless it is an s3://, gs:// or file:// address."""
    files, copies = _local_inputs(request)
    if not _pack(files, bundle):
        if "://" not in request.out or Location.of(request.out).disk:
            raise InputError(
                f"The inputs are over the {UPLOAD_BYTES // 2**20} MiB that a job can carry. Put them in an object "
                "store, or on the cluster's disk and name them with file://. With --out in a store, they are staged."
            )
        staged = staging_folder(request, job)
        logger.info("Staging the inputs in %s", staged)
        concurrently(lambda name: Location(str(files[name])).copy(staged / name), files)
        copies = {setting: str(staged / name) for setting, name in copies.items()}
        _pack({}, bundle)
    with zipfile.ZipFile(bundle, "a", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for package in (Path(module.__path__[0]) for module in (attrirank, rayjobs)):
            for file in sorted(package.rglob("*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    archive.write(file, file.relative_to(package.parent))
        content = {"job": job, "request": asdict(replace(request, copies=copies)), "log_level": console_handler.level}
        archive.writestr(JOB_FILE, json.dumps(content))


def _local_inputs(request: Request) -> tuple[dict[str, Path], dict[str, str]]:
    """The files to send by their names in the bundle, and each setting's name there."""
    ModelSettings.parse({"server": request.settings.get("server", "")})  # a password in it must not be uploaded
    if request.first != "ingest":
        return {}, {}
    config = Config.parse({key: value for key, value in request.settings.items() if key in READING_SETTINGS})
    local = {setting: Path(path) for setting, path in config.inputs().items() if "://" not in path}
    if local:
        _check(request)
    files: dict[str, Path] = {}
    for setting, path in local.items():
        if not path.exists():
            raise InputError(f"{path} does not exist. For a path on the cluster, write file://{path}")
        files |= {f"inputs/{setting}/{file.relative_to(path.parent)}": file for file in files_read(config, setting)}
    return files, {setting: f"inputs/{setting}/{path.name}" for setting, path in local.items()}


def _check(request: Request) -> None:
    """Find bad input now, and not on the cluster, if all of it is here."""
    out = Location.of(request.out)
    config = request.config(RunFolder(out) if out.disk else None)
    if not config.questions or any("://" in path or not Path(path).exists() for path in config.inputs().values()):
        return
    with readable_inputs(config, {}):
        if config.corpus or bring_passages(config):
            corpus = CorpusReader.of(config)
            deque(corpus.passages(), 0)
            deque(read_questions(config, corpus.ids), 0)


def _pack(files: dict[str, Path], bundle: Path) -> bool:
    """Start the bundle with `files`, and say whether they fit."""
    if sum(file.stat().st_size for file in files.values()) > 10 * UPLOAD_BYTES:
        return False
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, file in files.items():
            archive.write(file, name)
    return bundle.stat().st_size <= UPLOAD_BYTES
