"""How a worker tells the driver how far it is with one shard."""

import json
from contextlib import suppress

from attrirank.storage.location import Location

_FILE = "progress.json"


def write_progress(folder: Location, share: float, **figures: float) -> None:
    """`share` of the work is done."""
    (folder / _FILE).write_text(json.dumps({"share": share, **figures}))


def read_progress(folder: Location) -> dict[str, float]:
    """What was last written, or a share of 0."""
    with suppress(OSError):
        return dict(json.loads((folder / _FILE).read_bytes()))
    return {"share": 0}
