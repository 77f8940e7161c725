"""A file of finished results, by key, that outlasts a killed process."""

import sqlite3
from pathlib import Path
from typing import Self


class Journal:
    """It stays on the disk until it is removed."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it holds the results of an output file that may be private
        self._path, self._database = path, sqlite3.connect(path, isolation_level=None)
        self._database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def __contains__(self, key: str) -> bool:
        return self._database.execute("SELECT 1 FROM results WHERE key = ?", [key]).fetchone() is not None

    def __getitem__(self, key: str) -> str:
        return str(self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()[0])

    def add(self, key: str, value: str) -> None:
        """Keep a result at once."""
        self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", [key, value])

    def remove(self) -> None:
        """Delete the file."""
        self._database.close()
        self._path.unlink()
