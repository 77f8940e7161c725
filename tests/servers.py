"""Real servers on loopback: an S3 store, an emulator of Google's, and a Ray cluster of a head and worker nodes."""

import json
import os
import re
import secrets
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from command import attrirank


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def serving(app):
    """The URL of an ASGI application, which runs in a thread."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def find_processes(roots, *titles):
    """The descendants of the processes `roots` whose command line contains one of `titles`."""
    matches = []
    for process in (child for root in roots for child in psutil.Process(root.pid).children(recursive=True)):
        with suppress(psutil.Error):
            if any(title in " ".join(process.cmdline()) for title in titles):
                matches.append(process)
    return matches


class Store:
    """SeaweedFS, with one bucket and one key."""

    def __init__(self, program, folder, host="127.0.0.1"):
        self._host = host
        self.secret, ports = secrets.token_hex(16), iter(free_ports(8))
        user = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": self.secret}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = {
            f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        self._folder, self._command = folder, [program, "server", "-s3", "-s3.config=s3.json", "-dir=."]
        self._command += [f"-ip={host}", f"-ip.bind={host}", "-master.telemetry=false", "-master.peers=none"]
        self._command += ["-s3.port.iceberg=0", "-volume.preStopSeconds=0", "-volume.max=40", "-volume.minFreeSpace=0"]
        self._command += ["-master.volumeSizeLimitMB=1024", *(f"-{name}={port}" for name, port in ports.items())]
        self.port = ports["s3.port"]
        self.environment = {"AWS_ENDPOINT_URL": f"http://{host}:{self.port}", "AWS_EC2_METADATA_DISABLED": "true"}
        self.environment |= {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
        }

    def start(self):
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        wait_for(lambda: listens(self._host, self.port), 120)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def running(self):
        """While it runs, this process has its address and key."""
        from pyarrow.fs import S3FileSystem

        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            self.start()
            try:
                endpoint = self.environment["AWS_ENDPOINT_URL"]
                S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True).create_dir("bucket")
                yield self
            finally:
                self.stop()

    def folder(self):
        from attrirank.storage.location import Location

        return Location.of(f"s3://bucket/{secrets.token_hex(4)}")


@contextmanager
def counted_requests(store):
    """Yields the count of each HTTP method, and the environment of a process whose requests are to be counted."""
    counts = Counter()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", store.port)) as upstream, suppress(OSError):
                peer = {self.request: upstream, upstream: self.request}
                while data := (source := select.select(list(peer), [], [])[0][0]).recv(2**16):
                    if source is self.request and (method := re.match(rb"(GET|HEAD|PUT|POST|DELETE) /\S* HTTP", data)):
                        counts[method[1].decode()] += 1
                    peer[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield counts, os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.server_address[1]}"}
        finally:
            relay.shutdown()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not (program := shutil.which("weed")):
        pytest.skip("needs SeaweedFS: `weed` is not on the PATH")
    with Store(program, tmp_path_factory.mktemp("s3")).running() as store:
        yield store


@pytest.fixture(scope="session")
def gcs():
    """Gives a new folder in a bucket that, as Google's do, has no markers for its folders."""
    from attrirank.storage.location import Location

    [port] = free_ports(1)
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host=127.0.0.1", f"--port={port}"]
    command += ["--in-memory", "--default-bucket=bucket", "--quiet"]
    with pytest.MonkeyPatch.context() as patch, subprocess.Popen(command) as server:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        try:
            wait_for(lambda: listens("127.0.0.1", port), 60)
            yield lambda: Location.of(f"gs://bucket/{secrets.token_hex(4)}")
        finally:
            server.terminate()


class Cluster:
    """A head from `cluster up` that has no CPUs, and worker nodes of one CPU each. It fetches no model."""

    def __init__(self, folder):
        self.folder, self.nodes = folder, []
        self.environment = os.environ | {"XDG_STATE_HOME": str(folder / "state"), "HF_HUB_OFFLINE": "1"}
        started = self("cluster", "up", "--cpus=0", "--gpus=0")
        assert started.status == 0, started.stderr
        self.url = started.stdout.splitlines()[-1]
        self.state = json.loads((folder / "state/attrirank/head.json").read_text())
        self.head = psutil.Process(self.state["processes"][0][0])
        [raylet] = [process for process in self.head.children() if process.name() == "raylet"]
        self.ray_environment = raylet.environ()  # it keeps a node on loopback, as it does the head
        self.logs = Path(self.ray_environment["HOME"]).parent / "session_latest" / "logs"

    def __call__(self, *arguments, **options):
        return attrirank(*arguments, **{"env": self.environment} | options)

    def add_node(self, gpus=0, prefix=()):
        command = [*prefix, sys.executable, Path(__file__).with_name("node.py"), self.state["gcs"], str(gpus)]
        command.append(self.logs.parents[1] / secrets.token_hex(1))
        log = self.folder / f"node-{secrets.token_hex(4)}.log"
        with log.open("w") as file:
            self.nodes.append(node := subprocess.Popen(command, env=self.ray_environment, stdout=file, stderr=file))
        wait_for(lambda: "started\n" in log.read_text() or node.poll() is not None, 120)
        assert node.poll() is None, log.read_text()
        return node

    def remove_node(self, node):
        kill_tree(node.pid)
        node.wait()
        self.nodes.remove(node)

    def processes(self):
        roots = [self.head, *(psutil.Process(node.pid) for node in self.nodes)]
        return [process for root in roots for process in [root, *root.children(recursive=True)]]

    def submit(self, *arguments, **options):
        outcome = self("submit", "--address", self.url, *arguments, **options)
        assert outcome.status == 0, outcome.stderr
        [job] = outcome.stdout.splitlines()
        return job

    def log(self, job):
        file = self.logs / f"job-driver-{job}.log"
        return file.read_text() if file.exists() else ""

    def ended(self, job):
        """The job's state, once it has ended."""
        self("logs", job, "--follow")
        return self("status", job).stdout.splitlines()[0].removeprefix(f"{job}: ")


@contextmanager
def running_cluster(folder, gpus=0, node_count=2):
    cluster = Cluster(folder)
    try:
        for _ in range(node_count):
            cluster.add_node(gpus)
        yield cluster
    finally:
        for node in list(cluster.nodes):
            cluster.remove_node(node)
        started = cluster.processes()
        cluster("cluster", "down")
        assert [process for process in started if process.is_running() and process.status() != "zombie"] == []


@pytest.fixture
def with_key(monkeypatch, tiny_folder):
    """Also with short pauses, and a tiny attributor."""
    from model_server import KEY

    from attrirank.engines.openai import client, discovery

    monkeypatch.setenv(client.KEY_VARIABLE, KEY)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(discovery, "ATTRIBUTOR", str(tiny_folder))


@pytest.fixture
def chatting(with_key):
    """A model's server that only answers."""
    from model_server import ModelServer

    with ModelServer().running() as server:
        yield server


@pytest.fixture
def scoring(with_key, tiny_folder):
    """A model's server that also scores."""
    from model_server import ModelServer

    with ModelServer(tiny_folder).running() as server:
        yield server
