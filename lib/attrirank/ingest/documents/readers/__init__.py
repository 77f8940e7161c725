"""One reader a format. None knows how a court or a legislature numbers its text."""

from collections.abc import Callable

from attrirank.ingest.documents.blocks import Document
from attrirank.ingest.documents.readers.akoma_ntoso import read_akoma_ntoso
from attrirank.ingest.documents.readers.html import read_html
from attrirank.ingest.documents.readers.pdf import read_pdf
from attrirank.ingest.documents.readers.plain import read_markdown, read_text
from attrirank.ingest.documents.readers.word import read_word
from attrirank.ingest.sources import Source

READERS: dict[str, Callable[[Source], Document]] = {
    ".txt": read_text,
    ".md": read_markdown,
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".xml": read_akoma_ntoso,
    ".akn": read_akoma_ntoso,
    ".docx": read_word,
    ".pdf": read_pdf,
}
