"""A mapping from texts to numbers that takes 16 bytes an entry, where a dict would take ten times that."""

from collections.abc import Iterable

import numpy as np

_RECENT = 2**16


class HashIndex:
    """Keys are known by their 64-bit hashes. New entries gather in a dict, and then join two sorted arrays."""

    def __init__(self) -> None:
        self._recent: dict[int, int] = {}
        self._keys = self._values = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._recent) + len(self._keys)

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None

    def get(self, key: object) -> int | None:
        """The key's number, if it has one."""
        hashed = hash(key)
        if (value := self._recent.get(hashed)) is not None or not len(self._keys):
            return value
        place = self._keys.searchsorted(hashed)
        return int(self._values[place]) if place < len(self._keys) and self._keys[place] == hashed else None

    def add(self, key: object, value: int) -> None:
        """Give a number to a key that has none."""
        self._recent[hash(key)] = value
        self._settle()

    def add_if_new(self, keys: Iterable[object], values: Iterable[int]) -> bool:
        """Give each key its number, unless any has one or comes twice. Then nothing changes."""
        hashed = list(map(hash, keys))
        added = dict(zip(hashed, values, strict=True))
        if len(added) < len(hashed) or not self._recent.keys().isdisjoint(added):
            return False
        if len(self._keys):
            wanted = np.sort(np.array(hashed, np.int64))
            if (self._keys.take(self._keys.searchsorted(wanted), mode="clip") == wanted).any():
                return False
        self._recent |= added
        self._settle()
        return True

    def _settle(self) -> None:
        """The arrays are copied each time, so the larger they are, the longer the dict waits."""
        if len(self._recent) >= max(_RECENT, len(self._keys) // 32):
            keys, values = (np.fromiter(part, np.int64) for part in (self._recent, self._recent.values()))
            order = keys.argsort()
            places = self._keys.searchsorted(keys[order])
            self._keys = np.insert(self._keys, places, keys[order])
            self._values = np.insert(self._values, places, values[order])
            self._recent.clear()
