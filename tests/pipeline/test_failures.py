import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.cluster

KILLED = "it was killed by a signal such as SIGKILL, or exited, with no traceback"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    command = [sys.executable, Path(__file__).with_name("drills.py"), tmp_path_factory.mktemp("drills")]
    return json.loads(subprocess.check_output(command, timeout=900).splitlines()[-1])


def test_after_a_worker_dies_once_every_question_appears_once(outcomes):
    found = outcomes["once"]
    assert (found["kept"], found["notes"], found["error"]) == (["a", "dies-once", "b"], [], None)
    assert found["attempts"] == {"a": 2, "dies-once": 2, "b": 1}


def test_a_question_that_always_fails_or_kills_its_worker_is_named_and_the_rest_is_kept(outcomes):
    found = outcomes["always"]
    assert (found["kept"], found["error"]) == (["a", "b"], None)
    assert found["notes"] == [
        f"Question dies was set aside: Its worker died each time: {KILLED}",
        "Question raises was set aside: ValueError: planted",
    ]
    assert found["attempts"]["dies"] <= 6
    assert found["attempts"]["b"] == 1


@pytest.mark.parametrize("name", ["once", "fit-killed"])
def test_a_killed_worker_is_logged_with_its_shard_and_cause_although_the_retry_succeeds(outcomes, name):
    outcome = outcomes[name]
    [death] = outcome["deaths"]
    assert outcome["error"] is None
    assert death["shard"].endswith("model/0.parquet")
    assert death["cause"].endswith(KILLED)
    assert "SYSTEM_ERROR" in outcome["logs"][death["log_file"]]
    assert KILLED in outcome["logs"]["001-driver.log"]


def test_a_crashed_worker_leaves_its_traceback_without_user_text_or_keys(outcomes):
    [death] = outcomes["crash"]["deaths"]
    log = outcomes["crash"]["logs"][death["log_file"]]
    assert death["cause"].endswith("it crashed (Segmentation fault)")
    assert re.search(r'drills\.py", line \d+ in work', log)
    assert "native code was given [redacted] and [redacted]" in log
    assert not re.search("Quillfeather|key-of-the-server", "".join(outcomes["crash"]["logs"].values()))


@pytest.mark.parametrize("name", ["grows", "all", "fit"])
def test_a_worker_that_is_ended_on_purpose_is_not_logged_as_dead(outcomes, name):
    assert outcomes[name]["deaths"] == []


def test_the_output_and_the_time_of_a_workers_start_up_are_kept(outcomes):
    assert any("engine started in 3 s" in log for log in outcomes["grows"]["logs"].values())
    assert outcomes["grows"]["startup_seconds"] > 0


def test_a_task_may_take_longer_than_ray_datas_no_progress_timeout(outcomes):
    outcome = outcomes["crash"]
    assert (outcome["kept"], outcome["error"]) == (["crashes-once", "slower-than-the-timeout"], None)
    assert outcome["attempts"]["slower-than-the-timeout"] == 1


def test_if_nothing_succeeds_no_question_is_blamed(outcomes):
    assert outcomes["all"]["kept"] == []
    assert "ValueError: planted" in outcomes["all"]["error"]


def test_a_failed_fit_is_named_and_the_others_are_kept(outcomes):
    assert outcomes["fit"]["kept"] == ["a", "b", "c", "d"]
    assert "model/0.parquet" in outcomes["fit"]["error"]
    assert "ValueError: planted" in outcomes["fit"]["error"]


def test_a_worker_sees_the_gpus_that_it_was_given(outcomes):
    assert [sorted(gpus.split(",")) for gpus in outcomes["once"]["gpus"]] == [["0", "1"]] * 2
    assert outcomes["always"]["gpus"] == ["", ""]
    assert sorted(outcomes["fit"]["gpus"]) == ["0", "0", "1", "1"]


def test_a_pool_that_is_waiting_for_nodes_works_on_all_that_there_are(outcomes):
    assert (len(outcomes["grows"]["kept"]), set(outcomes["grows"]["gpus"])) == (6, {"0", "1"})


def test_fits_go_on_beside_a_pool_only_if_they_leave_it_a_gpu(outcomes):
    assert (outcomes["beside"]["started"], outcomes["beside"]["pool"]) == ([False, True], True)


def test_a_worker_with_a_gpu_that_torch_cannot_use_stops_and_says_so(outcomes):
    if torch.cuda.is_available():
        pytest.skip("this GPU is a real one")
    assert "torch cannot use it" in outcomes["beside"]["failures"][0]
