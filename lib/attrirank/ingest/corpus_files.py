"""Decides which files of a corpus are read, and as what, and gives each document its id."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from attrirank.errors import InputError
from attrirank.hashing import checksum
from attrirank.ingest import layouts
from attrirank.ingest.documents.readers.akoma_ntoso import is_other_xml
from attrirank.ingest.listing import ARCHIVE, OUTPUT_REASON, archived, is_collection, list_sources, nothing_to_read
from attrirank.ingest.output_formats import is_output
from attrirank.ingest.rows import Columns
from attrirank.ingest.sources import DOCUMENT_KINDS, TABLE_KINDS, Source

_ABOUT_THE_DATA = ("readme", "license", "licence")
_CONVERTIBLE = dict.fromkeys([".doc", ".rtf", ".odt", ".wpd"], "DOCX") | dict.fromkeys([".xls", ".ods"], "xlsx")
_QUESTIONS = "questions or qrels"


@dataclass
class CorpusFiles:
    """Every visible file is in exactly one of these."""

    read: list[Source] = field(default_factory=list)
    passed_over: list[tuple[Source, str]] = field(default_factory=list)
    """Each with the reason."""
    unopened: dict[Path, str] = field(default_factory=dict)
    """Archives that cannot be read, each with the error."""


def corpus_files(path: Path, columns: Columns) -> CorpusFiles:
    """A file that is named is read whatever its name. Of a folder, only documents and tables of passages are."""
    files = CorpusFiles()
    for source in _unpacked(list_sources(path), files.unopened):
        try:
            reason = _reason_to_pass_over(source, path, columns)
        except InputError:
            reason = ""  # reading it will name the cause
        if reason:
            files.passed_over.append((source, reason))
        else:
            files.read.append(source)
    if not files.read:  # questions may bring their passages
        files.read = [s for s, why in files.passed_over if why == _QUESTIONS and not layouts.is_qrels(s, path)]
        files.passed_over = [(source, why) for source, why in files.passed_over if source not in files.read]
    if not files.read and not files.unopened:
        reasons = dict.fromkeys(why for _, why in files.passed_over)
        error = nothing_to_read(path, (*TABLE_KINDS, *DOCUMENT_KINDS, ARCHIVE))
        raise InputError(f"{error}. Passed over: {'; '.join(reasons)}" if reasons else error)
    return files


def _unpacked(sources: list[Source], unopened: dict[Path, str]) -> Iterator[Source]:
    for source in sources:
        try:
            yield from archived(source.path) if source.kind == ARCHIVE and not source.member else [source]
        except InputError as error:
            unopened[source.path] = str(error)


def _reason_to_pass_over(source: Source, root: Path, columns: Columns) -> str:
    is_chosen = is_collection(root)
    if is_chosen and not source.path.is_file():
        return "a broken link, or no plain file"
    if is_chosen and source.stem.lower() in _ABOUT_THE_DATA:
        return "a README or licence, by its name (rename it, if it is a part of the corpus)"
    if is_chosen and layouts.is_qrels(source, root):
        return _QUESTIONS
    if source.kind in _CONVERTIBLE:
        return f"a {source.kind} file (save it as {_CONVERTIBLE[source.kind]})"
    if source.kind == ARCHIVE:
        return "an archive within an archive (unpack it)"
    if source.kind not in TABLE_KINDS + DOCUMENT_KINDS:
        return "a kind of file that is not read"
    if is_chosen and is_output(source, root):
        return OUTPUT_REASON
    if source.kind == ".xml" and is_other_xml(source):
        return "XML that is not Akoma Ntoso"
    is_table = is_chosen and layouts.is_table(source, columns, layouts.QUESTION)
    return _QUESTIONS if is_table and layouts.holds_questions(source, columns, layouts.QUESTION) else ""


def document_ids(documents: Sequence[tuple[Source, Path]]) -> dict[Source, str]:
    """A document, given with the path that it was found under, is named after its file.

    Namesakes that are not copies get as much of their folders and suffixes as tells them apart.
    """
    ways: list[Callable[[Source, Path], PurePath]] = [
        lambda source, root: source.within(root).with_name(source.stem),
        lambda source, root: source.within(root),
        lambda source, root: source.within(root.parent).with_name(source.stem),
        lambda source, root: PurePath(source.path, source.member),
    ]
    namesakes = defaultdict(list)
    for source, root in documents:
        namesakes[source.stem].append((source, root))
    ids: dict[Source, str] = {}
    for stem, group in namesakes.items():
        names = [stem] * len(group)
        if len(group) > 1 and len({_checksum(source) for source, _ in group}) > 1:
            for way in ways:
                if len(set(names := [way(source, root).as_posix() for source, root in group])) == len(group):
                    break
        ids |= {source: name for (source, _), name in zip(group, names, strict=True)}
    return ids


def _checksum(source: Source) -> str:
    try:
        with source.open() as stream:
            return checksum(stream)
    except InputError:
        return str(source)  # reading it will name the cause
