"""What a job runs on the cluster's head."""

import json
import os
from contextlib import suppress
from pathlib import Path

from attrirank.commands.exits import command
from attrirank.commands.outcome import show_outcome
from attrirank.errors import InputError, RunError
from attrirank.logs import set_log_level
from attrirank.pipeline.request import Request
from attrirank.pipeline.runner import run_pipeline
from attrirank.storage.atomic import write_text
from attrirank.storage.location import Location
from rayjobs.cluster import ray_private
from rayjobs.cluster.bundle import ERROR_SUFFIX, JOB_FILE, LINKS, STATUS_SUFFIX, staging_folder
from rayjobs.cluster.session import Session
from rayjobs.execution.executor import RayExecutor


def main() -> None:
    """Do the request that came in the bundle."""
    given = json.loads(Path(JOB_FILE).read_bytes())
    copies = {setting: str(Location.of(copy)) for setting, copy in given["request"]["copies"].items()}
    job, request = given["job"], Request(**given["request"] | {"copies": copies})
    os.chdir("/")  # nodes on one machine unpack the bundle again, over this folder
    os.environ.setdefault("RAY_ADDRESS", "auto")
    set_log_level(given["log_level"])
    with Session() as session:
        session.connect()
        # The Jobs API has no download, but it serves, to holders of the token, what is among the head's logs.
        served_directory = ray_private.logs_folder() / LINKS
        served_directory.mkdir(exist_ok=True)
        if disk := Location.of(request.out).disk:
            (served_directory / job).symlink_to(disk)
        try:
            run = run_pipeline(
                request, RayExecutor(), job, status_copy=Location.of(served_directory / (job + STATUS_SUFFIX))
            )
            show_outcome(run, request)
        except (InputError, RunError, OSError) as error:
            write_text(served_directory / (job + ERROR_SUFFIX), json.dumps({"message": str(error)}))
            raise
        finally:
            with suppress(OSError):
                staging_folder(request, job).remove()


if __name__ == "__main__":
    with command():
        main()
