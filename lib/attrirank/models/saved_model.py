"""Reads a model's configuration files by the rules of sentence-transformers, without torch or the weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from attrirank.errors import InputError

ModelClass = Literal["SentenceTransformer", "CrossEncoder"]

BIDIRECTIONAL_MODEL_TYPES = {
    *("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "modernbert", "mpnet"),
    *("roberta", "xlm-roberta"),
}
_LIBRARY_PREFIX = "sentence_transformers."


@dataclass(frozen=True)
class SavedModule:
    """An entry of modules.json. `name` is the class name, or the import path of a class from another package."""

    name: str
    directory: Path

    @property
    def config(self) -> dict[str, Any]:
        """The module's config.json."""
        return dict(read_json(self.directory / "config.json"))

    @property
    def is_custom(self) -> bool:
        """Whether the class is not part of sentence-transformers."""
        return "." in self.name


@dataclass(frozen=True)
class SavedModel:
    """The configuration that one class of sentence-transformers loads from `directory`.

    The library ignores the modules, settings and prompts that another class saved, and builds its default modules.
    `modules`, `transformer_settings` and `model_settings` are then empty.
    """

    directory: Path
    config: dict[str, Any]
    tokenizer_config: dict[str, Any]
    modules: list[SavedModule]
    transformer_settings: dict[str, Any]
    model_settings: dict[str, Any]

    @classmethod
    def from_directory(cls, directory: str | Path, model_class: ModelClass) -> Self:
        """Read the files that `model_class` would use. Raises `InputError` for invalid JSON."""
        directory = Path(directory)
        config = read_json(directory / "config.json")
        tokenizer_config = read_json(directory / "tokenizer_config.json")
        model_settings = read_json(directory / "config_sentence_transformers.json")
        entries = read_json(directory / "modules.json")
        if not entries or model_settings.get("model_type", "SentenceTransformer") != model_class:
            return cls(directory, config, tokenizer_config, [], {}, {})
        modules = [SavedModule(_get_module_name(entry["type"]), directory / entry["path"]) for entry in entries]
        return cls(directory, config, tokenizer_config, modules, read_transformer_settings(directory), model_settings)

    @property
    def architecture(self) -> str:
        """The name of the transformers class that saved the weights, or an empty string."""
        return str((self.config.get("architectures") or [""])[0])

    @property
    def default_prompt(self) -> str:
        """The prompt that `CrossEncoder.predict` prepends, or an empty string."""
        return self.model_settings.get("prompts", {}).get(self.model_settings.get("default_prompt_name")) or ""

    @property
    def uses_chat_template(self) -> bool:
        """Whether inputs are rendered by the tokenizer's chat template. Saved modules can opt out of it."""
        if self.modules:
            return "message" in self.transformer_settings.get("modality_config", {})
        return bool(self.tokenizer_config.get("chat_template")) or (self.directory / "chat_template.jinja").exists()


def is_causal_encoder(config: dict[str, Any]) -> bool:
    """Return whether a bidirectional architecture sets `is_causal`. transformers ignores that in a padded batch."""
    return config.get("model_type") in BIDIRECTIONAL_MODEL_TYPES and bool(config.get("is_causal"))


def read_json(path: Path) -> Any:
    """Parse `path`, or return an empty dict if it does not exist. Raises `InputError` for invalid JSON."""
    if not path.exists():
        return {}
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"The model file {path} is not valid JSON: {error}") from None


def read_transformer_settings(directory: Path) -> dict[str, Any]:
    """Read sentence_bert_config.json, which early versions of the library named after the architecture."""
    paths = [directory / "sentence_bert_config.json", *sorted(directory.glob("sentence_*_config.json"))]
    return next(filter(None, map(read_json, paths)), {})


def _get_module_name(import_path: str) -> str:
    return import_path.rpartition(".")[2] if import_path.startswith(_LIBRARY_PREFIX) else import_path
