"""Decides how many workers a pool gets, and what each reserves, such that the pool can always start."""

import os
import sys
from dataclasses import dataclass
from math import ceil

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES, Stage
from attrirank.errors import InputError, RunError
from attrirank.models.hub import Model

_THREADS = 4  # beyond this, more processes beat more threads
_MAX_CPUS_PER_GPU = 8
_WORKING_BYTES = 2**30
_GROWING_SECONDS = 1800
_LANGUAGE_STAGES = ("generate", "attribute", "locate", "answer")


@dataclass(frozen=True)
class Node:
    """What one machine offers."""

    cpus: int
    gpus: int
    memory: int

    def holds(self, gpus: float) -> int:
        """How many workers fit, each with a CPU and that share of the GPUs. Fractions do not span GPUs."""
        if not gpus:
            return self.cpus
        return min(self.cpus, self.gpus // int(gpus) if gpus >= 1 else self.gpus * int(1 / gpus + 1e-9))


@dataclass(frozen=True)
class Placement:
    """A pool's size, and each worker's share."""

    workers: int
    cpus: int
    gpus: float
    grows: bool = False
    """The cluster may have to add nodes first."""
    together: bool = False
    """All the workers share each task."""
    memory: int = 0
    """The bytes that Ray reserves for each worker, so that no node gets more workers than it can hold."""

    def can_start(self, nodes: list[Node], waited: float = 0) -> bool:
        """Whether a node can hold a worker. Where Ray would wait for one for ever, this raises."""
        if any(node.cpus >= self.cpus and node.holds(self.gpus) for node in nodes):
            return True
        if not self.grows:
            raise RunError("No node that can hold a worker is left. Finished shards are kept.")
        if 0 < (most := max((node.gpus for node in nodes), default=0)) < self.gpus:
            raise InputError(
                f"gpus is {self.gpus:g}, but the cluster's nodes have at most {most} each, and a model cannot span "
                "nodes. Lower gpus, or start a larger node first."
            )
        if waited > _GROWING_SECONDS:
            raise RunError(f"In {_GROWING_SECONDS // 60} minutes the cluster has added no node that can hold a worker")
        return False

    def enter(self) -> None:
        """Keep this new worker process to its share. Torch and FAISS read these when they are imported."""
        claim(bool(self.gpus))
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(self.cpus)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(self.cpus)


def claim(gpu: bool) -> None:
    """Hide the GPUs from a process that was given none. Call it before torch first looks for them."""
    if not gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def wants_gpus(config: Config, nodes: list[Node]) -> bool:
    """Whether workers go on GPUs. Asking for what the nodes lack is an error, where Ray would wait for ever."""
    if config.autoscale:
        return config.device == "gpu"
    has_gpus = any(node.gpus and node.cpus for node in nodes)
    if config.device == "gpu" and not has_gpus:
        raise InputError("device is gpu, but Ray finds no GPU. Set device=cpu, or run where there is one.")
    if not any(node.cpus for node in nodes):
        raise InputError("Ray has no CPU to give to a worker. If the cluster grows on demand, set autoscale=true.")
    return has_gpus and config.device != "cpu"


def check_resources(config: Config, nodes: list[Node]) -> None:
    """Refuse settings that ask for more than there is."""
    for stage in STAGES:
        wanted, setting = _wanted(config, stage)
        # Only some searches use a GPU, and `place` gives those no more workers than the GPUs hold.
        gpus = stage.gpus(config) if wants_gpus(config, nodes) and stage.name != "retrieve" else 0
        if config.autoscale:
            Placement(wanted, 1, gpus, grows=True).can_start(nodes)
        elif max(1, wanted) > (most := sum(node.holds(gpus) for node in nodes)):
            needs = f"a CPU and {gpus:g} GPUs on one node" if gpus else "a CPU"
            raise InputError(f"{setting} is {wanted or 1}, but each needs {needs}, and Ray has enough for only {most}")


def place(
    config: Config, nodes: list[Node], stage: Stage, tasks: int, model: Model | None, *, uses_gpu: bool = False
) -> Placement:
    """Use all of the nodes that there are now, with no more workers than there are tasks or than memory holds."""
    gpus = stage.gpus(config) if wants_gpus(config, nodes) and (model or uses_gpu) else 0
    wanted = _wanted(config, stage)[0]
    if config.server and model is None and stage.name in _LANGUAGE_STAGES:
        wanted = wanted or 1  # the server does the work, and each worker would add its own requests to the limit
    are_fits = stage.name == "train" and model is not None
    most, together = sum(node.holds(gpus) for node in nodes), are_fits and config.fit_workers > 1
    if together or not most:
        check_resources(config, nodes)
    weight_bytes = model.weight_bytes() if model else 0
    need = _WORKING_BYTES + 2 * weight_bytes  # stored in 16 bits, it may be loaded in 32
    # A worker that is larger than every node still starts, alone on the largest. A fixed number of workers is obeyed.
    reserves_memory = weight_bytes > _WORKING_BYTES and not gpus and not are_fits and (config.autoscale or not wanted)
    memory = min(need, max((node.memory for node in nodes if node.cpus), default=need)) if reserves_memory else 0
    if config.autoscale:
        if are_fits and not together:  # Ray Train cannot start until it has every worker, so it takes what there is
            wanted = min(wanted, max(1, most))
        cpus = _count_cpus_of_gpu_worker(nodes, gpus) if gpus else 1
        return Placement(wanted if together else min(tasks, wanted), cpus, gpus, True, together, memory)
    fitting = sum(min(node.cpus, max(2, node.cpus // _THREADS), max(1, node.memory // need)) for node in nodes)
    workers = wanted if together else min(tasks, most, wanted or (most if gpus else fitting))
    if gpus:
        return Placement(workers, _count_cpus_of_gpu_worker(nodes, gpus), gpus, together=together)
    if memory:
        slots = [(node, node.memory // memory) for node in nodes if node.cpus]
        workers = min(workers, sum(min(node.cpus, count) for node, count in slots))
    else:
        slots = [(node, node.cpus) for node in nodes]
    shares = range(1, most + 1)
    cpus = max(share for share in shares if sum(min(node.cpus // share, count) for node, count in slots) >= workers)
    return Placement(workers, cpus, 0, together=together, memory=memory)


def _count_cpus_of_gpu_worker(nodes: list[Node], gpus: float) -> int:
    """The CPUs for tokenising and for vLLM's process on each GPU: as many as leave none of any node's GPUs idle."""
    shares = [node.cpus // node.holds(gpus) for node in nodes if node.holds(gpus)]
    return min(min(shares, default=ceil(gpus)), ceil(_MAX_CPUS_PER_GPU * gpus))


def _wanted(config: Config, stage: Stage) -> tuple[int, str]:
    """The workers that the user asked for, or 0, and the setting that says so."""
    if stage.name == "train" and config.fit_workers > 1:
        return config.fit_workers, "fit_workers"
    if stage.name in config.stage_workers:
        return config.stage_workers[stage.name], f"stage_workers.{stage.name}"
    return config.workers, "workers"
