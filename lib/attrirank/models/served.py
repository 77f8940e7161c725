"""A language model that runs on a server, and the local model that goes with it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

from attrirank.models.hub import Model

_REVISION = re.compile(r"served, with the (?P<role>tokenizer|attributor) (?P<name>.+) at (?P<revision>\S+)")


@dataclass(frozen=True)
class ServedModel(Model):
    """Its `name` is the server's for it, and its files are those of `local`.

    If the server `scores`, `local` only lends its tokenizer. Otherwise it attributes the server's answers.
    """

    local: Model = field(kw_only=True)
    scores: bool = field(kw_only=True)

    @classmethod
    def of(cls, name: str, local: Model, *, scores: bool) -> Self:
        """The revision names the local model, so that a run records it, and redoes its work if that changes."""
        revision = f"served, with the {'tokenizer' if scores else 'attributor'} {local.name} at {local.revision}"
        return cls(name, revision, local=local, scores=scores)

    def config(self) -> dict[str, Any]:
        return self.local.config()

    def weight_bytes(self) -> int:
        return 0 if self.scores else self.local.weight_bytes()

    def folder(self) -> str:
        return self.local.tokenizer_folder() if self.scores else self.local.folder()

    def tokenizer_folder(self) -> str:
        return self.local.tokenizer_folder()

    def downloaded(self) -> Self:
        return replace(self, local=replace(self.local, path=self.folder()))


@dataclass(frozen=True)
class Companion:
    """The local model that a served model's revision names."""

    name: str
    revision: str
    attributes: bool

    @classmethod
    def of(cls, revision: str | None) -> Self | None:
        """None for the revision of a model that is not served."""
        found = _REVISION.fullmatch(revision or "")
        return cls(found["name"], found["revision"], found["role"] == "attributor") if found else None


def attributor_notes(name: str, revision: str | None) -> list[str]:
    """What a reader must know if a model's scores are another's, and otherwise nothing."""
    if not (companion := Companion.of(revision)) or not companion.attributes:
        return []
    return [
        f"{name} only answers. All its attributions and labels are those of the local model {companion.name}, "
        "which may rely on other passages. The setting attributor chooses that model."
    ]
