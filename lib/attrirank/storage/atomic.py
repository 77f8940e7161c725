"""Writes files and folders so that a reader sees all of one or none of it."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial-"
"""How the name of an unfinished file or folder begins."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to fill. If the block ends well, flush it to the disk and rename it to `path`.

    A file that replaces a file takes its permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(PARTIAL + uuid.uuid4().hex)
    try:
        yield hidden
        for file in filter(Path.is_file, [hidden, *hidden.rglob("*")]):
            with file.open("rb") as opened:
                os.fsync(opened.fileno())
        if hidden.is_file() and path.is_file():
            _copy_permissions(path, hidden)
        move(hidden, path)
    finally:
        remove(hidden)


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode, and the group and the owner as far as this process may assign them."""
    expected = source.stat()
    actual = target.stat()
    with suppress(PermissionError):
        if actual.st_gid != expected.st_gid:
            os.chown(target, -1, expected.st_gid)
        if actual.st_uid != expected.st_uid:
            os.chown(target, expected.st_uid, -1)
    if actual.st_mode != expected.st_mode:  # mounted object stores have one fixed mode, and may reject chmod
        target.chmod(stat.S_IMODE(expected.st_mode))


def write_text(path: Path, text: str) -> None:
    """Replace a text file in one step."""
    with replacing(path) as hidden:
        hidden.write_text(text, encoding="utf-8")


def move(source: Path, target: Path) -> None:
    """Rename a file over a file, or a folder over a folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        remove(target)
    source.replace(target)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
