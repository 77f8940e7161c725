"""Copies a fine-tuned re-ranker from one shard to another."""

from pathlib import Path

from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard


def copy_fit(_: None, fit: Shard) -> Output:
    """Another language model's re-ranker, where both learn from the same labels."""

    def save(folder: Path) -> None:
        for name in fit.receipt.digests:
            (fit.path / name).copy(Location(str(folder / name)))

    return Output(save, {"fits_shared": 1})
