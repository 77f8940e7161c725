"""Serves a run over HTTP."""

import os
import socket

import uvicorn

from attrirank.addresses import is_loopback
from attrirank.errors import InputError
from attrirank.inference.trained_run import TrainedRun
from attrirank.logs import logger
from attrirank.serving.access import KEY_VARIABLE
from attrirank.serving.app import make_app


def serve_run(trained: TrainedRun, host: str, port: int) -> None:
    """Load the run's models, print the server's URL, and answer requests until the process is told to end."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise InputError(
            f"Anyone who can reach {host or 'this machine'} could read the run's corpus. "
            f"Set {KEY_VARIABLE} to a secret, which clients must then send."
        )
    with _listen(host, port) as listener:  # before the models load, so that a port in use is told at once
        trained.announce_order()
        _load(trained)
        address, port = listener.getsockname()[:2]
        print(f"http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
        config = uvicorn.Config(make_app(trained, key), log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _load(trained: TrainedRun) -> None:
    """Models load on first use, which would keep the first client waiting, and hide a broken run until then."""
    trained.rerank("Which passage?", ["This one.", "That one."])
    try:
        trained.search("Which passage?", 1)
    except InputError as error:
        logger.warning(f"The run can re-rank, but not search: {error}")
