"""PDF files. Those that are written here are model-written."""

import re

import pytest
from document_files import PICTURE, numbered, pdf_lines, pdf_text, read, references, write_pdf

from attrirank import InputError
from attrirank.ingest.corpus import CorpusReader


@pytest.mark.parametrize("pages", [1, 3])
@pytest.mark.parametrize("stamp", ["", "Case 1:20-cv-7 Document 1 Page {} of 3"])
def test_a_scan_is_refused_whether_or_not_it_is_stamped(tmp_path, pages, stamp):
    write_pdf(tmp_path / "a.pdf", *(PICTURE + pdf_text(stamp.format(page), 760) for page in range(pages)))
    with pytest.raises(InputError, match=r"a\.pdf is a scan"):
        read(tmp_path)


def test_a_picture_is_named_and_stops_nothing_and_a_scan_with_a_text_layer_is_read(tmp_path):
    recognised = PICTURE + pdf_lines([f"{n}. The ferry company appeals against a harbour charge." for n in range(1, 9)])
    reader = CorpusReader([write_pdf(tmp_path / "a.pdf", recognised, PICTURE)])
    assert len(numbered(reader.passages())) == 8
    assert reader.account.lines()[1].endswith("a.pdf, page 2")


def test_running_headers_and_page_numbers_leave_the_text(tmp_path):
    bodies = [["1. It appeals.", "2. A claim lapses after"], ["nineteen weeks.", "3. It was late."], ["4. Dismissed."]]
    header = pdf_text("TUG v. BOARD", 770, 200)
    pages = (header + pdf_lines(body) + pdf_text(f"- {page} -", 40, 300) for page, body in enumerate(bodies, 1))
    assert references(read(write_pdf(tmp_path / "a.pdf", *pages))) == {
        "TUG v. BOARD, § 1": "It appeals.",
        "TUG v. BOARD, § 2": "A claim lapses after nineteen weeks.",
        "TUG v. BOARD, § 3": "It was late.",
        "TUG v. BOARD, § 4": "Dismissed.",
    }


def test_an_article_at_the_top_of_each_page_is_no_header(tmp_path):
    pages = (pdf_text(f"Article {n}", 760) + pdf_lines([f"The {ship} pays."]) for n, ship in [(1, "tug"), (2, "ferry")])
    assert [row["pinpoint"] for row in read(write_pdf(tmp_path / "a.pdf", *pages))] == ["Article 1", "Article 2"]


@pytest.mark.parametrize("are_drawn_first", [True, False])
def test_line_numbers_leave_the_text(tmp_path, are_drawn_first):
    lines = [f"the master of the {'x' * n} must take a pilot on board and" for n in range(1, 11)]
    numbers = [pdf_text(str(n + 1), 700 - 14 * n, 40) for n in range(10)]
    body = [pdf_text(line, 700 - 14 * n) for n, line in enumerate(lines)]
    content = b"".join(numbers + body if are_drawn_first else map(bytes.__add__, numbers, body, strict=False))
    assert [row["text"] for row in read(write_pdf(tmp_path / "a.pdf", content))] == [" ".join(lines)]


def test_a_narrow_column_gives_whole_sentences_and_whole_words(tmp_path):
    lines = [
        "The owner of a tanker pays compen-",
        "sation under the long-",
        "term plan of Anglo-",
        "Irish ports, and the",
    ]
    [row] = read(write_pdf(tmp_path / "a.pdf", pdf_lines([*lines, "long-term plan is law."])))
    assert row["text"] == (
        "The owner of a tanker pays compensation under the long-term plan of Anglo-Irish ports, "
        "and the long-term plan is law."
    )


def test_a_footnote_stays_out_of_the_sentence_and_with_its_paragraph(tmp_path):
    marked = b"BT /F 11 Tf 72 700 Td (1. The fine is 500) Tj /F 7 Tf 4 Ts (1) Tj /F 11 Tf 0 Ts ( crowns.) Tj ET\n"
    note = b"BT /F 6 Tf 72 90 Td 3 Ts (1) Tj /F 9 Tf 0 Ts ( Payable in gold only.) Tj ET\n"
    first = marked + pdf_text("2. A claim for pollution lapses after", 686) + note
    rows = read(write_pdf(tmp_path / "a.pdf", first, pdf_lines(["nineteen weeks.", "3. So."])))
    assert list(numbered(rows).values())[:2] == [
        "The fine is 500 ¹ crowns.\n¹ Payable in gold only.",
        "A claim for pollution lapses after nineteen weeks.",
    ]


def test_text_without_numbers_is_cited_by_its_printed_page(tmp_path):
    pages = (pdf_lines([f"The {ship} " + "pays a charge and " * 3] * 4 + ["leaves."]) for ship in ("tug", "ferry"))
    path = write_pdf(tmp_path / "a.pdf", *(page + pdf_text(str(n), 40, 300) for n, page in enumerate(pages, 41)))
    assert [row["pinpoint"] for row in read(path)] == ["page 41", "page 42"]


def test_a_real_opinion_has_its_name_parts_and_pages_and_no_furniture(public_data):
    rows = read(public_data / "us-pdfs/supreme-court-opinion.pdf")
    [row] = (row for row in rows if "flows into Louisiana, where it empties into the Mississippi" in row["text"])
    name = "TARRANT REGIONAL WATER DISTRICT v. HERRMANN ET AL."
    assert list(references([row])) == [f"{name}, opinion of the Court, pages 1–2"]
    assert not any(re.search("Cite as|DIST. v. HERRMANN|[a-z]- [a-z]", row["text"]) for row in rows)


def test_a_real_notice_in_columns_has_whole_sentences(public_data):
    text = "\n".join(row["text"] for row in read(public_data / "us-pdfs/federal-register-2020-17221.pdf"))
    assert "after takeoff from Soekarno-Hatta International Airport in Jakarta" in text
    assert not re.search("VerDate|jbell|Vol. 85, No. 152 /", text)
