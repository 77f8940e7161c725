"""Deals questions into folds, so that no fold is trained on a near copy of a question that it is tested on."""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import heapreplace
from math import ceil

from attrirank.errors import InputError

Repeats = list[int]  # the places of the questions that have one wording


@dataclass(frozen=True)
class Folds:
    """A group and a fold for each question, in the questions' order."""

    groups: list[int]
    folds: list[int]
    split_groups: list[int]
    """The sizes of the groups that did not fit one fold."""


def assign_folds(questions: Sequence[str], gold: Sequence[Sequence[str]], folds: int, seed: int) -> Folds:
    """Even folds, in which repeated questions and those linked by gold passages stay together.

    A linked group that is larger than a fold is split; repeats never are. With fewer distinct questions than `folds`,
    each gets a fold of its own.
    """
    check_dealable(questions)
    wordings: dict[str, Repeats] = defaultdict(list)
    for place, question in enumerate(questions):
        wordings[_wording(question)].append(place)
    folds = min(folds, len(wordings))
    groups = _linked(list(wordings.values()), gold)
    for capacity in range(ceil(len(questions) / folds), 0, -1):  # lowered only if a fold would stay empty
        parts = [_split(group, capacity) for group in groups]
        if sum(map(len, parts)) >= folds:
            break
    pieces = [piece for group in parts for piece in group]
    random.Random(seed).shuffle(pieces)
    result = Folds([0] * len(questions), [0] * len(questions), [sum(map(len, part)) for part in parts if len(part) > 1])
    sizes = [(0, fold) for fold in range(folds)]
    for number, piece in enumerate(sorted(pieces, key=len, reverse=True)):
        size, fold = sizes[0]
        heapreplace(sizes, (size + len(piece), fold))
        for place in piece:
            result.groups[place], result.folds[place] = number, fold
    return result


def check_dealable(questions: Iterable[str]) -> None:
    """Refuse questions that are all one. It reads no further than the second."""
    wordings = map(_wording, questions)
    first = next(wordings, None)
    if all(wording == first for wording in wordings):
        raise InputError("Training needs at least two different questions. Add some, or use --goal attributions.")


def _wording(question: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", question).casefold()))


def _linked(wordings: list[Repeats], gold: Sequence[Sequence[str]]) -> list[list[Repeats]]:
    """The connected groups, each in breadth-first order, so that a split keeps close questions together."""
    citing: dict[str, list[int]] = defaultdict(list)
    for wording, repeats in enumerate(wordings):
        for passage in (passage for place in repeats for passage in gold[place]):
            citing[passage].append(wording)
    groups, seen = [], set()
    for first in range(len(wordings)):
        if first in seen:
            continue
        seen.add(first)
        group = [first]
        for wording in group:
            for other in (other for place in wordings[wording] for key in gold[place] for other in citing.pop(key, [])):
                if other not in seen:
                    seen.add(other)
                    group.append(other)
        groups.append([wordings[wording] for wording in group])
    return groups


def _split(group: list[Repeats], capacity: int) -> list[list[int]]:
    pieces: list[list[int]] = []
    for repeats in group:
        if not pieces or len(pieces[-1]) + len(repeats) > capacity:
            pieces.append([])
        pieces[-1] += repeats
    return pieces
