"""Keeps the work that other settings made, so that nothing finished is deleted, and brings it back if wanted."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from attrirank.storage.location import Location, concurrently
from attrirank.storage.shards import Shard, receipt_at
from attrirank.storage.tables import Table

IN_PROGRESS = "in-progress"


@dataclass(frozen=True)
class Superseded:
    """A folder of outputs that are named by their fingerprints."""

    path: Location

    def copy_of(self, shard: Shard) -> Shard:
        """Where a shard lies while it is here."""
        return Shard(self.path / shard.fingerprint, shard.fingerprint)

    def progress_of(self, shard: Shard) -> Location:
        """The folder for what is done so far of an unfinished shard."""
        return self.path / IN_PROGRESS / shard.fingerprint

    def put_away(self, path: Location) -> None:
        """Move here what is at `path`, if anything. A folder may hold a user's files, so none replaces another."""
        if not path.exists():
            return
        receipt = receipt_at(path)
        target = self.path / (receipt.fingerprint if receipt else f"damaged-{uuid.uuid4().hex[:8]}")
        if not path.is_file() and target.exists():
            target.move(self.path / f"{target.name}-{uuid.uuid4().hex[:8]}")
        path.move(target)

    def arrange(
        self, table: Table, wanted: Sequence[Shard], *, alone: bool, before_moving: Callable[[], None] = lambda: None
    ) -> None:
        """Give the finished ones of `wanted` their receipts and their places.

        With `alone`, every other output leaves the table. Otherwise, only the files that would be overwritten do.
        """
        present = {shard: shard.known for shard in table.shards()}
        for shard in wanted:
            shard.known = present.pop(shard, None)
        missing = [shard for shard in wanted if not shard.known]
        in_the_way = {shard.path for shard in missing if shard.path.name.endswith(".parquet")}
        leaving = [shard.path for shard in present if alone or shard.path in in_the_way]
        kept = self.path.children() if missing else set()
        returning = [shard for shard in missing if shard.fingerprint in kept]
        if leaving or returning:
            before_moving()
        concurrently(self.put_away, leaving)
        concurrently(self._bring_back, returning)

    def _bring_back(self, shard: Shard) -> None:
        if (copy := self.copy_of(shard)).is_finished:
            self.put_away(shard.path)
            copy.path.move(shard.path)
            shard.known = copy.known
