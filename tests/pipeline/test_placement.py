from dataclasses import dataclass

import pytest

from attrirank import InputError, RunError
from attrirank.config.settings import Config
from attrirank.config.stages import STAGES
from attrirank.models.hub import Model
from rayjobs.execution.placement import Node, Placement, check_resources, place

GIB = 2**30


@dataclass(frozen=True)
class SizedModel(Model):
    size: int = 0

    def weight_bytes(self):
        return self.size


MODEL = SizedModel("any", "revision")
LARGE_MODEL = SizedModel("large", "revision", size=16 * GIB)


@pytest.mark.parametrize(
    ("nodes", "tasks", "settings", "expected"),
    [
        ([Node(1, 0, 8 * GIB)], 9, {}, Placement(1, 1, 0)),
        ([Node(2, 0, 8 * GIB)], 9, {}, Placement(2, 1, 0)),
        ([Node(2, 0, 8 * GIB)], 1, {}, Placement(1, 2, 0)),
        ([Node(16, 0, 64 * GIB)], 9, {}, Placement(4, 4, 0)),
        ([Node(16, 0, GIB)], 9, {}, Placement(1, 16, 0)),
        ([Node(0, 0, GIB), Node(3, 0, 8 * GIB), Node(3, 0, 8 * GIB)], 9, {"workers": 3}, Placement(3, 1, 0)),
        ([Node(4, 0, GIB), Node(8, 4, GIB)], 9, {}, Placement(4, 2, 1)),
        ([Node(8, 4, 8 * GIB)], 9, {"device": "cpu"}, Placement(2, 4, 0)),
    ],
)
def test_a_pool_fills_the_nodes_and_always_fits(nodes, tasks, settings, expected):
    assert place(Config(**settings), nodes, STAGES["attribute"], tasks, MODEL) == expected


@pytest.mark.parametrize(
    ("stage", "settings", "expected"),
    [
        ("train", {}, Placement(10, 1, 0.25)),
        ("train", {"fit_gpus": 0.4}, Placement(6, 2, 0.4)),
        ("train", {"fit_workers": 3}, Placement(3, 4, 1, together=True)),
        ("attribute", {"gpus": 0.5}, Placement(6, 2, 0.5)),
        ("attribute", {"gpus": 2}, Placement(1, 8, 2)),
        ("evaluate", {"gpus": 0.25}, Placement(3, 4, 1)),
        ("index", {"gpus": 2}, Placement(3, 4, 1)),
        ("index", {"workers": 3, "stage_workers": {"index": 2}}, Placement(2, 4, 1)),
        ("attribute", {"autoscale": True, "workers": 8, "device": "gpu"}, Placement(8, 4, 1, grows=True)),
    ],
)
def test_gpus_are_shared_and_joined_within_a_node(stage, settings, expected):
    assert place(Config(**settings), [Node(8, 2, GIB), Node(8, 1, GIB)], STAGES[stage], 10, MODEL) == expected


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"workers": 3}, "workers is 3.*only 2"),
        ({"stage_workers": {"answer": 3}}, "stage_workers.answer is 3"),
        ({"fit_workers": 3}, "fit_workers is 3"),
        ({"gpus": 4}, "4 GPUs on one node"),
        ({"gpus": 4, "autoscale": True, "workers": 2, "device": "gpu"}, "nodes have at most 2 each"),
    ],
)
def test_more_than_there_is_is_refused(settings, named):
    with pytest.raises(InputError, match=named):
        check_resources(Config(**settings), [Node(8, 2, GIB)])


@pytest.mark.parametrize("stage", ["retrieve", "attribute", "rerank"])
def test_work_that_holds_no_model_reserves_no_gpu(stage):
    assert place(Config(), [Node(8, 2, 64 * GIB)], STAGES[stage], 10, None) == Placement(2, 4, 0)


def test_a_worker_without_a_model_gets_a_gpu_if_it_asks_for_one():
    nodes = [Node(8, 2, 64 * GIB)]
    assert place(Config(), nodes, STAGES["retrieve"], 10, None, uses_gpu=True) == Placement(8, 1, 0.25)
    check_resources(Config(stage_workers={"retrieve": 16}), [Node(16, 1, 64 * GIB)])


def test_a_tensor_parallel_worker_gets_the_cpus_of_all_its_gpus():
    placement = place(Config(gpus=8), [Node(96, 8, 1024 * GIB)], STAGES["attribute"], 10, LARGE_MODEL)
    assert placement == Placement(1, 64, 8)


@pytest.mark.parametrize(
    ("nodes", "settings", "worker_count", "reserved_gib"),
    [
        ([Node(64, 0, 128 * GIB)], {}, 3, 33),
        ([Node(64, 0, 16 * GIB), Node(64, 0, 128 * GIB)], {}, 3, 33),
        ([Node(0, 0, 64 * GIB), Node(8, 0, 24 * GIB)], {}, 1, 24),
        ([Node(64, 0, 128 * GIB)], {"autoscale": True, "workers": 8, "device": "cpu"}, 8, 33),
        ([Node(64, 0, 128 * GIB)], {"workers": 6}, 6, 0),
    ],
)
def test_no_node_gets_more_workers_than_its_memory_holds(nodes, settings, worker_count, reserved_gib):
    placement = place(Config(**settings), nodes, STAGES["attribute"], 99, LARGE_MODEL)
    assert (placement.workers, placement.memory) == (worker_count, reserved_gib * GIB)


def test_a_cluster_that_never_grows_is_not_waited_for_for_ever():
    growing, head = Placement(2, 1, 2, grows=True), [Node(0, 0, GIB)]
    assert not growing.can_start(head, 60)
    with pytest.raises(RunError, match="added no node"):
        growing.can_start(head, 3600)
