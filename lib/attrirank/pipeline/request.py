"""What a user asked `run`, `submit` or `plan` for, in a form that can travel to a cluster."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from attrirank.config.files import named_settings
from attrirank.config.settings import Config
from attrirank.config.stages import GOALS, STAGES, STUDY, stages_from
from attrirank.errors import InputError
from attrirank.runs.directory import RunFolder


@dataclass(frozen=True)
class Request:
    """Bring the goal's stages from `first` to `last` up to date in the folder `out`."""

    out: str
    settings: dict[str, Any]
    """Those that were named. A run keeps the others that it has."""
    goal: str = STUDY.name
    first: str = STAGES.names[0]
    last: str = STAGES.names[-1]
    copies: dict[str, str] = field(default_factory=dict)
    """Where the inputs were sent, by setting."""

    @classmethod
    def of(
        cls,
        out: str,
        file: Path | None = None,
        preset: str | None = None,
        overrides: dict[str, Any] | None = None,
        goal: str = STUDY.name,
        until: str | None = None,
        only: str | None = None,
    ) -> Self:
        """From the options of a command."""
        if until and only:
            raise InputError("Give --until or --only, not both")
        stages = GOALS[goal].stages
        last = STAGES[only or until or stages[-1]].name
        if last not in stages:
            raise InputError(f"The goal {goal} has no stage {last} (it has: {', '.join(stages)})")
        return cls(out, named_settings(file, preset, overrides or {}), goal, only or stages[0], last)

    @property
    def stages(self) -> tuple[str, ...]:
        """The goal's stages, up to the last."""
        stages = GOALS[self.goal].stages
        return stages[: stages.index(self.last) + 1]

    @property
    def working(self) -> tuple[str, ...]:
        """Those of them that may do work."""
        return tuple(name for name in self.stages if name in stages_from(self.first))

    def config(self, folder: RunFolder | None) -> Config:
        """The settings of the run in `folder`, with those that were named in their place."""
        config = Config.parse((folder.settings() if folder else {}) | self.settings)
        if config.answers == "given" and GOALS[self.goal].trains and "generate" in self.stages:
            raise InputError(
                "answers=given is for --goal attributions. To learn from given answers, set answers=model."
            )
        return config
