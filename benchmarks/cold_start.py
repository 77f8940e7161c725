"""Times `rerank` and `search` of one question, each in a new process, against `rerank` in an earlier checkout.

The pool is the first ten passages of the bundled example. Both checkouts must be able to open the run.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, machine, parser, print_table

QUESTION = "When does a claim for pollution lapse?"
REPEATS = 5


def cpu_seconds(checkout, arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout / "lib"), str(checkout)])}
    command = [sys.executable, checkout / "cli.py", *arguments, "--order=reranked"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    arguments = parser(__doc__)
    arguments.add_argument("run", help="a run that has finished the stage train")
    arguments.add_argument("before", type=Path, help="the earlier checkout")
    options = arguments.parse_args()
    lines = (ROOT / "lib/attrirank/example/corpus.jsonl").read_text().splitlines()[:10]
    passages = [{"id": str(number), "text": json.loads(line)["text"]} for number, line in enumerate(lines)]
    with tempfile.TemporaryDirectory() as scratch:
        pool = Path(scratch, "pool.jsonl")
        pool.write_text(json.dumps({"id": "q", "question": QUESTION, "passages": passages}))
        rerank = ["rerank", options.run, pool, "--out", Path(scratch, "ranked.jsonl")]
        commands = {
            "Earlier `rerank`": (options.before.resolve(), rerank),
            "`rerank`": (ROOT, rerank),
            "`search`": (ROOT, ["search", options.run, QUESTION]),
        }
        rounds = [[cpu_seconds(*command) for command in commands.values()] for _ in range(REPEATS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    rows = [[name, f"{own:.1f}", f"{medians[0] / own:.1f}×"] for name, own in zip(commands, medians, strict=True)]
    print(machine())
    print_table(["Command", "Seconds of CPU", "Speed-up"], rows)


if __name__ == "__main__":
    main()
