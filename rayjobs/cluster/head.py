"""A local head with the Jobs API, which lasts from `cluster up` to `cluster down`."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from attrirank.errors import RunError
from attrirank.storage.atomic import remove, replacing
from rayjobs.cluster.local_ray import end_processes, local_ray

_START_SECONDS = 300


def running_head() -> dict[str, Any] | None:
    """The `url`, `token` and `processes` of the head, if one is running."""
    state = _state()
    return state if state and _alive(state["processes"][:1]) else None


def start_head(cpus: int | None, gpus: int | None) -> str:
    """Start a head, unless one is running, and give its URL."""
    folder = _state_file().parent
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    with _private(folder / "head.log") as log, _private(folder / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if state := running_head():
            return str(state["url"])
        stop_head()
        command = [sys.executable, "-m", __name__, json.dumps([cpus, gpus])]
        head = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", start_new_session=True
        )
        deadline = time.monotonic() + _START_SECONDS
        while not (state := running_head()):
            if head.poll() is not None or time.monotonic() > deadline:
                head.terminate()
                raise RunError(f"The head did not start. See {folder / 'head.log'}")
            time.sleep(0.2)
        return str(state["url"])


def stop_head() -> bool:
    """End the head's processes by their ids, and say whether there were any."""
    processes = _alive((_state() or {}).get("processes", []))
    for process in list(processes):
        with suppress(psutil.NoSuchProcess):
            processes += process.children(recursive=True)
    if running_head():
        processes[0].terminate()
        psutil.wait_procs(processes[:1], timeout=30)
    end_processes(set(processes))
    remove(_state_file())
    return bool(processes)


def _state_file() -> Path:
    return (
        Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").resolve() / "attrirank" / "head.json"
    )


def _state() -> dict[str, Any] | None:
    try:
        return dict(json.loads(_state_file().read_bytes()))
    except FileNotFoundError:
        return None


def _private(path: Path) -> Any:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w")


def _alive(recorded: list[list[float]]) -> list[psutil.Process]:
    """A process's id may have passed to another, so its start time must match too."""
    processes = []
    for pid, started in recorded:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(pid))
            if abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                processes.append(process)
    return processes


def _serve(cpus: int | None, gpus: int | None) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with local_ray(cpus=cpus, gpus=gpus, serves_jobs=True) as context:
        if not context.dashboard_url:
            raise RunError("Ray's dashboard, which serves the Jobs API, did not start")
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        state = {"url": f"http://{context.dashboard_url}", "gcs": context.address_info["gcs_address"]}
        state |= {"token": os.environ["RAY_AUTH_TOKEN"]}
        with replacing(_state_file()) as hidden, _private(hidden) as file:
            json.dump(state | {"processes": [[process.pid, process.create_time()] for process in processes]}, file)
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
