"""How a command ends."""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from attrirank.errors import InputError, RunError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at Python's own 700, collecting takes a fifth of the time of importing torch


@contextmanager
def command() -> Iterator[None]:
    """Exit with 2 for bad input and 1 for failed work, with a message and no traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("TQDM_DISABLE", "1")  # such as "Loading weights". A download asks for its bar, and keeps it
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that a local Ray is stopped
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (InputError, RunError, OSError) as error:
        from attrirank.logs import logger

        logger.error(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
