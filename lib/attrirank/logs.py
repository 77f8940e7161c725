"""The `attrirank` logger, which writes to standard error. A run adds a handler for its own log file."""

import logging
import time

from attrirank.terminal.text import console, printable


class ConsoleHandler(logging.Handler):
    """Prints each message as it is, above any progress bar, unless its `is_printed` extra is false."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.last_output_time = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if not getattr(record, "is_printed", True):
            return
        self.last_output_time = time.monotonic()
        console.print(printable(record.getMessage()), soft_wrap=True)


console_handler = ConsoleHandler()
logger = logging.getLogger("attrirank")
logger.addHandler(console_handler)
logger.setLevel(logging.INFO)
logger.propagate = False


def set_log_level(level: str | int) -> None:
    """Print messages of `level` and above. A run's log file gets at least those of level INFO."""
    console_handler.setLevel(level.upper() if isinstance(level, str) else level)
    logger.setLevel(min(logging.INFO, console_handler.level))


def get_seconds_since_output() -> float:
    """The time since the last message was printed."""
    return time.monotonic() - console_handler.last_output_time
