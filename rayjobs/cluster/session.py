"""The Ray that a run uses: the cluster that it runs in, or else a local one that starts when first needed."""

import os
import sys
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from attrirank.config.settings import Config
from attrirank.engines.selection import resolve
from attrirank.errors import InputError
from attrirank.storage.atomic import PARTIAL
from rayjobs.cluster.local_ray import local_ray, without_stderr
from rayjobs.cluster.ray_logging import redirect_ray_logging
from rayjobs.execution.placement import Node, Placement, claim, wants_gpus


def live_nodes() -> list[Node]:
    """The nodes of the Ray that this process has joined."""
    import ray

    live = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), int(has.get("memory", 0))) for has in live]


class Session(ExitStack):
    """Ends on exit whatever it started."""

    def __init__(self) -> None:
        super().__init__()
        self._connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        self.on_cluster = self._connected or os.environ.get("RAY_ADDRESS", "local") not in ("", "local")
        self.hides_gpus = False
        """A local Ray is to have none."""

    def connect(self) -> None:
        """Join the cluster, or start a local Ray, unless that is done."""
        if self._connected:
            return
        if self.on_cluster:
            import ray

            redirect_ray_logging()
            with without_stderr():
                ray.init(log_to_driver=False, configure_logging=False)
            self.callback(ray.shutdown)
        else:
            self.enter_context(local_ray(gpus=0 if self.hides_gpus else None))
        self._connected = True

    def nodes(self) -> list[Node]:
        """The live nodes."""
        self.connect()
        return live_nodes()

    def resolve_on_worker(self, config: Config, *, runs_models: bool) -> Config:
        """`config` with its `auto` engine and dtype chosen on a node of the cluster, such as the workers will have."""
        on_gpu = wants_gpus(config, self.nodes())
        import ray

        placement, started = Placement(1, 1, min(1, config.gpus) if on_gpu else 0, config.autoscale), time.monotonic()
        choose = ray.remote(num_gpus=placement.gpus, max_calls=1)(_resolve_here)
        choice = choose.remote(config, on_gpu, runs_models)
        while not ray.wait([choice], timeout=5)[0]:
            if wants_gpus(config, self.nodes()) != on_gpu:  # the nodes that it was waiting for have gone
                ray.cancel(choice)
                return self.resolve_on_worker(config, runs_models=runs_models)
            placement.can_start(self.nodes(), time.monotonic() - started)
        try:
            resolved: Config = ray.get(choice)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        return resolved

    def check_shared(self, run: Path) -> None:
        """Refuse a run's folder that some node of the cluster does not share with this one."""
        if not self.on_cluster or len(self.nodes()) == 1:
            return
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        marker, look = run / (PARTIAL + uuid.uuid4().hex), ray.remote(num_cpus=0)(os.path.exists)
        run.mkdir(parents=True, exist_ok=True)
        marker.touch()
        try:
            for node in (node for node in ray.nodes() if node["Alive"]):
                there = look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True))
                if not ray.get(there.remote(str(marker))):
                    raise InputError(
                        f"The node {node['NodeManagerHostname']} does not share {run}. On several nodes, a run needs "
                        "a shared file system, or an object store (s3:// or gs://)."
                    )
        finally:
            marker.unlink()
            with suppress(OSError):
                run.rmdir()


def _resolve_here(config: Config, on_gpu: bool, runs_models: bool) -> Config:
    claim(on_gpu)
    if on_gpu and runs_models:
        from attrirank.models import hardware

        hardware.require_gpu()
    return resolve(config)
