"""Holds a run for one process, in a way that ends if the process dies."""

import fcntl
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from attrirank.errors import InputError, RunError
from attrirank.storage.location import Location

LOCK = ".lock"
RENEW_SECONDS, LEASE_SECONDS = 5, 30

Check = Callable[[], None]


def unchecked() -> None:
    """The check of a lock that cannot be lost."""


def holding(run: Location) -> AbstractContextManager[Check]:
    """Yields a function that raises if another process has since taken the run over."""
    return _locked(run.disk) if run.disk else _leased(run)


@contextmanager
def _locked(run: Path) -> Iterator[Check]:
    run.mkdir(parents=True, exist_ok=True)
    with (run / LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is working on {run}") from None
        yield unchecked


@contextmanager
def _leased(run: Location) -> Iterator[Check]:
    """An object store has no locks. Each process writes its lease before it lists the others', so of two that start
    together at least one sees the other. All times are the store's own."""
    lease, ended = run / LOCK / uuid.uuid4().hex, threading.Event()

    def check() -> None:
        if not lease.exists():
            raise RunError(f"Another process took {run} over while this one could not reach the store")

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(OSError, RunError):
                check()
                lease.write_text("held")

    lease.write_text("held")
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        _outlast_others(lease, check)
        yield check
    finally:
        ended.set()
        renewer.join()
        with suppress(OSError):
            lease.remove()


def _outlast_others(lease: Location, check: Check) -> None:
    first_seen: dict[str, int] = {}
    while True:
        renewed = {name: info.mtime_ns for name, info in lease.parent.files().items()}
        check()
        now = renewed.pop(lease.name)
        if not renewed:
            return
        for name, when in renewed.items():
            if first_seen.setdefault(name, when) != when:
                raise InputError(f"Another process is working on {lease.parent.parent}")
            if now - when > LEASE_SECONDS * 1e9:
                (lease.parent / name).remove()
        time.sleep(1)
