"""Writes small documents in each format, and reads them back as passages."""

import re
import zipfile

from attrirank.citations.references import reference_of
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.documents.blocks import Document
from attrirank.ingest.documents.readers.plain import text_blocks
from attrirank.ingest.documents.splitting import split_document

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def read(path):
    return list(CorpusReader([path]).passages())


def numbered(rows):
    return {row["paragraph"]: row["text"] for row in rows if row["paragraph"]}


def references(rows):
    return {reference_of(row): row["text"] for row in rows}


def letters(text):
    return re.sub(r"[\W\d]", "", text)


def split_text(text):
    return split_document(Document(text_blocks(text)))


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def item(text, number=1, level=0, more=""):
    """A paragraph's content, in the list `number`."""
    return f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>{more}</w:pPr>{run(text)}'


def word_list(number, *levels):
    """A list and its definition. Each level is a format and a pattern."""
    defined = "".join(
        f'<w:lvl w:ilvl="{place}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{pattern}"/></w:lvl>'
        for place, (style, pattern) in enumerate(levels)
    )
    return f'<w:abstractNum w:abstractNumId="{number}">{defined}</w:abstractNum>{list_of(number, number)}'


def list_of(number, definition, *restarted):
    starts = "".join(f'<w:lvlOverride w:ilvl="{n}"><w:startOverride w:val="1"/></w:lvlOverride>' for n in restarted)
    return f'<w:num w:numId="{number}"><w:abstractNumId w:val="{definition}"/>{starts}</w:num>'


def write_docx(path, paragraphs, **parts):
    body = "".join(text if text.startswith("<w:tbl>") else f"<w:p>{text}</w:p>" for text in paragraphs)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {"document": f"<w:body>{body}</w:body>"}).items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {WORD}>{content}</w:{name}>")
    return path


def pdf_text(text, y, x=72, size=11):
    return b"BT /F %d Tf %d %d Td (%s) Tj ET\n" % (size, x, y, re.sub(r"([()])", r"\\\1", text).encode("cp1252"))


def pdf_lines(lines, top=700):
    return b"".join(pdf_text(line, top - 14 * place) for place, line in enumerate(lines))


PICTURE = b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x80 EI Q\n"


def write_pdf(path, *pages):
    """The smallest PDF with these pages' contents; PDFium rebuilds the table of offsets that it leaves out."""
    font = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    kids = b" ".join(b"%d 0 R" % (3 + 2 * place) for place in range(len(pages)))
    objects = [b"<< /Type /Catalog /Pages 2 0 R >>", b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages))]
    for content in pages:
        page = b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R "
        page += b"/Resources << /Font << /F %s >> >> >>"
        objects += [
            page % (len(objects) + 2, font),
            b"<< /Length %d >>\nstream\n%s\nendstream" % (len(content), content),
        ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + b"trailer << /Root 1 0 R >>\n%%EOF")
    return path


WRITERS = {
    "txt": lambda path, lines: path.write_text("\ufeff" + "\r\n".join(lines).replace(". ", ".\xa0\xa0"), "utf-8"),
    "md": lambda path, lines: path.write_text("# " + "\n\n".join(lines), "utf-8"),
    "html": lambda path, lines: path.write_text(
        "<style>p {}</style><script>1. x</script>" + "".join(f"<p>{line.replace(' ', chr(10))}" for line in lines),
        "utf-8",
    ),
    "xml": lambda path, lines: path.write_text(f"<akomaNtoso><p>{'</p><p>'.join(lines)}</p></akomaNtoso>", "utf-8"),
    "docx": lambda path, lines: write_docx(path, map(run, lines)),
    "pdf": lambda path, lines: write_pdf(path, pdf_lines(lines)),
}
