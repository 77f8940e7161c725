"""Walks the prefix tree of a set of prompts, so that each shared token is encoded once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count, takewhile
from operator import ne

from attrirank.types import Tokens


@dataclass(frozen=True)
class Branch:
    """New tokens that continue the first `start` tokens of a sequence of the cache, replacing what followed them."""

    sequence: int
    start: int
    tokens: Tokens
    wanted: int
    """How many of the last tokens need logits."""
    hidden: range = range(0)
    """Earlier positions that these tokens may not attend to. What stands before those moves up into their place."""
    precise: int = 0
    """How many of the last tokens a CPU must not round to bfloat16."""


def walk(prompts: Sequence[Tokens], answer: Tokens) -> tuple[list[int], list[Branch]]:
    """The prompts' indices in depth-first order, and for each the branch that ends in its answer.

    In sorted order, a prompt shares with the one before it all that it shares with any earlier one. So one sequence is
    enough: it always holds the path from the root.
    """
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    branches = []
    previous: Tokens = []
    for index in order:
        prompt = prompts[index]
        # The prompt's last token predicts the answer's first, so it is encoded even if it is shared.
        start = next(
            compress(count(), map(ne, previous, prompt[:-1], strict=False)), min(len(previous), len(prompt) - 1)
        )
        branches.append(Branch(0, start, prompt[start:] + answer[:-1], len(answer)))
        previous = prompt
    return order, branches


def shared_ending(prompts: Sequence[Tokens]) -> int:
    """How many tokens all the prompts end with."""
    columns = zip(*map(reversed, prompts), strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))


def masked(context: Tokens, tail: Tokens, answer: Tokens, hidden: Sequence[range]) -> list[Branch]:
    """The context once, and then the tail and the answer once for each part of it that they may not see."""
    endings = [Branch(0, len(context), tail + answer[:-1], len(answer), part) for part in hidden]
    return [Branch(0, 0, context, 0), *endings]


def pack(branches: Iterable[Branch], size: int, longest: int) -> Iterator[list[Branch]]:
    """Group branches, in order, into forward passes of `size` tokens, splitting any that is over `longest`."""
    batch: list[Branch] = []
    room = size
    for branch in branches:
        done = 0
        while done < len(branch.tokens):
            tokens = branch.tokens[done : done + min(room, longest)]
            later = len(branch.tokens) - done - len(tokens)
            wanted, precise = (min(len(tokens), max(0, last - later)) for last in (branch.wanted, branch.precise))
            batch.append(replace(branch, start=branch.start + done, tokens=tokens, wanted=wanted, precise=precise))
            done += len(tokens)
            room -= len(tokens)
            if not room:
                yield batch
                batch, room = [], size
    if batch:
        yield batch


@dataclass(frozen=True)
class Work:
    """What a model computes, once shared prefixes are left out."""

    tokens: int
    attended: int
    """Pairs of a token and an earlier one that it attends to."""
    logits: int
    """Tokens that need logits."""

    @classmethod
    def of(cls, branches: list[Branch]) -> Work:
        """The work of encoding `branches`."""
        attended = sum(len(branch.tokens) * (branch.start + len(branch.tokens) // 2) for branch in branches)
        return cls(sum(len(branch.tokens) for branch in branches), attended, sum(branch.wanted for branch in branches))
