"""A file or folder on a disk or in an object store, through pyarrow's filesystems."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import IO, Self

from pyarrow import fs

from attrirank.errors import InputError
from attrirank.storage import atomic


@dataclass(frozen=True)
class Location:
    """An absolute path, or an s3:// or gs:// address. A reader sees all of a file or none of it."""

    uri: str

    @classmethod
    def of(cls, where: str | Path | Location) -> Self:
        """What a user wrote, checked."""
        scheme, has_scheme, rest = str(where).partition("://")
        if not has_scheme or scheme == "file":
            return cls(str(Path(rest if has_scheme else scheme).expanduser().resolve()))
        if scheme not in ("s3", "gs"):
            raise InputError(f"A path cannot begin with {scheme}://. It takes s3://, gs:// and file://.")
        if not rest.strip("/") or "@" in rest or "?" in rest:  # not echoed, as it may hold a key
            raise InputError(f"Write {scheme}://bucket/folder, with no keys or options. Those go in the environment.")
        return cls(f"{scheme}://{rest.strip('/')}")

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri}/{name}")

    @property
    def name(self) -> str:
        """The last part."""
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        """All but the last part."""
        return Location(self.uri.rpartition("/")[0])

    @property
    def disk(self) -> Path | None:
        """The path, unless this is in an object store."""
        return Path(self.uri) if self.uri.startswith("/") else None

    def exists(self) -> bool:
        """Whether there is a file or a folder."""
        return bool(self._info().type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        """Whether there is a file."""
        return bool(self._info().is_file)

    def size(self) -> int:
        """A file's bytes."""
        return int(self._info().size)

    def entries(self, *, recursive: bool = True) -> dict[str, fs.FileInfo]:
        """A folder's files and folders by their paths within it, sorted. A missing folder has none."""
        found = self._system.get_file_info(fs.FileSelector(self._path, allow_not_found=True, recursive=recursive))
        return dict(sorted((info.path[len(self._path) + 1 :], info) for info in found))

    def children(self) -> set[str]:
        """The names in a folder. Google's store lists a folder that has no marker only through its files."""
        return {name.partition("/")[0] for name in self.entries(recursive=self._is_google)}

    def files(self) -> dict[str, fs.FileInfo]:
        """Those `entries` that are files."""
        return {name: info for name, info in self.entries().items() if info.is_file}

    def open(self) -> IO[bytes]:
        """A file, to read."""
        opened: IO[bytes] = self._system.open_input_file(self._path)
        return opened

    def read_bytes(self) -> bytes:
        """All of a file."""
        with self.open() as file:
            return file.read()

    def write_text(self, text: str) -> None:
        """Replace a text file."""
        with self.replacing() as hidden:
            hidden.write_text(text, encoding="utf-8")

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a path on a disk to fill. If the block ends well, that file or folder replaces this one."""
        if self.disk:
            with atomic.replacing(self.disk) as hidden:
                yield hidden
            return
        with tempfile.TemporaryDirectory() as folder:
            yield (made := Path(folder, "made"))
            if made.is_dir():
                self.remove()
            Location(str(made)).copy(self)

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """Yield this file or folder on a disk: itself, or a copy that lasts for the block."""
        if self.disk:
            yield self.disk
            return
        with tempfile.TemporaryDirectory() as folder:
            self.copy(Location(folder) / self.name)
            yield Path(folder, self.name)

    def copy(self, target: Location) -> None:
        """Copy a file, or the files of a folder."""
        if not self.is_file():
            concurrently(lambda name: (self / name).copy(target / name), self.files())
            return
        if target.disk:
            target.disk.parent.mkdir(parents=True, exist_ok=True)
        fs.copy_files(self._path, target._path, source_filesystem=self._system, destination_filesystem=target._system)

    def move(self, target: Location) -> None:
        """Replace `target` with this. In an object store, one of the two is whole at every moment."""
        if self.disk and target.disk:
            atomic.move(self.disk, target.disk)
            return
        target.remove()
        self.copy(target)
        self.remove()

    def remove(self) -> None:
        """Delete a file or a folder, if it is there."""
        if self.disk:
            atomic.remove(self.disk)
        elif self.is_file():
            self._system.delete_file(self._path)
        elif self._is_google:  # it deletes a folder's marker too, and fails where there is none
            concurrently(lambda name: self._system.delete_file((self / name)._path), self.files())
        elif self.exists():
            self._system.delete_dir(self._path)

    @property
    def _is_google(self) -> bool:
        return self.uri.startswith("gs://")

    def _info(self) -> fs.FileInfo:
        return self._system.get_file_info(self._path)

    @property
    def _path(self) -> str:
        return self.uri if self.uri.startswith("/") else self.uri.partition("://")[2]

    @property
    def _system(self) -> fs.FileSystem:
        return _filesystem(self.uri.partition("/")[0], self._path.partition("/")[0])


@cache
def _filesystem(scheme: str, bucket: str) -> fs.FileSystem:
    """Keys come from where the store's own tools look for them. An outage of about a minute is waited out."""
    if scheme == "gs:":
        patience = {"retry_time_limit": timedelta(minutes=1)}
        if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
            protocol, _, host = emulator.rpartition("://")
            return fs.GcsFileSystem(anonymous=True, scheme=protocol or "http", endpoint_override=host, **patience)
        return fs.GcsFileSystem(**patience)
    if scheme == "s3:":
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = None if endpoint else fs.resolve_s3_region(bucket)
        return fs.S3FileSystem(
            endpoint_override=endpoint, region=region, retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=11)
        )
    return fs.LocalFileSystem()


def concurrently[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` on each item, in threads, because an object store takes many milliseconds to answer."""
    with ThreadPoolExecutor(16) as threads:
        return list(threads.map(work, items))
