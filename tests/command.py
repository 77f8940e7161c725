"""Runs the installed command as a user does, and watches its processes and sockets."""

import ipaddress
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "lib" / "attrirank" / "example"
_PATIENCE = 1200


@dataclass
class Outcome:
    status: int = 0
    stdout: str = ""
    stderr: str = ""
    processes: dict = field(default_factory=dict)
    """Every descendant that was seen, with the titles that it had."""
    addresses: set = field(default_factory=set)
    """Every address that a descendant listened on or connected to."""
    driver_loaded_torch: bool = False

    @property
    def left_running(self):
        left = []
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    left.append(process.cmdline())
        return left

    def saw(self, title):
        return any(title in seen for titles in self.processes.values() for seen in titles)


def attrirank(*arguments, interrupt_at=None, terminate=False, prefix=(), **popen):
    """Run cli.py. With `interrupt_at`, press Ctrl-C, or `terminate` it, once a process has that in its title."""
    outcome, deadline = Outcome(), time.monotonic() + _PATIENCE
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        command = [*prefix, sys.executable, ROOT / "cli.py", *arguments]
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it as ignored
        driver = subprocess.Popen(
            list(map(str, command)), stdout=stdout, stderr=stderr, start_new_session=True, **popen
        )
        while True:
            try:
                outcome.status = driver.wait(0.5)
                break
            except subprocess.TimeoutExpired:
                _watch(driver, outcome)
            if (interrupt_at and outcome.saw(interrupt_at)) or time.monotonic() > deadline:
                driver.terminate() if terminate else os.killpg(driver.pid, signal.SIGINT)
                interrupt_at = None
        for file, name in ((stdout, "stdout"), (stderr, "stderr")):
            file.seek(0)
            setattr(outcome, name, file.read())
    return outcome


def assert_loopback(addresses):
    assert addresses
    for address in map(ipaddress.ip_address, addresses):
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, address


def _watch(driver, outcome):
    with suppress(OSError):
        outcome.driver_loaded_torch |= "libtorch" in Path(f"/proc/{driver.pid}/maps").read_text()
    with suppress(psutil.Error):
        for process in psutil.Process(driver.pid).children(recursive=True):
            with suppress(psutil.Error):
                outcome.processes.setdefault(process, set()).add(" ".join(process.cmdline()))
    pids = {process.pid for process in outcome.processes}
    for socket in psutil.net_connections():
        if socket.pid in pids:
            outcome.addresses |= {address.ip for address in (socket.laddr, socket.raddr) if address}
