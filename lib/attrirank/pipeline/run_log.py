"""The log files of one attempt at a run: the driver's, and one for each worker that has something to report."""

import logging
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from attrirank.config.run_layout import LOGS
from attrirank.logs import logger
from attrirank.redaction import redact_messages, redact_secrets
from attrirank.runs.status import find_last_attempt, get_log_file_name
from attrirank.storage.location import Location
from attrirank.terminal.text import printable


class _RedactingFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        return printable(redact_secrets(line) if getattr(record, "is_redacted", False) else redact_messages([line])[0])


class _DriverLogHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the work that it stops."""


class RunLog(ExitStack):
    """Until it is closed, the messages of attrirank and the warnings of Ray go to the driver's log.

    Create it while holding the run's lock. An object store cannot append, so there `upload` replaces the file.
    """

    def __init__(self, run: Location) -> None:
        super().__init__()
        self.attempt = find_last_attempt(run) + 1
        self.directory = run / LOGS
        self.driver_log = self.directory / get_log_file_name(self.attempt, "driver.log")
        self._worker_logs: dict[str, str] = defaultdict(str)
        self._uploaded_size = 0
        self._local_file = self.driver_log.disk or Path(self.enter_context(tempfile.TemporaryDirectory()), "log")
        self._local_file.parent.mkdir(exist_ok=True)
        self._handler = _DriverLogHandler(self._local_file, encoding="utf-8", errors="backslashreplace")
        self._handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
        self.callback(self._close_file)
        for source in (logger, logging.getLogger("ray")):
            source.addHandler(self._handler)
            self.callback(source.removeHandler, self._handler)

    @property
    def file_names(self) -> list[str]:
        """The names of this attempt's logs."""
        return [self.driver_log.name, *self._worker_logs]

    def write(self, level: int, redacted_message: str) -> None:
        """Add a message that holds no user text to the driver's log, without printing it."""
        fields = {"msg": redacted_message, "levelname": logging.getLevelName(level), "is_redacted": True}
        self._handler.handle(logging.makeLogRecord(fields))

    def append_worker_log(self, worker_id: str, redacted_text: str) -> Location:
        """Add text that holds no user text to a worker's log, and return that file."""
        name = get_log_file_name(self.attempt, f"worker-{worker_id[:8]}.log")
        self._worker_logs[name] += printable(redact_secrets(redacted_text)).strip() + "\n\n"
        with suppress(OSError):
            (self.directory / name).write_text(self._worker_logs[name])
        return self.directory / name

    def upload(self) -> None:
        """Bring the driver's log in an object store up to date."""
        if not self.driver_log.disk and len(content := self._local_file.read_bytes()) > self._uploaded_size:
            self.driver_log.write_text(content.decode(errors="replace"))
            self._uploaded_size = len(content)

    def _close_file(self) -> None:
        with suppress(OSError):
            self._handler.close()
            self.upload()
