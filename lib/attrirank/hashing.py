"""Short, stable names for values and files."""

import hashlib
import json
from typing import IO


def fingerprint(*values: object) -> str:
    """The same 24 hex digits for equal JSON values, in any process and on any machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def checksum(file: IO[bytes]) -> str:
    """The SHA-256 of an open file, which is then closed."""
    digest = hashlib.sha256()
    with file:
        while block := file.read(2**23):
            digest.update(block)
    return digest.hexdigest()
