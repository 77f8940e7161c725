"""A Ray of this run's own, which stays on loopback and leaves nothing running."""

import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from huggingface_hub import constants as hub

from attrirank.errors import RunError
from rayjobs.cluster import ray_private
from rayjobs.cluster.ray_logging import redirect_ray_logging

_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this is what selects loopback on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # at any lower level, Ray's core complains of every Ray Data actor
    "GLOO_SOCKET_IFNAME": "lo",
}
_OFFLINE = {"HF_HUB_OFFLINE": "1"}  # a run's driver has fetched the models, so its workers have no business outside
_BOOTSTRAP_CONFIG = "ray_bootstrap_config.yaml"
_OBJECT_STORE_BYTES = 200 * 2**20  # only the descriptions of tasks pass through it


@contextmanager
def local_ray(*, cpus: int | None = None, gpus: int | None = None, serves_jobs: bool = False) -> Iterator[Any]:
    """Start Ray on this machine, yield its context, and stop it however the block ends."""
    others, on_termination = set(psutil.Process().children(recursive=True)), signal.getsignal(signal.SIGTERM)
    # Ray's sockets live here, and a socket's path may have only about 100 bytes.
    scratch = Path(tempfile.mkdtemp(prefix="attrirank-", dir=None if len(tempfile.gettempdir()) < 16 else "/tmp"))
    with _environment(_LOCAL | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}):
        import ray

        try:
            if not ray_private.is_confined():
                raise RunError("Ray was imported before attrirank could confine it to this machine")
            redirect_ray_logging()
            with (
                _environment(_private_home(scratch / "home") | ({} if serves_jobs else _OFFLINE)),
                without_stderr(),
                ray_private.any_agent_port(),
            ):
                context = ray.init(
                    address="local",
                    num_cpus=_allowed_cpus() if cpus is None else cpus,
                    num_gpus=gpus,
                    include_dashboard=serves_jobs,
                    dashboard_host="127.0.0.1",
                    dashboard_port=_free_port() if serves_jobs else None,
                    log_to_driver=False,
                    configure_logging=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    **ray_private.temporary_folder_option(scratch),
                )
            # Ray's own handler aborts the process after three seconds, before it has cleaned up.
            signal.signal(signal.SIGTERM, on_termination)
            # Without this file, which only `ray start` writes, a job joins whichever Ray on the machine it finds first.
            (scratch / "ray_current_cluster").write_text(context.address_info["gcs_address"])
            yield context
        finally:
            started = set(psutil.Process().children(recursive=True)) - others
            try:
                ray.shutdown()
            finally:
                end_processes(started)
                shutil.rmtree(scratch, ignore_errors=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _allowed_cpus() -> int:
    """Ray heeds a container's quota, but not the affinity that taskset and Slurm use."""
    quota = ray_private.cpu_quota()
    return max(1, min(quota, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else quota)


def _private_home(home: Path) -> dict[str, str]:
    """The variables for Ray's own processes. Without a bootstrap config in its home, Ray asks clouds' metadata.

    Workers inherit that home, so it links to every entry of the real one, such as credentials and caches.
    """
    home.mkdir()
    (home / _BOOTSTRAP_CONFIG).write_text("{}")
    for entry in Path.home().glob("*"):
        if entry.name not in (_BOOTSTRAP_CONFIG, ".ray"):
            (home / entry.name).symlink_to(entry)
    return {
        "HOME": str(home),
        "HF_HOME": hub.HF_HOME,  # it may not exist yet, and downloads must outlast this Ray
        "HF_TOKEN_PATH": hub.HF_TOKEN_PATH,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),  # a job runs `python`
        "VLLM_HOST_IP": "127.0.0.1",
    }


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def without_stderr() -> Iterator[None]:
    """Ray's core announces its log level by writing straight to the descriptor."""
    with os.fdopen(os.dup(2), "wb") as real, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


def end_processes(processes: set[psutil.Process]) -> None:
    """Kill these. Ray's shutdown does not wait for workers, and one that is computing can outlive it."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=3)
