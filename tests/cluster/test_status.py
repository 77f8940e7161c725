import re
from functools import partial
from types import SimpleNamespace

from attrirank.pipeline.recorder import record_run
from attrirank.runs.directory import RunFolder
from attrirank.storage.location import Location
from attrirank.terminal.progress import progress
from rayjobs.cluster.client import Cluster


def test_a_jobs_status_gives_the_rate_and_remaining_time_from_its_status_record(tmp_path):
    folder = RunFolder(tmp_path / "run")
    folder.manifest["stages"]["index"] = {"finished": True, "seconds": 1.0, "counts": {"passages": 9}}
    folder.save()
    status_file = tmp_path / "job.status.json"
    with record_run(folder, ["index", "attribute", "train"], Location.of(status_file)) as recorder:
        on_update = partial(recorder.record_progress, "attribute")
        with progress("attribute tiny", 40, "questions", on_update=on_update) as advance:
            advance(4)
    cluster = Cluster.__new__(Cluster)
    cluster._fetch_from_head = lambda _, name: [(tmp_path / name).read_bytes()]
    cluster._info = lambda _: SimpleNamespace(
        status=SimpleNamespace(value="RUNNING"), metadata={"run": "/runs/a"}, submission_id="job", driver_node_id="a"
    )
    *lines, progress_line, last_line = cluster.status("job")
    assert lines == ["job: running", "run: /runs/a", "index: finished in 1 s (passages: 9)"]
    assert re.fullmatch(r"attribute tiny: 4 of 40 questions, [\d,.]+ a minute, \d+ s left", progress_line)
    assert last_line == "not finished: train"
