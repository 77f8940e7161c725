"""Reads a corpus from tables and whole documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Self

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.errors import InputError
from attrirank.ingest import layouts
from attrirank.ingest.batches import read_batches
from attrirank.ingest.corpus_files import corpus_files, document_ids
from attrirank.ingest.documents.readers import READERS
from attrirank.ingest.documents.splitting import split_document
from attrirank.ingest.hashes import HashIndex
from attrirank.ingest.ingest_report import Account
from attrirank.ingest.passage_rows import brought_passages, paragraph_id, passage_row
from attrirank.ingest.rows import SourceRow, renamed
from attrirank.ingest.sources import Source
from attrirank.ingest.streams import python_values, resized
from attrirank.schemas import PASSAGES, Row, table

_CONTENT = ("title", "text")  # what a repeat has the same
_content_of = itemgetter(*_CONTENT)


class CorpusReader:
    """Streams a corpus as tables, keeping only its ids in memory. `columns` is the setting `corpus_columns`."""

    def __init__(self, paths: Sequence[Path], columns: str = "") -> None:
        self._paths, self._columns = paths, renamed(layouts.PASSAGE, columns)
        self.ids = HashIndex()
        """Each id read so far, with a hash of its passage."""
        self.account = Account()

    @classmethod
    def of(cls, config: Config) -> Self:
        """The reader of a run's corpus, or else of the passages that its questions bring."""
        return cls([Path(config.corpus or config.questions)], config.corpus_columns)

    @property
    def counts(self) -> Counter[str]:
        """Of the last reading."""
        return self.account.counts

    def tables(self, size: int) -> Iterator[pa.Table]:
        """The passages, `size` at a time."""
        return resized(
            (table(PASSAGES, rows) if isinstance(rows, list) else rows for rows in self._read()), repeat(size)
        )

    def passages(self) -> Iterator[Row]:
        """Each passage."""
        for rows in self._read():
            yield from rows if isinstance(rows, list) else rows.to_pylist()

    def _read(self) -> Iterator[pa.Table | list[Row]]:
        """From the start. Empty passages and exact repeats are skipped and counted.

        A bad file does not stop the reading: the error at the end names every one.
        """
        self.ids, self.account = HashIndex(), Account()
        problems: list[str] = []
        for source, name in self._sources(problems):
            try:
                yield from self._table(source) if name is None else [list(self._new(self._document(source, name)))]
                self.counts["files_read"] += 1
            except InputError as error:
                problems.append(str(error))
        if len(problems) > 1:
            problems.insert(0, f"{len(problems):,} files cannot be read. Mend them, or move them out of the corpus.")
        if problems or not self.ids:
            raise InputError("\n".join(problems) or f"There are no passages in {', '.join(map(str, self._paths))}")

    def _new(self, placed: Iterator[tuple[str, Row]]) -> Iterator[Row]:
        for place, passage in placed:
            passage_id, content = passage["passage_id"], hash(_content_of(passage))
            if not passage["text"]:
                self.counts["empty_passages"] += 1
            elif not passage_id:
                raise InputError(f"{place}: the passage needs an id, or a case_id and a paragraph_number")
            elif (earlier := self.ids.get(passage_id)) is None:
                self.ids.add(passage_id, content)
                yield passage
            elif earlier == content:
                self.counts["repeated_passages"] += 1
            else:
                raise InputError(f"{place}: the id {passage_id} already belongs to a different passage")

    def _sources(self, problems: list[str]) -> Iterator[tuple[Source, str | None]]:
        """Each file to read, and its id if it is a document."""
        found = []
        for path in self._paths:
            files = corpus_files(path, self._columns)
            problems += files.unopened.values()
            for source, reason in files.passed_over:
                self.account.pass_over(source, reason)
            found += [(source, path) for source in files.read]
        names = document_ids([pair for pair in found if not layouts.is_table(pair[0], self._columns, layouts.QUESTION)])
        yield from ((source, names.get(source)) for source, _ in found)

    def _table(self, source: Source) -> Iterator[pa.Table | list[Row]]:
        needed = [name for column in ("text", *layouts.BROUGHT) for name in self._columns[column]]
        for batch in read_batches(source, self._columns, needed):
            if (plain := batch.plain_passages()) is not None:
                ids, *content = (python_values(plain[name]) for name in ("passage_id", *_CONTENT))
                if self.ids.add_if_new(ids, map(hash, zip(*content, strict=True))):
                    yield plain
                    continue
            yield list(self._new((row.place, passage) for row in batch.rows() for passage in _passages_of(row)))

    def _document(self, source: Source, name: str) -> Iterator[tuple[str, Row]]:
        document, place = READERS[source.kind](source), str(source)
        split = split_document(document)
        self.account.note_scans(source, document.scanned_pages)
        self.account.note_doubt(source, split.doubt)
        if not split.passages:
            self.account.pass_over(source, "a document with no text")
            self.counts["files_read"] -= 1
        for cited in split.passages:
            names = {"passage_id": paragraph_id(name, cited.name), "doc_id": name, "title": split.title or name}
            citation = {"paragraph": cited.paragraph, "part": cited.part, "pinpoint": cited.pinpoint}
            yield place, names | citation | {"text": cited.text}


def _passages_of(row: SourceRow) -> list[Row]:
    if row.has("text"):
        return [passage_row(row)]
    if not any(map(row.has, layouts.BROUGHT)):
        raise row.error(f"there is no text (there is: {', '.join(row.values)}). Name it in corpus_columns.")
    return brought_passages(row)
