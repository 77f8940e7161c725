"""Compares attribution through `attrirank run` with the bare engine, on the first model's answers of a run."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from common import attrirank, machine, parser, print_table, remembered, timed

from attrirank import LanguageModel
from attrirank.generation.answer import Answer
from attrirank.generation.prompt import Prompt
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import read_all


def through_run(run, method):
    """From the start of the first shard's work to the end of the last one's, which leaves start-up aside."""
    with tempfile.TemporaryDirectory() as scratch:
        left_out = shutil.ignore_patterns("attributions", "rerankers", "superseded")
        copy = shutil.copytree(run.path.disk, Path(scratch, "run"), ignore=left_out)
        attrirank(
            "run",
            "--out",
            copy,
            "--goal=attributions",
            "--only=attribute",
            "--model",
            run.config().models[0],
            f"--set=method={method}",
        )
        ends = {shard: shard.path.disk.stat().st_mtime for shard in RunFolder(copy).shards("attributions")}
        return max(ends.values()) - min(end - shard.receipt.seconds for shard, end in ends.items())


def bare(run, method, rows):
    model = LanguageModel(run.config().models[0], **run.config().model_settings() | {"method": method})
    answers = [Answer.of(model.prompts, Prompt.stored(row), row["tokens"]) for row in rows]
    model.engine.score([rows[0]["head"]], rows[0]["tail"])
    return timed(lambda: [a.scores for a in model.attribute_answers([a for a in answers if not a.is_empty])])[0]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("run", help="a run that has finished the stage generate")
    arguments.add_argument("--method", default="masked", help="the cheapest estimator shows most of the overhead")
    options = arguments.parse_args()
    run = RunFolder(options.run)
    rows = [row for row in read_all(run.shards("generations")).to_pylist() if row["model"] == run.config().models[0]]
    sides = {"bare": partial(bare, run, options.method, rows), "run": partial(through_run, run, options.method)}
    alone, piped = (remembered(options, [name, str(run.path), options.method], side) for name, side in sides.items())
    print(f"{machine()}, {run.config().dtype}, {options.method}")
    columns = ["Questions", "Bare engine, seconds", "Through run, seconds", "Throughput"]
    print_table(columns, [[len(rows), f"{alone:.1f}", f"{piped:.1f}", f"{alone / piped:.0%}"]])


if __name__ == "__main__":
    main()
