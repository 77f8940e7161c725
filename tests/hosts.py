"""A Ray cluster of separate hosts, as network namespaces on one bridge, with an S3 store on that bridge.

Each host has its own address, name, processes and temporary folder, and is started by `ray start` as a real one is.
This needs root, and must itself run in a network namespace with no route out.
"""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from command import attrirank
from huggingface_hub import constants as hub
from servers import Store, find_processes, kill_tree, wait_for

BRIDGE, NETWORK = "hosts", "10.77.0"
_HOST = """
until ip link show eth0 >/dev/null 2>&1; do sleep 0.1; done
ip link set lo up && ip address add "$ADDRESS/24" dev eth0 && ip link set eth0 up
hostname "$NAME" && mkdir -p /tmp/ray && mount --bind "$HOME/ray" /tmp/ray
exec "$@"
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


class Hosts:
    """A head that does no work, and workers of one CPU each."""

    def __init__(self, folder, store):
        self.folder, self.store, self.processes = folder, store, []
        self.address = f"http://{NETWORK}.10:8265"
        self.environment = os.environ | store.environment
        self.environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "HF_HUB_OFFLINE": "1"}
        self.environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
        self.environment |= {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "GLOO_SOCKET_IFNAME": "lo", "HF_HOME": hub.HF_HOME}
        self.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def add(self):
        """Start a host, and give its number. The first is the head."""
        number = len(self.processes)
        address, home = f"{NETWORK}.{10 + number}", self.folder / f"host-{number}"
        (home / "ray").mkdir(parents=True)
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # without it, Ray asks clouds' metadata addresses
        role = [f"--address={NETWORK}.10:6379", "--num-cpus=1"]
        if not number:
            role = ["--head", "--port=6379", f"--dashboard-host={address}", "--num-cpus=0"]
        start = ["ray", "start", "--block", f"--node-ip-address={address}", "--object-store-memory=200000000", *role]
        own = {"HOME": str(home), "ADDRESS": address, "NAME": f"host-{number}", "PYTHONUNBUFFERED": "1"}
        with (home / "log").open("w") as log:
            command = ["unshare", "-nmupf", "--mount-proc", "--kill-child", "sh", "-ec", _HOST, "sh", *start]
            host = subprocess.Popen(command, env=self.environment | own, stdout=log, stderr=log, cwd="/")
        self.processes.append(host)
        wait_for(lambda: Path(f"/proc/{host.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink(), 30)
        ip(f"link add link{number} type veth peer name eth0 netns {host.pid}")
        ip(f"link set link{number} master {BRIDGE} up")
        wait_for(lambda: "Ray runtime started" in (home / "log").read_text() or host.poll() is not None, 180)
        assert host.poll() is None, (home / "log").read_text()
        return number

    def cut(self, number):
        """The host runs on, and reaches neither the head nor the store."""
        ip(f"link set link{number} down")

    def kill_busy_worker(self):
        """Send SIGKILL to one Ray Data actor that is running a task."""
        wait_for(lambda: find_processes(self.processes, ").submit"), 60)[0].kill()

    def __call__(self, *arguments):
        outcome = attrirank(*arguments, "--address", self.address, env=self.environment)
        assert outcome.status == 0, outcome.stderr
        return outcome.stdout.strip()

    def log(self, job):
        file = self.folder / "host-0/ray/session_latest"
        file = file.parent / file.readlink().name / "logs" / f"job-driver-{job}.log"
        return file.read_text() if file.exists() else ""


@contextmanager
def running_hosts(folder):
    """A head and two workers."""
    routes = subprocess.check_output(["ip", "route"], text=True)
    assert not routes.strip(), "start this under `unshare -n`, so that no host can reach anything outside"
    ip(f"link add {BRIDGE} type bridge")
    ip(f"address add {NETWORK}.1/24 dev {BRIDGE}")
    ip(f"link set {BRIDGE} up")
    (folder / "store").mkdir()
    store = Store(shutil.which("weed"), folder / "store", f"{NETWORK}.1")
    hosts = Hosts(folder, store)
    try:
        with store.running():
            for _ in range(3):
                hosts.add()
            yield hosts
    finally:
        for host in hosts.processes:
            kill_tree(host.pid)
            host.wait()
        ip(f"link delete {BRIDGE}")
