"""The estimate for one piece of a run's work."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """The tokens that a model must encode for some work, and the seconds that this machine takes."""

    stage: str
    model: str
    tokens: float
    seconds: float
    for_first_model: bool = False
    """The first re-ranker waits for it."""
    method: str | None = None
    part: str = ""

    @property
    def name(self) -> str:
        """The stage, and which part of it this is."""
        return f"{self.stage} ({self.method or self.part})" if self.method or self.part else self.stage


def timed[T](action: Callable[[], T]) -> tuple[float, T]:
    """Seconds, and the result."""
    started, result = time.perf_counter(), action()
    return time.perf_counter() - started, result
