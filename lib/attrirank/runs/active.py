"""What `search`, `rerank` and `ask` use: the last whole index, and each model's last checked re-ranker.

The manifest names them by their fingerprints. So they stay in use, wherever they lie, while their successors are made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from attrirank.config.settings import Config
from attrirank.errors import InputError
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import Shard

_INDEX_TABLES = ("passages", "embeddings", "terms", "structure")


@dataclass(frozen=True)
class IndexInUse:
    """A corpus, and how it is searched."""

    passages: dict[str, str]
    """Each shard's fingerprint, by its name."""
    embeddings: dict[str, str]
    encoder: str | None
    prefixes: Sequence[str | None]
    lexical: bool
    """BM25 searches it, alone or beside the encoder."""
    pools_given: bool
    """The user's own retriever made the run's pools."""
    terms: dict[str, str] = field(default_factory=dict)
    structure: dict[str, str] = field(default_factory=dict)

    @property
    def is_hybrid(self) -> bool:
        """Whether both the encoder and BM25 search it."""
        return bool(self.encoder) and self.lexical

    def tables(self) -> dict[str, dict[str, str]]:
        """The fingerprints of its shards, by table."""
        return {name: getattr(self, name) for name in _INDEX_TABLES}


@dataclass(frozen=True)
class RerankerInUse:
    """A language model's final re-ranker, and the order to use."""

    short_name: str
    fingerprint: str
    start: str
    """The cross-encoder that it was fitted from."""
    order: str
    reason: str
    checked: bool
    """The order rests on a verdict."""
    weights: Mapping[str, float]
    """The blend's, by what they weigh, if the run has one."""


def index_in_use(folder: RunFolder) -> IndexInUse:
    """The index, which must have been finished once."""
    if "index" not in folder.manifest["in_use"]:
        raise InputError(f"{folder.path} is not a run, or has not finished the stage index")
    return IndexInUse(**folder.manifest["in_use"]["index"])


def rerankers_in_use(folder: RunFolder) -> dict[str, RerankerInUse]:
    """By language model."""
    return {model: RerankerInUse(**entry) for model, entry in folder.manifest["in_use"]["rerankers"].items()}


def use_index(folder: RunFolder, config: Config, prefixes: Sequence[str | None]) -> None:
    """Use the run's tables as they stand, once the manifest is next saved."""
    passages, embeddings, terms, structure = (
        {shard.path.name: shard.fingerprint for shard in folder.shards(table)} for table in _INDEX_TABLES
    )
    # A run whose pools were all given may have no embeddings, and BM25 needs none.
    encoder, lexical = config.encoder if embeddings else None, not embeddings or config.retriever == "hybrid"
    index = IndexInUse(passages, embeddings, encoder, prefixes, lexical, not folder.searches, terms, structure)
    folder.manifest["in_use"]["index"] = asdict(index)


def use_rerankers(folder: RunFolder, rerankers: Mapping[str, RerankerInUse]) -> None:
    """Takes effect when the manifest is next saved."""
    folder.manifest["in_use"]["rerankers"] = {model: asdict(entry) for model, entry in rerankers.items()}


def located(folder: RunFolder, table: str, fingerprints: Mapping[str, str]) -> list[Shard]:
    """Those shards, in their table or among the superseded work."""
    present, shards = {shard: shard for shard in folder.shards(table)}, []
    for name, fingerprint in fingerprints.items():
        wanted = Shard(folder.path / table / name, fingerprint)
        shards.append(present.get(wanted) or folder.superseded.copy_of(wanted))
        if not shards[-1].is_finished:
            raise InputError(f"Part of {folder.path / table} is missing or damaged. Resume the whole run to mend it.")
    return shards


def fingerprints_in_use(folder: RunFolder) -> set[str]:
    """All that must be kept, even if it is superseded."""
    index = folder.manifest["in_use"].get("index", {})
    shards = [fingerprint for name in _INDEX_TABLES for fingerprint in index.get(name, {}).values()]
    return {*shards, *(entry.fingerprint for entry in rerankers_in_use(folder).values())}
