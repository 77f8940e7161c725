"""Keeps what frozen layers have computed in a temporary file. Reading it back is far quicker than computing it."""

import os
import shutil
import tempfile
import weakref

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from attrirank.hashing import fingerprint

MOST_BYTES = 8 * 10**9


class KeptStates:
    """The frozen layers' output for each window. Once full it takes no more, since every pass wants all again.

    The file has no name, so it goes when the process ends, however that ends.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, tuple[int, int]] = {}
        self._left_free = _free_bytes() // 2  # other workers may fill the same disk, and the run needs it too
        self.size, self.room = 0, min(MOST_BYTES, self._left_free)
        """The bytes that it holds, and the most that it may."""

    def get(self, window: Encoding) -> NDArray[np.float32] | None:
        """A row a token, if the window is kept."""
        if not (place := self._places.get(fingerprint(window.ids, window.type_ids))):
            return None
        start, size = place
        return np.frombuffer(bytearray(os.pread(self._file.fileno(), size, start)), np.float32).reshape(len(window), -1)

    def add(self, window: Encoding, states: NDArray[np.float32]) -> None:
        """Keep them, if there is room."""
        if self.size + states.nbytes <= self.room and _free_bytes() - states.nbytes >= self._left_free:
            self._file.write(states.tobytes())
            self._file.flush()
            self._places[fingerprint(window.ids, window.type_ids)] = self.size, states.nbytes
            self.size += states.nbytes


def _free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free
