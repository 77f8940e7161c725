"""Validates and writes the commands' output paths, so that no output replaces a user's data."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from attrirank.config.run_layout import check_outside_runs
from attrirank.errors import InputError
from attrirank.ingest.output_formats import OutputFormat, holds_only
from attrirank.ingest.output_formats import json_line as json_line
from attrirank.ingest.sources import Source
from attrirank.storage.atomic import replacing


class OutputFile:
    """The file that `--out`, `--html` or `--trace` names. A symlink stands for its target.

    Args:
        path: The path as the user gave it.
        formats: What the command writes there. An existing file must be empty, or wholly in one of them.
        other_paths: The command's inputs and other outputs.

    Raises:
        InputError: If `path` is one of `other_paths`, is a part of a run, or holds anything else.
    """

    def __init__(self, path: Path, formats: Sequence[OutputFormat], other_paths: Sequence[Path]) -> None:
        self.path = path
        self._target = path.resolve()
        self._formats = formats
        self._other_paths = {other.resolve() for other in other_paths}
        self._check_replaceable()

    @contextmanager
    def atomic_write(self) -> Iterator[Path]:
        """Yield a temporary path, which replaces the file and takes its permissions if the block succeeds."""
        with replacing(self._target) as temporary_path:
            if self._target.exists():
                temporary_path.touch(0o600)  # the existing file may be private, and its mode is applied only at the end
            yield temporary_path
            self._check_replaceable()  # the file may have changed while the command ran

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Yield a text stream whose content is published as by `atomic_write`."""
        with self.atomic_write() as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
            yield file

    def _check_replaceable(self) -> None:
        check_outside_runs(self.path)
        target = self._target
        if os.path.lexists(target) and not target.is_file():
            raise InputError(f"{self.path} is not a regular file, so the output cannot go there")
        has_other_data = target.exists() and target.stat().st_size and not holds_only(Source(target), *self._formats)
        if target in self._other_paths or (has_other_data and not self._other_paths.isdisjoint(target.parents)):
            raise InputError(
                f"{self.path} is also an input or another output, and writing to it would lose what it holds"
            )
        if has_other_data:
            raise InputError(
                f"{self.path} exists, and this command did not write it, or it has been edited. "
                "Name another file, or delete that one."
            )
