"""Checks a corpus, and writes it as one Parquet file."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from attrirank.commands.outputs import OutputFile
from attrirank.errors import InputError
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.output_formats import CORPUS, CORPUS_COMPRESSION
from attrirank.ingest.sources import DOCUMENT_KINDS, TABLE_KINDS, Source
from attrirank.logs import logger
from attrirank.schemas import PASSAGES


def write_corpus(paths: Sequence[Path], out: Path, columns: str = "") -> dict[str, int]:
    """Name what was not read or not understood, and return the corpus's counts."""
    output_file = OutputFile(out, [CORPUS], paths)
    if Source(out).kind != ".parquet" and Source(out).kind in TABLE_KINDS + DOCUMENT_KINDS:
        raise InputError(f"The output is Parquet, so {out.name} would mislead. End its name in .parquet.")
    reader = CorpusReader(paths, columns)
    with output_file.atomic_write() as path, pq.ParquetWriter(path, PASSAGES, compression=CORPUS_COMPRESSION) as writer:
        for rows in reader.tables(8192):
            writer.write_table(rows)
    for line in reader.account.lines():
        logger.info(line)
    return {"passages": len(reader.ids), **reader.counts}
