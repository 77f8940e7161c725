"""A run's folder: its manifest, its settings and its tables."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from attrirank.config.files import config_text, read_settings
from attrirank.config.run_layout import (
    CHECKSUMS,
    CONFIG,
    EARLIER_SETTINGS,
    FINAL_FIT,
    LOGS,
    MANIFEST,
    METRICS,
    PARTS,
    RECEIPTS,
    SUPERSEDED,
)
from attrirank.config.settings import Config
from attrirank.config.stages import STAGES, stages_from
from attrirank.errors import InputError
from attrirank.labeling import resolve_label_source
from attrirank.labeling.base import References
from attrirank.storage.location import Location
from attrirank.storage.lock import Check, holding, unchecked
from attrirank.storage.shards import Shard
from attrirank.storage.superseded import Superseded
from attrirank.storage.tables import Table

FORMAT_VERSION = 5

_LIBRARIES = ("attrirank", "faiss-cpu", "faiss-gpu", "ray", "sentence-transformers", "torch", "transformers", "vllm")


class RunFolder:
    """The files of one run. A folder that is not yet a run gives an empty manifest.

    A run of an earlier format is migrated as it is read, and its files change only when it is next written to.
    """

    def __init__(self, path: str | Path | Location) -> None:
        self.path = Location.of(path)
        self.superseded = Superseded(self.path / SUPERSEDED)
        self.check_held: Check = unchecked
        self._read()

    def _read(self) -> None:
        self.manifest: dict[str, Any] = {"format_version": FORMAT_VERSION, "models": {}, "stages": {}}
        self.manifest |= {"tables": {}, "in_use": {"rerankers": {}}}
        self.migrated: dict[str, Any] = {}
        """The contents that a migration has given to files, by their names."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, and a run needs a folder")
        self.exists = (self.path / MANIFEST).is_file()
        if not self.exists:
            if taken := sorted(self.path.children() & PARTS - {LOGS}):
                raise InputError(f"{self.path} is not a run, and a run would overwrite its {taken[0]}")
            return
        try:
            self.manifest = json.loads((self.path / MANIFEST).read_bytes())
            age = FORMAT_VERSION - self.manifest["format_version"]
        except KeyError, TypeError, ValueError:
            raise InputError(f"{self.path / MANIFEST} is not the manifest of a run") from None
        if age < 0:
            raise InputError(f"{self.path} was written by a later release of attrirank. Upgrade to open it.")
        if age:
            from attrirank.runs.migration import migrate

            migrate(self)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the run for this process alone."""
        with holding(self.path) as self.check_held:
            self._read()
            if METRICS in self.migrated:
                self.write_summary(self.migrated.pop(METRICS))
            if CONFIG in self.migrated:
                self.write_config(Config.parse(self.migrated.pop(CONFIG)))
            self.manifest |= {"format_version": FORMAT_VERSION, "libraries": _library_versions()}
            self.save()
            self.exists = True
            yield

    def save(self) -> None:
        """Write the manifest."""
        self.check_held()
        (self.path / MANIFEST).write_text(json.dumps(self.manifest, indent=2, ensure_ascii=False) + "\n")

    def settings(self) -> dict[str, Any]:
        """The settings that the run was last given, if any."""
        if CONFIG in self.migrated:
            return dict(self.migrated[CONFIG])
        return read_settings(self.path / CONFIG) if self.exists and (self.path / CONFIG).exists() else {}

    def config(self) -> Config:
        """Those settings, checked, and settled for the run's questions once it has them."""
        config = Config.parse(self.settings())
        return resolve_label_source(config, self.references) if "ingest" in self.manifest["stages"] else config

    def write_config(self, config: Config) -> None:
        """Replace the run's settings, and keep a copy of the earlier ones."""
        file, text = self.path / CONFIG, config_text(config)
        if file.exists():
            if file.read_bytes() == text.encode():
                return
            earlier = self.path / EARLIER_SETTINGS
            numbers = [int(stem) for name in earlier.children() if (stem := name.removesuffix(".toml")).isdecimal()]
            file.copy(earlier / f"{max(numbers, default=0) + 1:03}.toml")
        file.write_text(text)

    def summary(self) -> dict[str, Any]:
        """The results of the last evaluation that finished."""
        if METRICS in self.migrated:
            return dict(self.migrated[METRICS])
        if not self.exists or not (self.path / METRICS).exists():
            raise InputError(f"{self.path} is not a run, or has not finished the stage evaluate")
        return dict(json.loads((self.path / METRICS).read_bytes()))

    def write_summary(self, summary: dict[str, Any]) -> None:
        """Replace those results."""
        (self.path / METRICS).write_text(json.dumps(summary, indent=2) + "\n")

    def reopen(self, stage: str) -> None:
        """Withdraw the claim that `stage` and those after it are finished. Their files stay in place."""
        for name in filter(self.is_finished, stages_from(stage)):
            self.manifest["stages"][name]["finished"] = False
        self.forget_checksums()

    def forget_checksums(self) -> None:
        """A job's list of the run's files no longer holds."""
        (self.path / CHECKSUMS).remove()

    def is_finished(self, stage: str) -> bool:
        """Whether `stage` has finished, and nothing before it has changed since."""
        return bool(self.manifest["stages"].get(stage, {}).get("finished"))

    @property
    def incomplete_stages(self) -> list[str]:
        """The finished stages that had to set questions aside."""
        stages = self.manifest["stages"]
        return [name for name in STAGES.names if self.is_finished(name) and stages[name]["counts"].get("set_aside")]

    @property
    def searches(self) -> bool:
        """Whether the corpus is searched, which it is unless every question came with a pool."""
        counts = self.manifest["stages"]["ingest"]["counts"]
        return not counts.get("questions") or counts["questions"] > counts["given_pools"]

    @property
    def references(self) -> References:
        """How many of the questions have a reference answer, and gold passages."""
        counts = self.manifest["stages"]["ingest"]["counts"]
        return References(counts.get("references", 0), counts.get("questions", 0), counts.get("with_gold", 0))

    def table(self, name: str) -> Table:
        """One of the run's tables."""
        return Table(self.path / name, self.path / RECEIPTS / f"{name}.json")

    def shards(self, table: str) -> list[Shard]:
        """The whole shards in a table."""
        return self.table(table).shards()

    def whole_shards(self, table: str) -> list[Shard]:
        """The shards of a finished table, which must all still be there."""
        if table not in self.manifest["tables"]:
            raise InputError(f"{self.path} is not a run, or has not finished its table {table}")
        if len(shards := self.shards(table)) != self.manifest["tables"][table]:
            raise InputError(f"Part of {self.path / table} is missing or damaged. Resume the whole run to mend it.")
        return shards

    def reranker(self, short_name: str, fold: int | None) -> Location:
        """The folder of a model's re-ranker that held out `fold`, or with None of the one that held out nothing."""
        return self.path / "rerankers" / short_name / (FINAL_FIT if fold is None else f"fold-{fold}")


def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
