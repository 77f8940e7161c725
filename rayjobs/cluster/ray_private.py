"""Every use of a name that Ray does not promise to keep. `tests/cluster/test_ray_private.py` notices a change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any


def is_confined() -> bool:
    """Whether Ray was imported with the setting that keeps it on loopback."""
    from ray._private import ray_constants

    return not ray_constants.ENABLE_RAY_CLUSTER


def cpu_quota() -> int:
    """The CPUs that Ray would take, which heeds a container's quota."""
    from ray._private.utils import get_num_cpus

    return int(get_num_cpus(override_docker_cpu_warning=True))


@contextmanager
def any_agent_port() -> Iterator[None]:
    """`ray.init` has no option for this port. If another Ray has the default one, no job can be submitted."""
    from ray._private import parameter

    usual = parameter.RayParams
    parameter.RayParams = partial(usual, dashboard_agent_listen_port=0)
    try:
        yield
    finally:
        parameter.RayParams = usual


def temporary_folder_option(folder: Path) -> dict[str, str]:
    """For `ray.init`: where Ray keeps its sockets and logs."""
    return {"_temp_dir": str(folder)}


def logs_folder() -> Path:
    """The logs of the node that this process has joined."""
    from ray._private import worker

    return Path(worker._global_node.get_logs_dir_path())


@dataclass(frozen=True)
class WorkerExit:
    """Ray's record of a worker that ended without being told to."""

    is_out_of_memory: bool
    detail: str


def get_unexpected_exit(worker_id: str) -> WorkerExit | None:
    """None if the worker is alive, or if Ray or its owner ended it on purpose. The public API needs the dashboard."""
    import ray
    from ray._private.state import state
    from ray.core.generated import common_pb2, gcs_pb2

    serialized = state._connect_and_get_accessor().get_worker_info(ray.WorkerID.from_hex(worker_id))
    worker = gcs_pb2.WorkerTableData.FromString(serialized or b"")
    exit_type = common_pb2.WorkerExitType.Name(worker.exit_type)
    if worker.is_alive or not worker.HasField("exit_type") or exit_type.startswith("INTENDED"):
        return None
    return WorkerExit(exit_type == "NODE_OUT_OF_MEMORY", f"{exit_type}. {worker.exit_detail}")


class Execution:
    """One pass over a dataset, which another thread can end. Ray itself keeps no hold on the executor."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._executor = dataset._create_executor()
        dataset._create_executor = lambda: self._executor

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each row as it comes. `iter_rows` would hold finished ones back, to prefetch."""
        import ray

        for bundle in self._dataset.iter_internal_ref_bundles():
            for block in ray.get(list(bundle.block_refs)):
                yield from block.to_pylist()

    def stop(self) -> None:
        """End the dataset's actors, whatever they are doing."""
        self._executor.shutdown(force=True)


def get_from_dashboard(client: Any, path: str, query: dict[str, Any]) -> Any:
    """A streamed reply, asked for with a `JobSubmissionClient`'s address and token."""
    return client._do_request("GET", path, params=query, stream=True)
