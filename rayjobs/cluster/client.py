"""Submits jobs to a cluster, follows them, and brings their runs back."""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from attrirank.config.run_layout import CHECKSUMS, LOGS, check_outside_runs
from attrirank.errors import InputError, RunError
from attrirank.pipeline.request import Request
from attrirank.reporting.findings import incompleteness
from attrirank.runs.collecting import copy_logs, copy_run
from attrirank.runs.status import RunStatus, format_failures, format_stages
from attrirank.storage.location import Location
from rayjobs.cluster import ray_private
from rayjobs.cluster.bundle import ERROR_SUFFIX, LINKS, STATUS_SUFFIX, write_bundle
from rayjobs.cluster.head import running_head
from rayjobs.cluster.ray_logging import redirect_ray_logging

_POLL_SECONDS = 2
_JOB_ENVIRONMENT = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_BACKEND_LOG_LEVEL": "fatal"}


class Cluster:
    """The cluster at `address`, or without one the local head. The head's token is sent to no other address."""

    def __init__(self, address: str | None) -> None:
        head = running_head()
        if not (address := address or (head or {}).get("url")):
            raise InputError("There is no local head. Run `attrirank cluster up`, or give a cluster's --address.")
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.scheme not in ("http", "https") or url.username or url.query or not url.hostname:
            raise InputError("--address takes a dashboard's URL with no password, such as http://127.0.0.1:8265")
        self._address = url.geturl().rstrip("/")
        self._is_local = bool(head) and self._address.replace("//localhost:", "//127.0.0.1:") == (head or {})["url"]
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # either would override the address
            os.environ.pop(name, None)
        if url.hostname in ("127.0.0.1", "localhost"):
            os.environ["no_proxy"] = ",".join(
                filter(None, [url.hostname, os.environ.get("no_proxy", os.environ.get("NO_PROXY"))])
            )
        if head and self._is_local:
            os.environ["RAY_AUTH_TOKEN"] = head["token"]
        if os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
            os.environ["RAY_AUTH_MODE"] = "token"
        from ray.job_submission import JobSubmissionClient

        redirect_ray_logging()
        with self._asking():
            self._client = JobSubmissionClient(self._address)

    def submit(self, request: Request) -> str:
        """Start a job, and give its id. On another machine, a relative `out` is in the home folder there."""
        if self._is_local or ("://" in request.out and not request.out.startswith("file://")):
            request = replace(request, out=str(Location.of(request.out)))
        elif not request.out.startswith(("/", "~", "file://")):
            request = replace(request, out=f"~/{request.out}")
        job = f"attrirank-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        with tempfile.TemporaryDirectory() as folder:
            write_bundle(request, job, bundle := Path(folder, "job.zip"))
            with self._asking():
                self._client.submit_job(
                    entrypoint="python -m rayjobs.cluster.entry",
                    submission_id=job,
                    runtime_env={
                        "working_dir": str(bundle),
                        "env_vars": _JOB_ENVIRONMENT,
                        "config": {"eager_install": False},
                    },
                    metadata={"run": request.out},
                )
        return job

    def jobs(self) -> list[list[str]]:
        """The id, state, start and run of each of attrirank's jobs, oldest first."""
        with self._asking():
            jobs = [job for job in self._client.list_jobs() if _is_ours(job)]
        return [
            [
                job.submission_id,
                _state(job),
                time.strftime("%Y-%m-%d %H:%M", time.localtime(job.start_time / 1000)),
                job.metadata["run"],
            ]
            for job in sorted(jobs, key=lambda job: job.start_time)
        ]

    def status(self, job: str) -> list[str]:
        """The job's state, each stage's progress, its failures and any error."""
        info = self._info(job)
        lines = [f"{job}: {_state(info)}", f"run: {info.metadata['run']}"]
        if status := self._read_status(info):
            lines += [*format_stages(status.stages, status), *format_failures(status, info.metadata["run"])]
        return [*lines, self._read_error(info)] if _state(info) == "failed" else lines

    def logs(self, job: str, *, follow: bool) -> Iterator[str]:
        """The log so far and, with `follow`, all that is added until the job ends."""
        shown = 0
        while True:
            ended, log = self._info(job).status.is_terminal(), self._log(job)
            yield log[shown:]
            shown = max(shown, len(log))
            if ended or not follow:
                return
            time.sleep(_POLL_SECONDS)

    def stop(self, job: str) -> str:
        """Stop the job, and give the state that it ends in. Its finished shards are kept."""
        self._info(job)
        with self._asking():
            self._client.stop_job(job)
        return _state(self._ended(job))

    def collect(self, job: str, out: Path, *, wait: bool) -> None:
        """Copy the run of a job that has finished into `out`."""
        check_outside_runs(out)
        info = self._ended(job) if wait else self._info(job)
        if not info.status.is_terminal():
            raise RunError(f"The job {job} is still {_state(info)}. Add --wait to collect it when it ends.")
        if _state(info) == "stopped":
            logs = self._collect_logs(info, out)
            raise RunError(f"The job {job} was stopped before it finished. Submit it again to resume it.{logs}")
        fetch = partial(self._fetch, info)
        try:
            listing = json.loads(b"".join(fetch(CHECKSUMS)))
        except FileNotFoundError:
            listing = {}
        if _state(info) == "failed" and not (listing.get("job") == job and listing["incomplete_stages"]):
            logs = self._collect_logs(info, out)
            raise RunError(
                f"The job {job} failed, so no results are collected. Submit it again to resume.{logs}\n"
                f"{self._read_error(info)}"
            )
        if not listing:
            raise RunError(
                f"The run {info.metadata['run']} has changed or gone since this job. Collect its latest job."
            )
        copy_run(listing, fetch, out)
        if listing["incomplete_stages"]:
            raise RunError(f"{incompleteness(listing['incomplete_stages'])} The rest is in {out}.")

    def _fetch(self, info: Any, name: str) -> Iterator[bytes]:
        if not (run := Location.of(info.metadata["run"])).disk:
            with (run / name).open() as file:
                yield from iter(partial(file.read, 2**23), b"")
            return
        yield from self._fetch_from_head(info, f"{info.submission_id}/{name}")

    def _fetch_from_head(self, info: Any, name: str) -> Iterator[bytes]:
        query = {"node_id": info.driver_node_id, "filename": f"{LINKS}/{name}", "lines": -1, "timeout": 3600}
        with self._asking(), ray_private.get_from_dashboard(self._client, "/api/v0/logs/file", query) as reply:
            if reply.ok:
                yield from reply.iter_content(2**20)
        if not reply.ok:
            raise FileNotFoundError(f"The cluster's head has no {name} of the run {info.metadata['run']}")

    def _read_job_record(self, info: Any, suffix: str) -> Any:
        """The JSON value that the job's driver wrote, or None if it has not got that far."""
        with suppress(FileNotFoundError):
            if info.driver_node_id:
                return json.loads(b"".join(self._fetch_from_head(info, info.submission_id + suffix)))
        return None

    def _read_status(self, info: Any) -> RunStatus | None:
        record = self._read_job_record(info, STATUS_SUFFIX)
        return RunStatus.model_validate(record) if record else None

    def _read_error(self, info: Any) -> str:
        """The error that the job's driver recorded, or else Ray's message, which ends with the job's last output."""
        with suppress(RunError):
            if record := self._read_job_record(info, ERROR_SUFFIX):
                return str(record["message"])
        return str(info.message)

    def _collect_logs(self, info: Any, out: Path) -> str:
        """Copy the logs of a job that has no results, and return a sentence on where they are, if it has any.

        A failure to copy them must not replace the job's own error, which the caller reports.
        """
        try:
            if not (status := self._read_status(info)):
                return ""
            copy_logs(status.run, status.log_files, partial(self._fetch, info), out)
        except (InputError, RunError, OSError) as error:
            return f" Its logs in {info.metadata['run']}/{LOGS} were not copied: {error}"
        return f" Its logs are in {out / LOGS}."

    def _info(self, job: str) -> Any:
        with self._asking():
            found = [info for info in self._client.list_jobs() if info.submission_id == job and _is_ours(info)]
        if not found:
            raise InputError(f"There is no job {job} at {self._address}. `attrirank jobs` lists them.")
        return found[0]

    def _ended(self, job: str) -> Any:
        while not (info := self._info(job)).status.is_terminal():
            time.sleep(_POLL_SECONDS)
        return info

    def _log(self, job: str) -> str:
        with self._asking():
            return str(self._client.get_job_logs(job))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"{self._address} needs its token. Set RAY_AUTH_TOKEN, or RAY_AUTH_TOKEN_PATH to its file."
            ) from None
        except (OSError, RuntimeError) as error:
            raise RunError(f"The cluster at {self._address} did not answer as it should: {error}") from None


def _is_ours(job: Any) -> bool:
    return (job.submission_id or "").startswith("attrirank-") and "run" in (job.metadata or {})


def _state(job: Any) -> str:
    return str(job.status.value).lower()
