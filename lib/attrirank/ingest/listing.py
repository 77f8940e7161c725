"""Lists the files of a folder or of a zip archive."""

from pathlib import Path, PurePosixPath

from attrirank.errors import InputError
from attrirank.ingest.output_formats import is_output
from attrirank.ingest.sources import Source, is_hidden, visible_files

ARCHIVE = ".zip"
OUTPUT_REASON = "an output of attrirank (name the file itself to read it)"


def is_collection(path: Path) -> bool:
    """Whether it is a folder or an archive, whose files are chosen among."""
    return path.is_dir() or path.suffix.lower() == ARCHIVE


def sources_in(path: Path) -> list[Source]:
    """Return `list_sources(path)` without any command's outputs, unless `path` is the output file itself."""
    sources = list_sources(path)
    if not is_collection(path):
        return sources
    inputs = [source for source in sources if not (source.path.is_file() and is_output(source, path))]
    if sources and not inputs:
        raise InputError(f"Each file in {path} is {OUTPUT_REASON}")
    return inputs


def list_sources(path: Path) -> list[Source]:
    """The file at `path`, or all that its folder or archive visibly holds."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return list(map(Source, sorted(visible_files(path))))
    return archived(path) if is_collection(path) else [Source(path)]


def archived(path: Path) -> list[Source]:
    """The visible files of a zip archive."""
    members = sorted(Source(path).members(), key=PurePosixPath)
    return [Source(path, member) for member in members if not any(map(is_hidden, PurePosixPath(member).parts))]


def find_sources(path: Path, kinds: tuple[str, ...]) -> list[Source]:
    """Those of `sources_in` that are of these kinds. There must be one."""
    if not (sources := [source for source in sources_in(path) if source.kind in kinds]):
        raise nothing_to_read(path, kinds)
    return sources


def nothing_to_read(path: Path, kinds: tuple[str, ...]) -> InputError:
    """The error for a path that has no file of these kinds."""
    problem = "holds no file of a kind" if is_collection(path) else "is not a kind of file"
    return InputError(f"{path} {problem} that can be read here ({', '.join(kinds)})")
