"""What every page's explorer shares: choosing the questions that fit, and packing them for its script."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from attrirank.types import Passage

BYTES = 30_000_000
"""About how much of a page its questions' answers and passages may take."""


@dataclass(frozen=True)
class Entry:
    """One question of an explorer."""

    id: str
    details: dict[str, Any]
    """What the script shows. It names a passage by its place in `passages`."""
    passages: Sequence[Passage]
    priority: float
    """If not all entries fit, the lowest go first."""


def fitting(entries: Iterable[Entry]) -> list[Entry]:
    """Those that fit a page, in their order. A passage that several share counts once. No more are held in memory."""
    kept: list[tuple[float, int, int, Entry]] = []
    users, size = Counter[Passage](), 0
    for place, entry in enumerate(entries):
        own = len(as_json(entry.details).encode())
        size += own + sum(_size(passage) for passage in set(entry.passages) if passage not in users)
        users.update(set(entry.passages))
        heapq.heappush(kept, (entry.priority, -place, own, entry))
        while size > BYTES and len(kept) > 1:
            *_, own, dropped = heapq.heappop(kept)
            size -= own
            for passage in set(dropped.passages):
                users[passage] -= 1
                if not users[passage]:
                    size -= _size(passage)
                    del users[passage]
    return [entry for *_, entry in sorted(kept, key=lambda item: -item[1])]


def packed(listed: Iterable[dict[str, Any]], entries: Iterable[Entry], **facts: Any) -> str:
    """The script's data. Each `listed` question has an id and a text, and gains the details of its entry, if any."""
    numbers: dict[Passage, int] = {}
    details = {
        entry.id: entry.details | {"passages": [numbers.setdefault(p, len(numbers)) for p in entry.passages]}
        for entry in entries
    }
    questions = [question | details.get(question["id"], {}) for question in listed]
    passages = [{"id": passage.id, "source": passage.source, "text": passage.text} for passage in numbers]
    return as_json(facts | {"questions": questions, "passages": passages})


def as_json(value: object) -> str:
    """JSON that is safe inside a script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _size(passage: Passage) -> int:
    return len((passage.id + passage.source + passage.text).encode())
