"""A folder of shards, whose receipts can all be had with one listing and one read."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from pyarrow.fs import FileInfo

from attrirank.storage.atomic import PARTIAL
from attrirank.storage.location import Location, concurrently
from attrirank.storage.shards import RECEIPT_FILE, Receipt, Shard, receipt_at


@dataclass(frozen=True)
class Table:
    """`index` is a file that remembers receipts. A shard whose size or time has changed is asked for its own."""

    path: Location
    index: Location

    def shards(self, prefix: str = "") -> list[Shard]:
        """The whole shards whose names begin so, in order."""
        remembered = self._remembered()

        def receipt_of(name: str) -> Receipt | None:
            entry = remembered.get(name)
            if entry and entry["stamp"] == _stamp(files[name]):
                return Receipt(**entry["receipt"])
            return receipt_at(self.path / name)

        files = self._outputs()
        names = [name for name in files if name.startswith(prefix)]
        receipts = zip(names, concurrently(receipt_of, names), strict=True)
        return [Shard(self.path / name, receipt.fingerprint, known=receipt) for name, receipt in receipts if receipt]

    def remember(self, shards: list[Shard]) -> None:
        """Bring the index up to date with these finished shards."""
        files = self._outputs()
        entries = {
            shard.path.name: {"stamp": _stamp(files[shard.path.name]), "receipt": asdict(shard.receipt)}
            for shard in shards
            if shard.path.name.endswith(".parquet")
        }
        if entries != self._remembered():
            self.index.write_text(json.dumps(entries))

    def remove_unfinished(self) -> None:
        """Delete what a process that died was writing."""
        for name in self.path.entries() if self.path.disk else ():
            if name.rpartition("/")[2].startswith(PARTIAL):
                (self.path / name).remove()

    def _outputs(self) -> dict[str, FileInfo]:
        """Each Parquet file, and each folder that has a receipt."""
        return {
            name.removesuffix("/" + RECEIPT_FILE): info
            for name, info in self.path.files().items()
            if name.endswith((".parquet", "/" + RECEIPT_FILE)) and PARTIAL not in name
        }

    def _remembered(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.index.read_bytes()))
        except FileNotFoundError, ValueError:
            return {}


def _stamp(file: FileInfo) -> list[int]:
    return [file.size, file.mtime_ns]
