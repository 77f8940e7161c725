"""Keeps the saved re-ranker from being worse than the one that it started from."""

import json
from pathlib import Path

from attrirank.config.run_layout import RECORD
from attrirank.models.hub import Model
from attrirank.storage.shards import Output, Shard
from attrirank.storage.superseded import Superseded
from attrirank.training.copying import copy_fit


def withdraw(final: Shard, start: Model, superseded: Superseded) -> None:
    """Put the weights of `start` in the place of a fit, which is kept among the superseded work."""
    record = _record(final)
    if record.get("withdrawn"):
        return

    def save(folder: Path) -> None:
        from attrirank.training.trainable_backend import TrainableBackend

        # The folds' partial weights need the same modules as the fit had, including an appended head.
        TrainableBackend(start.folder(), "float32").save(folder)
        (folder / RECORD).write_text(json.dumps(record | {"withdrawn": True}))

    final.write(Output(save, final.receipt.counts), superseded.put_away)


def reinstate(final: Shard, superseded: Superseded) -> None:
    """Bring a fit back, if it was withdrawn and is still kept."""
    if _record(final).get("withdrawn") and (kept := superseded.copy_of(final)).is_finished:
        final.write(Output(copy_fit(None, kept).content, kept.receipt.counts), superseded.put_away)


def _record(fit: Shard) -> dict[str, object]:
    return dict(json.loads((fit.path / RECORD).read_bytes()))
