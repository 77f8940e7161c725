"""Notices when Ray changes a name that it never promised to keep. This imports Ray, and starts none."""

import re
import subprocess
import sys

from command import ROOT

CHECK = """
import inspect, ray, ray.data
from ray._private import node, parameter, worker
from ray.job_submission import JobSubmissionClient
from rayjobs.cluster import ray_private

assert ray_private.cpu_quota() >= 1 and isinstance(ray_private.is_confined(), bool)
with ray_private.any_agent_port():
    assert parameter.RayParams(include_dashboard=False).dashboard_agent_listen_port == 0
assert "ray._private.parameter.RayParams(" in (start := inspect.getsource(ray.init)) and '"_temp_dir"' in start
assert hasattr(worker, "_global_node") and callable(node.Node.get_logs_dir_path)
assert callable(ray.data.Dataset.iter_internal_ref_bundles)
assert "self._create_executor()" in inspect.getsource(ray.data.Dataset).partition("def _execute_to_iterator(")[2]
from ray._private.state import state
from ray.core.generated import common_pb2, gcs_pb2
assert callable(state._connect_and_get_accessor) and callable(ray._raylet.GlobalStateAccessor.get_worker_info)
assert {"is_alive", "exit_type", "exit_detail"} <= set(gcs_pb2.WorkerTableData.DESCRIPTOR.fields_by_name)
assert {"NODE_OUT_OF_MEMORY", "INTENDED_SYSTEM_EXIT", "INTENDED_USER_EXIT"} <= set(common_pb2.WorkerExitType.keys())
assert "**kwargs" in str(inspect.signature(JobSubmissionClient._do_request))
"""


def test_ray_still_has_the_private_names_that_are_used():
    subprocess.run([sys.executable, "-c", CHECK], check=True)


def test_no_other_module_uses_one():
    private = re.compile(r"ray\.[\w.]*\b_[a-z]|_create_executor|_do_request|iter_internal|_temp_dir")
    using = [file.name for file in (ROOT / "rayjobs").rglob("*.py") if private.search(file.read_text())]
    assert using == ["ray_private.py"]
