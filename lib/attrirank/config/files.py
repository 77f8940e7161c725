"""Reads settings from presets, TOML files and `KEY=VALUE` options, and writes them back."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from attrirank.config.choices import RANKER_NAMES
from attrirank.config.presets import preset_settings
from attrirank.config.settings import INPUT_PATHS, Config, ModelSettings, Recipe
from attrirank.errors import InputError
from attrirank.storage.location import Location

_LISTS = ("models", "arms", "metrics")


def named_settings(file: Path | None, preset: str | None, overrides: dict[str, Any]) -> dict[str, Any]:
    """The preset, then the file, then the overrides. Paths become absolute, so that workers find them."""
    written = read_settings(Location(str(file.absolute()))) if file else {}
    return preset_settings(preset) | written | anchored(overrides, Path.cwd())


def load_config(file: Path | None = None, preset: str | None = None, overrides: dict[str, Any] | None = None) -> Config:
    """The `named_settings`, and the defaults of the others."""
    return Config.parse(named_settings(file, preset, overrides or {}))


def read_settings(file: Location) -> dict[str, Any]:
    """The settings that a TOML file names."""
    try:
        written = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read as a config: {error}") from None
    return anchored(written, Path(str(file.parent)))


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` options as settings. Values stay text for the config to convert; commas part a list's items."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment}")
        key = key.strip().replace("-", "_")
        items = [name for item in value.strip("[]{}").split(",") if (name := item.strip(" \"'"))]
        if key == "stage_workers":
            values[key] = parse_assignments(items)
        else:
            values[key] = items if key in _LISTS else value
    return values


def config_text(config: Config) -> str:
    """TOML that gives `config` again, with each setting's meaning above it."""
    document = tomlkit.document()
    groups = [
        ("corpus", "questions", "models"),
        ModelSettings.model_fields,
        Config.__annotations__,
        Recipe.model_fields,
        Config.model_fields,
    ]
    for name in dict.fromkeys(name for group in groups for name in group):
        value = getattr(config, name)
        document.add(tomlkit.comment(Config.model_fields[name].description or name))
        is_prose = isinstance(value, str) and "\n" in value.lstrip("\n") and value[0] != "\n" and "\r" not in value
        if isinstance(value, dict):  # as a table of its own, it would take in the settings after it
            value = tomlkit.inline_table()
            value.update(getattr(config, name))
        document.add(name, tomlkit.string(value, multiline=True) if is_prose else value)
        document.add(tomlkit.nl())
    return tomlkit.dumps(document).rstrip() + "\n"


def anchored(values: dict[str, Any], base: Path) -> dict[str, Any]:
    """`values` with its inputs, and those of its models that are folders, as absolute paths."""

    def anchor(name: Any, *, is_path: bool = False) -> Any:
        if not isinstance(name, str) or not name or (not is_path and name in RANKER_NAMES):
            return name
        if "://" in name:
            checked = Location.of(name)
            return name if checked.disk else str(checked)
        path = base / Path(name).expanduser()
        return str(path.resolve()) if is_path or path.is_dir() else name

    paths: dict[str, Any] = {key: anchor(values[key], is_path=True) for key in INPUT_PATHS if key in values}
    models = "encoder", "reranker", "judge", "audit_judge", "bertscore_model"
    paths |= {key: anchor(values[key]) for key in models if key in values}
    for key in ("models", "arms"):
        if isinstance(values.get(key), list | tuple):
            paths[key] = [anchor(name) for name in values[key]]
    return values | paths
