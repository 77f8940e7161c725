"""Makes run folders, and reads them as a user's program would."""

import json

import pyarrow.parquet as pq
import pytest

from attrirank.config.stages import STAGE_OF
from attrirank.pipeline.executor import Executor
from attrirank.pipeline.request import Request
from attrirank.pipeline.runner import run_pipeline
from attrirank.runs.directory import RunFolder


def resume(folder, goal="study", until=None, only=None, executor=None, **settings):
    """Run the pipeline in this process, which starts no Ray."""
    request = Request.of(str(folder), None, None, settings, goal, until, only)
    return run_pipeline(request, executor=executor or Executor())


def rows(folder, table, **where):
    found = [row for file in sorted((folder / table).glob("*.parquet")) for row in pq.read_table(file).to_pylist()]
    return [row for row in found if all(row[key] == value for key, value in where.items())]


def column(found, name):
    return [row[name] for row in found]


def written(folder):
    """When each shard was written."""
    files = [*folder.glob("*/*.parquet"), *folder.glob("rerankers/*/*/*.safetensors")]
    return {file.relative_to(folder).as_posix(): file.stat().st_mtime_ns for file in files}


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def assert_same_rows(folder, clean):
    """Equal, but for the last digits that another number of threads can change."""
    for table in STAGE_OF.keys() - {"summary"}:
        assert _leaves(rows(folder, table)) == pytest.approx(_leaves(rows(clean, table)), abs=1e-4), table


def torch_attributions(folder):
    """The scores that the torch engine gives the run's stored answers, in the order of its attributions."""
    from attrirank import LanguageModel
    from attrirank.pipeline.stages.attribute import attribute

    run, scores, loaded = RunFolder(folder), [], {}
    for answers in run.shards("generations"):
        name = answers.read("model")[0][0].as_py()
        if name not in loaded:
            loaded = {name: LanguageModel(name, **run.config().model_settings() | {"engine": "torch"})}
        scores += attribute(loaded[name], answers, name).content["score"].to_pylist()
    return scores


def _leaves(value):
    if isinstance(value, dict | list | tuple):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(part)]
    return [value]
