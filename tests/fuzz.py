"""Fuzzes the citation parser, the splitters and the readers of documents.

pip install atheris && python tests/fuzz.py -max_total_time=60
"""

import sys
import tempfile
import time
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["attrirank"]):
    from document_files import item, list_of, pdf_text, run, split_text, word_list, write_docx, write_pdf

    from attrirank.citations.markers import read_citations, strip_citations
    from attrirank.errors import InputError
    from attrirank.ingest.corpus import CorpusReader
    from attrirank.text.sentences import sentence_spans

PIECES = [*'[]().,-–;:!?。 \n\t"“”§1a', "\n\n", "Doc ", "Docs", " and ", "12", "999", "v.", "\n1. ", "\n2. ", "\n[3] "]
PIECES += ["FOR THESE REASONS, THE COURT", "\nDISSENTING OPINION OF JUDGE\n", "CASE OF A v. B\n", "Source: ", "Art."]
PIECES += [
    "\nArticle 1\n",
    "\nArticle 2\n",
    "\n(1) ",
    "\n1.1 ",
    "\n1.2 ",
    "\nANNEX\n",
    "\nBetween\n",
    "\nv\n",
    "\nLORD A:\n",
]
PIECES += ["\nIn Case C-1/2\n", "Whereas", "\nJUSTICE AB, ", "dissenting.", "THE KING", "on the application of", "z"]

HTML = [
    f"<{slash}{tag}>"
    for tag in ["p", "table", "tr", "td", "ol", "ul", "li", "sup", "pre", "h1", "blockquote", "nav", "br"]
    for slash in ("", "/")
]
HTML += ['<a href="#n">', '<p id="n">', '<p id="point1">', '<p class="note">', "</a>", "1", "2.", "z. ", "\n"]
XML = [
    "paragraph",
    "num",
    "p",
    "heading",
    "level",
    "section",
    "tr",
    "td",
    "embeddedStructure",
    "authorialNote",
    "attachment",
    "sup",
    "br",
    "judgment",
]
WORD = [item("z.", number, level) for number in range(4) for level in (-1, 0, 1, 2, 9)]
WORD += [item("", more="<w:rPr><w:del/></w:rPr>"), run("1.\t"), run("2. z."), "", run("ANNEX", "<w:b/>")]
WORD += ['<w:r><w:footnoteReference w:id="1"/></w:r>', '<w:fldSimple w:instr="LISTNUM 1 \\l 0 \\s 9999"/>']
WORD += [
    f"<w:tbl><w:tr><w:tc><w:p>{cell}</w:p></w:tc><w:tc><w:p>{run('z')}</w:p></w:tc></w:tr></w:tbl>" for cell in WORD
]
LISTS = word_list(1, ("decimal", "%1."), ("upperRoman", "%9%2"), ("bullet", "")) + list_of(2, 1, 0, 99) + list_of(3, 7)
SCRATCH = tempfile.TemporaryDirectory()


def letters(texts):
    return "".join("".join(texts).split())


def parse(text):
    started = time.process_time()
    assert set(read_citations(text, 3).positions) <= {0, 1, 2}
    assert len(strip_citations(text)) <= len(text)
    assert letters(text[start:end] for start, end in sentence_spans(text)) == letters([text])
    passages = split_text(text).passages
    assert len({passage.name for passage in passages}) == len(passages)
    assert letters(passage.text for passage in passages).count("z") == text.count("z")
    return time.process_time() - started


def chosen(pieces, data):
    return [pieces[byte % len(pieces)] for byte in data]


def xml_of(data):
    """Well-formed, so that the reader is tried and not the XML parser."""
    text, opened = "", []
    for piece in chosen([*XML, "/", "/", "/", "/", "1.", "z "], data):
        if piece in XML:
            opened.append(piece)
        text += f"<{piece}>" if piece in XML else piece if piece != "/" else f"</{opened.pop()}>" if opened else ""
    return f"<judgment>{text}{''.join(f'</{tag}>' for tag in reversed(opened))}</judgment>"


def pdf_pages(data):
    for page in data.split(b"\xff")[:5]:
        lines = zip(chosen(["1", "2. z.", "z-", "-", "Article 1", "___", "Page 2", " "], page), page[1:], strict=False)
        yield b"".join(pdf_text(text, 3 * place, 40 * (place % 3), 4 * (place % 4)) for text, place in lines)


def read_document(kind, data, text):
    path = Path(SCRATCH.name, f"a.{kind}")
    if kind == "docx":
        write_docx(
            path,
            chosen(WORD, data),
            numbering=LISTS,
            footnotes=f'<w:footnote w:id="1"><w:p>{WORD[6]}</w:p></w:footnote>',
        )
    elif kind == "pdf":
        write_pdf(path, *pdf_pages(data))
    else:
        content = {"html": "".join(chosen(HTML, data)), "xml": xml_of(data)}.get(kind, text)
        path.write_text(content, "utf-8")
    try:
        rows = list(CorpusReader([path]).passages())
    except InputError as error:
        assert "already belongs" not in str(error)
        return
    if kind == "xml" or (kind == "html" and "<nav>" not in content):
        assert sum(row["text"].count("z") for row in rows) == content.count("z")


def one_input(data):
    text = "".join(PIECES[byte % len(PIECES)] if byte > 127 else chr(byte) for byte in data)
    if data and data[0] < 96:
        read_document(["html", "xml", "docx", "pdf", "md"][data[0] % 5], data[1:], text[1:])
        return
    parse(text)
    if text and hash(data) % 50 == 0:  # a text that repeats is what makes a pattern backtrack
        short, long = (parse(text * (size // len(text) + 1)) for size in (3000, 24_000))
        assert long < 24 * short + 0.05, (short, long)


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
