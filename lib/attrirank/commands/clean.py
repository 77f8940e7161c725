"""Frees the space of superseded work and of the folds' re-rankers. It deletes nothing that a user has written."""

import json
import re
from dataclasses import dataclass, field

from attrirank.config.stages import STAGES
from attrirank.errors import InputError
from attrirank.hashing import checksum
from attrirank.reporting.cards import CARD, is_our_card
from attrirank.runs.active import fingerprints_in_use
from attrirank.runs.directory import RunFolder
from attrirank.storage.atomic import PARTIAL
from attrirank.storage.location import Location, concurrently
from attrirank.storage.shards import RECEIPT_FILE
from attrirank.storage.superseded import IN_PROGRESS

_OURS = re.compile(rf"[0-9a-f]{{24}}(-[0-9a-f]{{8}})?|damaged-[0-9a-f]{{8}}|{re.escape(PARTIAL)}\w+")


@dataclass
class Cleaning:
    """What `clean_run` did."""

    freed: int = 0
    """Bytes."""
    kept: list[str] = field(default_factory=list)
    """The files that a user added or changed."""
    outdated: list[str] = field(default_factory=list)
    """The stages whose tables were made from earlier inputs or settings."""


def clean_run(path: str) -> Cleaning:
    """What is in use stays, so the run still searches."""
    folder, cleaning = RunFolder(path), Cleaning()
    if not folder.exists:
        raise InputError(f"{folder.path} is not a run")
    with folder.writing():
        in_use, superseded = fingerprints_in_use(folder), folder.superseded.path
        outputs = [superseded / name for name in superseded.children() - in_use if _OURS.fullmatch(name)]
        outputs += [fit.path for fit in folder.shards("rerankers") if fit.path.name.startswith("fold-")]
        for freed, kept in concurrently(_remove, outputs):
            cleaning.freed += freed
            cleaning.kept += kept
        cleaning.freed += sum(file.size for file in (superseded / IN_PROGRESS).files().values())
        (superseded / IN_PROGRESS).remove()
        if not superseded.files():
            superseded.remove()
        folder.forget_checksums()
    stages = folder.manifest["stages"]
    cleaning.outdated = [name for name in STAGES.names if name in stages and not folder.is_finished(name)]
    return cleaning


def _remove(output: Location) -> tuple[int, list[str]]:
    """The bytes that were freed, and the files that are not as attrirank wrote them."""
    if output.is_file():
        size = output.size()
        output.remove()
        return size, []
    files = output.files()
    written = json.loads((output / RECEIPT_FILE).read_bytes())["digests"] if RECEIPT_FILE in files else {}

    def is_ours(name: str) -> bool:
        if name == RECEIPT_FILE or output.name.startswith(PARTIAL):
            return True
        if name == CARD:
            return is_our_card((output / name).read_bytes())
        return name in written and checksum((output / name).open()) == written[name]

    ours = list(filter(is_ours, files))
    kept = [str(output / name) for name in files if name not in ours]
    for path in [output / name for name in ours] if kept else [output]:
        path.remove()
    return sum(files[name].size for name in ours), kept
