"""Keeps finished work when `engine=auto` or `dtype=auto` resolves to another value on other hardware.

A shard's fingerprint holds the engine and dtype that computed it. The manifest lists the combinations that the run has
used, and a shard that was finished with any combination that the settings allow counts as finished.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from attrirank.config.settings import Config
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import Step
from attrirank.runs.directory import RunFolder

Variant = dict[str, str]
"""A value other than `auto` for each of `HARDWARE_SETTINGS`."""

HARDWARE_SETTINGS = ("engine", "dtype")
_MANIFEST_KEY = "resolved_settings"


def record_variant(folder: RunFolder, resolved: Config) -> None:
    """Add the engine and dtype of `resolved` to the manifest's list. Call it before the run's settings are replaced."""
    variants = _get_used_variants(folder)
    current = _get_variant(resolved.model_dump())
    folder.manifest[_MANIFEST_KEY] = variants if current in variants else [*variants, current]


def find_other_variants(folder: RunFolder, requested: Config, resolved: Config) -> list[Variant]:
    """The combinations that the run has used and `requested` allows, other than that of `resolved`."""
    return [
        variant
        for variant in _get_used_variants(folder)
        if variant != _get_variant(resolved.model_dump())
        and all(getattr(requested, name) in ("auto", variant[name]) for name in HARDWARE_SETTINGS)
        and (variant["engine"] == "openai") == (resolved.engine == "openai")  # a server is not a hardware choice
    ]


def plan_steps(planner: Planner, run: Run, other_variants: Sequence[Variant]) -> Iterator[Step]:
    """The steps of `planner`, in which a shard that another variant has finished has that variant's fingerprint."""
    if not planner.depends_on_hardware:
        other_variants = []
    other_runs = [replace(run, config=run.config.model_copy(update=variant)) for variant in other_variants]
    for step, *other_steps in zip(*map(planner.steps, [run, *other_runs]), strict=True):
        if other_steps:
            _adopt_finished_shards(run.folder, step, other_steps)
        yield step


def _get_variant(settings: Mapping[str, Any]) -> Variant:
    return {name: settings.get(name, "auto") for name in HARDWARE_SETTINGS}


def _get_used_variants(folder: RunFolder) -> list[Variant]:
    """The manifest's list, and the combination that the stored settings name explicitly."""
    variants: list[Variant] = folder.manifest.get(_MANIFEST_KEY, [])
    stored = _get_variant(folder.settings())
    return variants if stored in variants or "auto" in stored.values() else [*variants, stored]


def _adopt_finished_shards(folder: RunFolder, step: Step, other_steps: Sequence[Step]) -> None:
    """Shards are changed in place, because later tasks of the step hold them as inputs."""
    current = {shard.fingerprint for table in step.tables for shard in folder.shards(table)}
    superseded = folder.superseded.path.children()
    other_fingerprints = [{task.shard.path: task.shard.fingerprint for task in other.tasks} for other in other_steps]
    for task in step.tasks:
        candidates = [task.shard.fingerprint, *(other.get(task.shard.path) for other in other_fingerprints)]
        finished = [candidate for stored in (current, superseded) for candidate in candidates if candidate in stored]
        if finished:
            task.shard.fingerprint = finished[0]
