"""Finds users' files and opens them, decompressed and within limits."""

import codecs
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from attrirank.config.run_layout import PARTS, STAGED, is_run
from attrirank.errors import InputError

TABLE_KINDS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
DOCUMENT_KINDS = (".txt", ".md", ".html", ".htm", ".xhtml", ".xml", ".akn", ".docx", ".pdf")

MAX_TEXT = 10_000_000
"""The most characters in one value."""
MAX_LINE = 100_000_000
MAX_WHOLE_FILE = 500_000_000
"""The most bytes of a file that cannot be streamed."""
MAX_EXPANSION, _FREE_EXPANSION = 200, 100_000_000  # text compresses about fivefold; small files may do what they like

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
_UNREADABLE = (
    OSError,
    EOFError,
    NotImplementedError,
    lzma.LZMAError,
    zlib.error,
    pa.ArrowException,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class Source:
    """A user's file, perhaps compressed."""

    path: Path
    member: str = ""
    """Its name within `path`, if that is a zip archive."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @cached_property
    def name(self) -> str:
        """With its suffixes."""
        return PurePath(self.member).name if self.member else self.path.name

    @cached_property
    def _codec(self) -> str | None:
        return _CODECS.get(PurePath(self.name).suffix.lower())

    @cached_property
    def _unpacked(self) -> PurePath:
        return PurePath(PurePath(self.name).stem if self._codec else self.name)

    @property
    def kind(self) -> str:
        """The suffix of what it holds, in lower case."""
        return self._unpacked.suffix.lower()

    @property
    def stem(self) -> str:
        """Its name without suffixes."""
        return self._unpacked.stem

    @property
    def is_packed(self) -> bool:
        """Whether it must be read from its start."""
        return bool(self.member or self._codec)

    def within(self, root: Path) -> PurePath:
        """Its path under a folder or an archive. Under itself, it is its name."""
        path = PurePath(self.path.relative_to(root), self.member.lstrip("/"))
        return path if path.name else PurePath(self.name)

    def members(self) -> list[str]:
        """The names of the files in it, as a zip archive."""
        with self.naming_failures():
            entries = [entry for entry in _archive(self.path).infolist() if not entry.is_dir()]
        self.check_expansion(sum(entry.file_size for entry in entries))  # zipfile never gives more than is declared
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{self} is encrypted. Unpack it first.")
        return list(dict.fromkeys(entry.filename for entry in entries))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, within `naming_failures`."""
        with (
            self.naming_failures(),
            _archive(self.path).open(self.member) if self.member else self.path.open("rb") as raw,
        ):
            if self._codec is None:
                yield raw
                return
            with lzma.open(raw) if self._codec == "xz" else pa.CompressedInputStream(raw, self._codec) as expanded:
                yield io.BufferedReader(_Bounded(self, expanded), 2**20)

    def start(self, size: int) -> str:
        """About as much of its text, whether or not that can all be decoded."""
        with self.open() as stream:
            data = stream.read(size)
        return data.decode(_encoding(data), "replace")

    def lines(self) -> Iterator[str]:
        """Its lines, with their own line ends."""
        with self.open() as stream:
            encoding = _encoding(stream.peek(2))  # type: ignore[attr-defined]
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                while line := text.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise InputError(f"{self} has a line that reaches the limit of {MAX_LINE:,} characters")
                    yield line

    @contextmanager
    def whole(self) -> Iterator[io.BytesIO]:
        """All of its bytes, for formats that cannot be streamed."""
        with self.open() as stream:
            size = _archive(self.path).getinfo(self.member).file_size if self.member else self.path.stat().st_size
            self._check_whole(size)
            data = stream.read(MAX_WHOLE_FILE + 1 if self._codec else size)
            self._check_whole(len(data))
            if self.kind in (".docx", ".xlsx"):
                expanded = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
                self.check_expansion(expanded)
            yield io.BytesIO(data)

    def text(self, declared: Callable[[bytes], str | None] = lambda _: None) -> str:
        """All of its text. `declared` finds the encoding that the format names, which UTF-8 bytes overrule."""
        with self.whole() as stream:
            data = stream.getvalue()
            try:
                text = data.decode(_encoding(data))
            except UnicodeDecodeError:
                text = data.decode(declared(data) or "utf-8")
        if "\0" in text:  # UTF-16 without its mark decodes as UTF-8
            raise self._not_text()
        return text

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        """Failures to read or decode it, inside the block, become errors that name the file."""
        try:
            yield
        except UnicodeError:
            raise self._not_text() from None
        except _UNREADABLE as error:
            raise InputError(f"{self} cannot be read: {error}") from None

    def _not_text(self) -> InputError:
        return InputError(f"{self} is not UTF-8 text. Save it again as UTF-8.")

    def check_expansion(self, expanded: int) -> None:
        """Refuse an archive that is made to fill the memory or the disk."""
        if expanded > _FREE_EXPANSION and expanded > MAX_EXPANSION * self.path.stat().st_size:
            raise InputError(f"{self} expands to more than {MAX_EXPANSION} times its size, which is the limit")

    def _check_whole(self, size: int) -> None:
        if size > MAX_WHOLE_FILE:
            raise InputError(f"{self} is over the limit of {MAX_WHOLE_FILE:,} bytes for a {self.kind} file")


class _Bounded(io.RawIOBase):
    def __init__(self, source: Source, expanded: Any) -> None:
        self._source, self._expanded, self._size = source, expanded, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._expanded.read(min(len(buffer), 2**20))
        self._size += len(data)
        self._source.check_expansion(self._size)
        buffer[: len(data)] = data
        return len(data)


def visible_sources(folder: Path, kinds: tuple[str, ...]) -> list[Source]:
    """A folder's files of these kinds, if it has any."""
    return [source for source in map(Source, sorted(visible_files(folder))) if source.kind in kinds]


def visible_files(folder: Path) -> Iterator[Path]:
    """Less the parts of runs. A linked folder is entered, unless its files are listed anyway."""
    waiting, entered = [folder], [folder.resolve()]
    while waiting:
        for parent, folders, files in os.walk(waiting.pop(0), onerror=_refuse):
            left_out = {*PARTS, STAGED} if is_run(Path(parent)) else set()
            folders[:] = sorted(name for name in folders if not is_hidden(name) and name not in left_out)
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
                target = link.resolve()
                if not any(target.is_relative_to(known) or known.is_relative_to(target) for known in entered):
                    entered.append(target)
                    waiting.append(link)
            yield from (Path(parent, name) for name in files if not is_hidden(name) and name not in left_out)


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise InputError(f"{error.filename} cannot be read: {error.strerror}")


def is_hidden(name: str) -> bool:
    """Office's lock files begin with ~$."""
    return name.startswith((".", "~$")) and name != ".."


def _encoding(start: bytes) -> str:
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def _archive(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _opened_archive(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _opened_archive(path: Path, _version: object) -> zipfile.ZipFile:
    """Kept open, since reading its list of files again for each of them would take quadratic time."""
    return zipfile.ZipFile(path)
