"""The files that start a cluster, against their schemas and linters."""

import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from command import ROOT

FILES = ROOT / "cluster"


@pytest.mark.parametrize(("linter", "file"), [("hadolint", "cluster/Dockerfile"), ("shellcheck", "cluster/slurm.sh")])
def test_a_linter_finds_nothing(linter, file):
    if not (program := shutil.which(linter) or shutil.which(linter, path=Path(sys.executable).parent)):
        pytest.skip(f"{linter} is not on the PATH")
    found = subprocess.run([program, ROOT / file], capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (0, "")


def test_the_image_is_built_from_files_that_exist():
    copies = [line.split()[1:-1] for line in (FILES / "Dockerfile").read_text().splitlines() if line.startswith("COPY")]
    assert copies
    assert all((ROOT / name).exists() for names in copies for name in names)


def test_kuberays_pods_are_valid_and_its_autoscaler_can_go_from_no_gpu_to_16():
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    resource = yaml.safe_load((FILES / "kuberay.yaml").read_text())
    head, spec = resource["spec"]["headGroupSpec"], resource["spec"]
    for group in [head, *spec["workerGroupSpecs"]]:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"]
        kubernetes_validate.validate(pod, kubernetes_validate.latest_version(), strict=True)
    kinds = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]  # Ray checks it against its schema
    assert (kinds["gpu"]["min_workers"], kinds["gpu"]["max_workers"], kinds["gpu"]["resources"]["GPU"]) == (0, 16, 1)
    assert (spec["authOptions"]["mode"], head["serviceType"]) == ("token", "ClusterIP")
    assert (head["rayStartParams"]["dashboard-host"], head.get("enableIngress")) == ("127.0.0.1", None)


def test_the_launchers_file_fits_rays_schema_and_no_file_exposes_the_dashboard():
    from ray.autoscaler._private.util import validate_config

    config = yaml.safe_load((FILES / "launcher.yaml").read_text())
    validate_config(config)
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][0]
    assert "--include-dashboard=false" in (FILES / "slurm.sh").read_text()
    assert not any("0.0.0.0" in file.read_text() for file in FILES.iterdir())


def test_the_launchers_containers_get_the_gpus():
    assert (
        "--env=NVIDIA_VISIBLE_DEVICES=all"
        in yaml.safe_load((FILES / "launcher.yaml").read_text())["docker"]["run_options"]
    )


@pytest.mark.parametrize(("resolved", "expected"), [("127.0.1.1", "192.0.2.7"), ("192.0.2.9", "192.0.2.9")])
def test_slurms_head_has_an_address_that_other_nodes_reach(tmp_path, resolved, expected):
    """Every command here is a stand-in that only prints."""
    commands = {"scontrol": "echo first", "getent": f"echo {resolved} STREAM first", "srun": ":", "python": ":"}
    commands |= {"hostname": "echo fe80::1 192.0.2.7 192.0.2.8", "attrirank": "echo $RAY_ADDRESS"}
    for name, body in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = dict.fromkeys(["SLURM_JOB_NODELIST", "SLURM_JOB_ID", "SLURM_CPUS_PER_TASK", "SLURM_GPUS_ON_NODE"], "1")
    printed = subprocess.check_output(["bash", FILES / "slurm.sh"], env=slurm | {"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert printed.decode() == f"{expected}:20001\n"


def test_the_installer_for_gpus_needs_a_compiler_before_it_fetches_anything(tmp_path):
    for name in ("bash", "dirname"):
        (tmp_path / name).symlink_to(shutil.which(name))
    settings = {"PATH": str(tmp_path), "PYTHON": sys.executable, "VENV": sys.prefix}
    found = subprocess.run([ROOT / "install", "--gpu"], env=settings, capture_output=True, text=True)
    assert (found.returncode, "need a C compiler" in found.stderr) == (1, True)
