"""The interface of a re-ranker's backends."""

from collections.abc import Sequence, Sized
from typing import Protocol

from attrirank.models.cross_encoder.windows import Pair


class Backend[Window: Sized](Protocol):
    """A loaded cross-encoder. A `Window` is one model input, whose `len` is its token count."""

    def split_windows(self, pairs: Sequence[Pair]) -> list[list[Window]]:
        """Return the windows of each pair. A pair that fits the model's sequence length has one."""

    def score(self, windows: Sequence[Window]) -> list[float]:
        """Return the raw output for each window, as `CrossEncoder.predict` does with an identity activation."""
