"""Keeps the state of a fit as it goes, so that one that is killed goes on from there."""

import time
from typing import Any

import torch

from attrirank.storage.location import Location
from attrirank.storage.progress import write_progress

REPORT_SECONDS, SAVE_SECONDS = 15, 120


class Checkpoints:
    """`folder` belongs to one fit. Each of the `workers` that share it keeps its own part of the optimiser's state."""

    def __init__(self, folder: Location, rank: int = 0, workers: int = 1) -> None:
        self._folder, self._rank = folder, rank
        self._file = folder / f"worker-{rank}-of-{workers}.pt"
        self._reported = self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """The last state that was saved. Only tensors and plain values are read from it."""
        if not self._file.exists():
            return None
        with self._file.fetched() as path:
            return dict(torch.load(path, map_location="cpu", weights_only=True))

    def is_due(self) -> bool:
        """Whether it is time to save."""
        return time.monotonic() - self._saved >= SAVE_SECONDS

    def save(self, state: dict[str, Any]) -> None:
        """Replace the last state."""
        with self._file.replacing() as hidden, hidden.open("wb") as file:
            torch.save(state, file)
        self._saved = time.monotonic()

    def report(self, share: float, loss: float) -> None:
        """Now and then, tell the driver how far the fit is."""
        if not self._rank and time.monotonic() - self._reported >= REPORT_SECONDS:
            write_progress(self._folder, share, loss=loss)
            self._reported = time.monotonic()
