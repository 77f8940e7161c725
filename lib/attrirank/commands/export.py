"""Writes the labels that a run's re-rankers learn from as training data."""

from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from attrirank.config.run_layout import check_outside_runs
from attrirank.errors import InputError
from attrirank.ingest.output_formats import EXPORT_SCHEMA
from attrirank.labeling import get_label_source
from attrirank.runs.directory import RunFolder
from attrirank.storage.atomic import replacing


def export_labels(folder: str | Path, out: Path, model: str | None = None) -> int:
    """Write one model's labels to `out/train.parquet`, and return their number.

    sentence-transformers takes `score` as the label and every other column as an input, so there are no ids.
    """
    check_outside_runs(out)
    run = RunFolder(folder)
    config = run.config()
    shards, name = run.whole_shards(get_label_source(config).table), config.pick_model(model)
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new or an empty folder.")
    pairs, wanted = 0, pc.field("model") == name
    if not get_label_source(config).needs_answers(run.references):
        wanted &= pc.field("target") != "own"  # format 3 also stored labels that no fit learnt from
    with replacing(out / "train.parquet") as hidden, pq.ParquetWriter(hidden, EXPORT_SCHEMA) as writer:
        for shard in shards:
            rows = shard.read().filter(wanted).select(["question", "text", "score"])
            if len(rows):
                writer.write_table(rows.rename_columns(EXPORT_SCHEMA.names).cast(EXPORT_SCHEMA))
            pairs += len(rows)
    return pairs
