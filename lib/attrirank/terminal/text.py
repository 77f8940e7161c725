"""Text for a terminal: notes and figures, on standard error."""

import re
import sys
from collections.abc import Iterator, Mapping

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_SHARES = {"cache_hit_rate": ("cached_tokens", "tokens"), "index_recall": ("exact_hits_found", "exact_hits")}


def printable(text: str) -> str:
    """`text` without the control characters by which a corpus could command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def typed_lines(prompt: str) -> Iterator[str]:
    """The lines of standard input that are not empty, prompted for if a person is typing them."""
    while True:
        if sys.stdin.isatty():
            console.print(f"\n{prompt}", end="")
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def shares(counts: Mapping[str, int]) -> dict[str, float]:
    """The ratios that these counts give."""
    return {name: counts.get(part, 0) / counts[whole] for name, (part, whole) in _SHARES.items() if counts.get(whole)}


def in_words(counts: Mapping[str, int]) -> str:
    """Counts for a reader, less those that are 0, and their `shares`."""
    figures = {name: f"{count:,}" for name, count in counts.items() if count}
    figures |= {name: f"{share:.1%}" for name, share in shares(counts).items()}
    return ", ".join(f"{name.replace('_', ' ')}: {figure}" for name, figure in figures.items())


def duration(seconds: float) -> str:
    """A time for a reader."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
