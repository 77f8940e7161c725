"""Reads a PDF's text layer, and finds the pages that have none."""

import re
from typing import Any

from attrirank.errors import InputError
from attrirank.ingest.documents.blocks import Document, raised, without_gaps
from attrirank.ingest.documents.readers.pdf_headers_footers import Line, printed_numbers, without_furniture
from attrirank.ingest.documents.readers.pdf_paragraphs import paragraphs
from attrirank.ingest.sources import Source

_LINE = re.compile(r"[^\s\ufffe\x02][^\r\n\ufffe\x02]*[\ufffe\x02]?")  # PDFium's marks for a hyphen at a line's end
_DIGITS = re.compile("[0-9]+")
_LONGEST_STAMP = 250  # characters
_LARGE_PICTURE = 0.3  # of the page


def read_pdf(source: Source) -> Document:
    """A file whose every page is a scan is refused."""
    import pypdfium2

    pages, pictured = [], []
    with source.whole() as data:
        try:
            with pypdfium2.PdfDocument(data.getvalue()) as document:
                for page in document:
                    pages.append(_lines(page.get_textpage()))
                    pictured.append(_picture_share(page))
                    page.close()
        except pypdfium2.PdfiumError as error:
            raise InputError(f"{source} cannot be read as a PDF: {error}") from None
    bodies, furniture = without_furniture(pages)
    lengths = [sum(len(line.text) for line in body) for body in bodies]
    scans = [
        number
        for number, (length, share) in enumerate(zip(lengths, pictured, strict=True), 1)
        if (share and not length) or (share > _LARGE_PICTURE and length < _LONGEST_STAMP)
    ]
    if sum(lengths) == sum(lengths[number - 1] for number in scans):
        raise InputError(f"{source} is a scan, or has no text layer. Run OCR on it first.")
    headers = (line.text.strip("0123456789 ") for page in furniture for line in page)
    caption = next((header for header in headers if re.search(r" v\.? ", header)), "")
    return Document(paragraphs(bodies, printed_numbers(furniture)), caption=caption, scanned_pages=scans)


def _picture_share(page: Any) -> float:
    """How much of the page is covered by pictures. One inside a form has bounds in other units, so counts as large."""
    import pypdfium2

    width, height = page.get_size()
    share = 0.0
    for picture in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = picture.get_bounds()
        share += 1 if picture.level else (right - left) * (top - bottom) / max(1, width * height)
    return share


def _lines(text_page: Any) -> list[Line]:
    """In the order in which they were drawn, which is the order of reading wherever columns were typeset."""
    text = text_page.get_text_range()
    if len(text) != text_page.count_chars():  # a place in the text must be the place of a character on the page
        text = _characters(text_page)
    lines: list[Line] = []
    for match in _LINE.finditer(text):
        first, last = match.start(), match.start() + len(match[0].rstrip()) - 1
        boxes = [text_page.get_charbox(place, loose=True) for place in (first, (first + last) // 2, last)]
        heights = [top - bottom for _, bottom, _, top in boxes]
        size = sorted(heights)[1] if last - first > 8 else max(heights)
        baseline = boxes[heights.index(size)][1]
        shown = _with_raised_marks(text_page, match, size, baseline).replace("\ufffe", "-").replace("\x02", "-")
        if shown := without_gaps(shown.rstrip().removesuffix("\xad") + "-" * shown.rstrip().endswith("\xad")):
            left, right = boxes[0][0], boxes[2][2]
            is_turned = last - first > 3 and abs(boxes[2][1] - boxes[0][1]) > 2 * abs(right - left)
            _add(lines, Line(shown, left, right, baseline, size, is_turned))
    return lines


def _characters(text_page: Any) -> str:
    import pypdfium2

    codes = (pypdfium2.raw.FPDFText_GetUnicode(text_page, place) for place in range(text_page.count_chars()))
    return "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)


def _with_raised_marks(text_page: Any, line: re.Match[str], size: float, baseline: float) -> str:
    def marked(digits: re.Match[str]) -> str:
        def is_raised(place: int) -> bool:
            _, bottom, _, top = text_page.get_charbox(line.start() + place, loose=True)
            return bool(top - bottom < 0.85 * size and bottom > baseline + 0.15 * size)

        end = digits.end()
        while end > digits.start() and is_raised(end - 1):
            end -= 1
        return line[0][digits.start() : end] + raised(line[0][end : digits.end()])

    return _DIGITS.sub(marked, line[0]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _add(lines: list[Line], line: Line) -> None:
    """PDFium breaks a line at a raised mark, and the pieces belong together."""
    if lines and -1 < line.left - lines[-1].right < 2 * max(line.size, lines[-1].size):
        before = lines[-1]
        larger, smaller = (before, line) if before.size >= line.size else (line, before)
        if abs(line.baseline - before.baseline) < 0.6 * larger.size:
            is_mark = smaller.size < 0.85 * larger.size and smaller.baseline > larger.baseline
            texts = [raised(piece.text) if is_mark and piece is smaller else piece.text for piece in (before, line)]
            lines[-1] = Line(without_gaps(" ".join(texts)), before.left, line.right, larger.baseline, larger.size)
            return
    lines.append(line)
