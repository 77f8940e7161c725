"""The named alternatives of one kind, such as the estimators."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from attrirank.errors import InputError


def check_name(name: str, kind: str, names: Sequence[str]) -> str:
    """Return `name` if it is one of `names`. Otherwise raise an `InputError` that lists them."""
    if name not in names:
        raise InputError(f"There is no {kind} {name} (there are: {', '.join(names)})")
    return name


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Registry[T: Named]:
    """Keeps the order in which they were given. An unknown name is an error."""

    def __init__(self, kind: str, *members: T) -> None:
        self._kind = kind
        self._members = {member.name: member for member in members}
        self.names = tuple(self._members)

    def __getitem__(self, name: str) -> T:
        return self._members[check_name(name, self._kind, tuple(self._members))]

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[T]:
        return iter(self._members.values())
