"""Finds models on the Hugging Face Hub or on disk, and pins their revisions."""

import json
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

from huggingface_hub import constants, get_cached_repo_tree, hf_hub_download, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
)
from huggingface_hub.utils.tqdm import tqdm

from attrirank.errors import InputError
from attrirank.hashing import fingerprint

_MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.safetensors"]
_OTHER_FORMATS = ["consolidated*", "original/*", "onnx/*", "openvino/*", "runs/*"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference
# If the repository has one of these, a model that loads without it fails or gives different results.
_REQUIRED_FILES = [
    *_WEIGHT_FILES,
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "config_sentence_transformers.json",
    "generation_config.json",
    "model.safetensors.index.json",
    "modules.json",
    "sentence_*_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "[0-9]_*/*",  # the modules of a sentence-transformers model
]
_VOCABULARY_FILES = ["*.model", "merges.txt", "tekken.json", "vocab.*"]  # required only without tokenizer.json

# Behind a slow mirror, a timeout may be set to years. The Hub's HTTP library crashes on one of over 24 days.
_MAX_TIMEOUT_SECONDS = 24 * 3600
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)


class _Bar(tqdm):
    """A download's progress, which a cached model is too quick to show."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"delay": 1})


@dataclass(frozen=True)
class Model:
    """One revision of a model, and its folder if that is known to be on this machine."""

    name: str
    revision: str
    path: str | None = None

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        """Check that the model can be had, without fetching its weights. `revision` applies to the Hub only."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            if not (folder / "config.json").is_file():
                raise InputError(f"The folder {name} is not a model: it has no config.json")
            files = sorted(file for pattern in [*_MODEL_FILES, "*.bin"] for file in folder.rglob(pattern))
            stamps = [(str(file.relative_to(folder)), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
            return cls(name, fingerprint(stamps), str(folder.resolve()))
        return cls(name, _config_from_hub(name, revision).parent.name)

    def config(self) -> dict[str, Any]:
        """The model's config.json."""
        file = Path(self.path, "config.json") if self.path else _config_from_hub(self.name, self.revision)
        return dict(json.loads(file.read_bytes()))

    def weight_bytes(self) -> int:
        """The size of the weight files in bytes, without downloading them.

        For a Hub model this takes one request for the file listing, which the Hub cache then stores. The result is 0
        only if the Hub is unreachable and the cache has neither the listing nor the weights.
        """
        if self.path:
            file_sizes = _read_file_sizes(Path(self.path))
        else:
            file_sizes = self._get_cached_file_sizes(Path(self._download(["config.json"])))
        for pattern in _WEIGHT_FILES:
            if weight_sizes := [size for name, size in file_sizes.items() if fnmatch(name, pattern)]:
                return sum(weight_sizes)
        return 0

    def folder(self) -> str:
        """The folder that holds the model, downloaded if need be."""
        if self.path:
            return self.path
        root = Path(self._download(_MODEL_FILES))
        # Older models, or single modules of them, have no safetensors. Torch reads only tensors from these files.
        parts = [root, *root.glob("*_Dense")]
        if bare := [part for part in parts if not any(part.glob("*.safetensors"))]:
            self._download([str(part.relative_to(root) / "pytorch_model*.bin") for part in bare])
        if not all(any(part.glob("pytorch_model*.bin")) for part in bare):
            raise InputError(f"The weights of {self.name} are not cached, and could not be fetched")
        return str(root)

    def tokenizer_folder(self) -> str:
        """A folder that holds at least the model's tokenizer."""
        return self.path or self._download([pattern for pattern in _MODEL_FILES if pattern != "*.safetensors"])

    def downloaded(self) -> Self:
        """The same model, such that using it on this machine needs no network."""
        return replace(self, path=self.folder())

    def _download(self, patterns: list[str]) -> str:
        """Download the files that match `patterns`, and return the snapshot directory."""
        try:
            return snapshot_download(
                self.name,
                revision=self.revision,
                allow_patterns=patterns,
                ignore_patterns=_OTHER_FORMATS,
                tqdm_class=_Bar,
            )
        except LocalEntryNotFoundError:  # the Hub is unreachable, and a file is not cached
            snapshot = _config_from_hub(self.name, self.revision).parent
            self._check_required_files(snapshot, patterns)
            return str(snapshot)

    def _check_required_files(self, snapshot: Path, patterns: list[str]) -> None:
        """Raise `InputError` if `snapshot` lacks a file that matches `patterns` and that loading the model reads."""
        file_names = list(self._get_cached_file_sizes(snapshot))
        required_patterns = _REQUIRED_FILES + ([] if "tokenizer.json" in file_names else _VOCABULARY_FILES)
        requested = [name for name in file_names if _matches(name, patterns) and not _matches(name, _OTHER_FORMATS)]
        required = [name for name in requested if _matches(name, required_patterns)]
        if missing := [name for name in required if not (snapshot / name).is_file()]:
            raise InputError(
                f"The cached copy of the model {self.name} lacks {', '.join(missing)}, and the Hugging Face Hub is "
                "unreachable. Check the connection and HF_HUB_OFFLINE."
            )

    def _get_cached_file_sizes(self, snapshot: Path) -> dict[str, int]:
        """File sizes by name from the cached listing, or from `snapshot` if the cache was filled without one."""
        try:
            return {file.path: file.size for file in get_cached_repo_tree(self.name, revision=self.revision)}
        except CachedRepoTreeNotFoundError:
            return _read_file_sizes(snapshot)


def _matches(file_name: str, patterns: list[str]) -> bool:
    return any(fnmatch(file_name, pattern) for pattern in patterns)


def _read_file_sizes(directory: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in directory.iterdir() if file.is_file()}


def _config_from_hub(name: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except GatedRepoError:
        raise InputError(
            f"The model {name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN."
        ) from None
    except (HfHubHTTPError, HFValidationError, LocalEntryNotFoundError) as error:
        offline = isinstance(error, LocalEntryNotFoundError)
        cause = "is not cached and could not be fetched from" if offline else "was not found on"
        raise InputError(
            f"The model {name} is not a folder, and {cause} the Hugging Face Hub. Check its spelling"
            f"{', the connection and HF_HUB_OFFLINE' if offline else ''}; a private or gated model needs HF_TOKEN."
        ) from None
