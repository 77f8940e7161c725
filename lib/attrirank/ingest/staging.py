"""Brings a run's inputs onto the disk of the process that reads them."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from attrirank.config.settings import Config
from attrirank.errors import InputError
from attrirank.hashing import checksum, fingerprint
from attrirank.ingest import layouts
from attrirank.ingest.corpus_files import corpus_files
from attrirank.ingest.questions import bring_passages
from attrirank.ingest.rows import renamed
from attrirank.storage.location import Location


@contextmanager
def readable_inputs(config: Config, copies: Mapping[str, str]) -> Iterator[Config]:
    """Yield `config` with inputs that are on this disk. `copies` says, by setting, where an input was sent.

    An error in the block names the inputs as the user did.
    """
    named = config.inputs()
    with tempfile.TemporaryDirectory() as scratch:
        paths = {}
        for setting, path in named.items():
            if not (source := Location.of(copies.get(setting, path))).exists():
                raise InputError(f"{path} does not exist")
            paths[setting] = str(source.disk or _download(source, Location(scratch) / setting))
        readable = config.model_copy(update=paths)
        try:
            yield readable
        except InputError as error:
            message = str(error)
            for setting, path in paths.items():
                message = message.replace(path, named[setting])
            raise InputError(message) from None


def check_inputs(readable: Config) -> None:
    """Refuse to begin with no passages to read."""
    if not readable.corpus and not (readable.questions and bring_passages(readable)):
        raise InputError("The run needs its corpus: pass --corpus, or set corpus in a config")


def inputs_fingerprint(readable: Config) -> str:
    """Changes with the name or the contents of any file that ingesting reads."""
    files = []
    for setting, path in readable.inputs().items():
        names = [str(file.relative_to(Path(path).parent)) for file in files_read(readable, setting)]
        files.append([setting, [(name, checksum((Path(path).parent / name).open("rb"))) for name in names]])
    return fingerprint(files)


def _download(source: Location, folder: Location) -> Location:
    source.copy(folder / source.name)
    if folder.name == "questions" and source.is_file():
        for name in source.parent.entries(recursive=False):
            if name.partition(".")[0] == "qrels":
                (source.parent / name).copy(folder / name)
    return folder / source.name


def files_read(config: Config, setting: str) -> list[Path]:
    """The files that ingesting reads for one input on this disk. Each lies under the input's parent."""
    path, passage_columns = Path(getattr(config, setting)), renamed(layouts.PASSAGE, config.corpus_columns)
    if setting == "corpus":
        files = corpus_files(path, passage_columns)
        return list(dict.fromkeys([*(source.path for source in files.read), *files.unopened]))
    if setting != "questions":
        return [path]
    sources = layouts.question_sources(path, passage_columns, renamed(layouts.QUESTION, config.question_columns))
    sources += [] if config.qrels else layouts.qrels_beside(path)
    return list(dict.fromkeys(source.path for source in sources))
