"""Progress: a bar on a terminal, and a line now and then in a log. Neither stands still for long."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from attrirank.logs import console_handler, get_seconds_since_output, logger
from attrirank.terminal.text import console, duration

LOG_SECONDS, TICK_SECONDS, SILENCE_SECONDS = 10, 15, 30

Underway = Callable[[], tuple[float, str]]
"""How much more is done in the work that has not yet finished, and a remark on it."""


@dataclass(frozen=True)
class ProgressState:
    """`done` of `total` items of the kind `unit` were finished after `seconds`."""

    label: str
    done: float
    total: int
    unit: str
    seconds: float
    remark: str = ""

    def describe(self) -> str:
        """One line, with the rate and the remaining time once they are known."""
        parts = [f"{self.label}: {int(self.done):,} of {self.total:,} {self.unit}"]
        if self.done:
            remaining = (self.total - self.done) * self.seconds / self.done
            parts.append(f"{60 * self.done / self.seconds:,.1f} a minute, {duration(remaining)} left")
        elif self.seconds > LOG_SECONDS:
            parts.append(f"after {duration(self.seconds)}")
        return ", ".join([*parts, self.remark] if self.remark else parts)


@contextmanager
def progress(
    label: str,
    total: int,
    unit: str,
    underway: Underway = lambda: (0, ""),
    on_update: Callable[[ProgressState], None] = lambda _: None,
) -> Iterator[Callable[[int], None]]:
    """Yield the function that counts finished work. `on_update` is called with each new state."""
    name, remark = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[remark]}"))
    columns = (
        name,
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(unit),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        remark,
    )
    has_bar = console.is_terminal and console_handler.level <= logging.INFO
    started = last_logged = time.monotonic()
    finished = 0
    shown = 0.0
    with Progress(
        *columns, console=console, disable=not has_bar, refresh_per_second=2, speed_estimate_period=3600
    ) as bars:
        bar = bars.add_task(label, total=total, remark="")

        def show(done: float, remark: str, *, is_milestone: bool) -> None:
            nonlocal shown, last_logged
            shown = min(total, max(shown, done))
            bars.update(bar, completed=shown, remark=remark)
            state = ProgressState(label, shown, total, unit, time.monotonic() - started, remark)
            on_update(state)
            if is_milestone or time.monotonic() - last_logged > LOG_SECONDS:
                last_logged = time.monotonic()
                logger.info(state.describe(), extra={"is_printed": not has_bar})

        def advance(steps: int) -> None:
            nonlocal finished
            is_milestone = bool(steps) and (not finished or finished + steps == total)
            finished += steps
            show(finished, "", is_milestone=is_milestone)

        def tick() -> None:
            before, (more, remark) = finished, underway()
            show(before + more, remark, is_milestone=False)

        show(0, "", is_milestone=True)
        with _ticking(tick):
            yield advance


@contextmanager
def activity(label: str) -> Iterator[None]:
    """For work that cannot be counted: say that it goes on, if nothing else is said or shown."""
    started = time.monotonic()

    def tick() -> None:
        if get_seconds_since_output() > SILENCE_SECONDS and not _tickers[1:]:
            logger.info("%s: still working, after %s", label, duration(time.monotonic() - started))

    with _ticking(tick):
        yield


_tickers: list[threading.Thread] = []


@contextmanager
def _ticking(tick: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(TICK_SECONDS):
            tick()

    _tickers.append(threading.Thread(target=repeat, daemon=True))
    _tickers[-1].start()
    try:
        yield
    finally:
        ended.set()
        _tickers.pop().join(TICK_SECONDS)
