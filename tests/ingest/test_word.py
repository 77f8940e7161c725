"""Word's files. All are model-written."""

import pytest
from document_files import item, list_of, numbered, read, references, run, word_list, write_docx

from attrirank.ingest.documents.readers.word import read_word
from attrirank.ingest.sources import Source

LIST = word_list(1, ("decimal", "%1."), ("lowerLetter", "(%2)"), ("lowerRoman", "%1.%2.%3"))


@pytest.fixture
def shown(tmp_path):
    def lines(paragraphs, **parts):
        path = write_docx(tmp_path / "a.docx", paragraphs, **{"numbering": LIST} | parts)
        return [block.text for block in read_word(Source(path)).blocks]

    return lines


def test_levels_count_and_start_again_as_word_shows_them(shown):
    found = shown([item("x", level=level) for level in (0, 1, 1, 2, 2, 0, 1)])
    assert found == ["1. x", "(a) x", "(b) x", "1.b.i x", "1.b.ii x", "2. x", "(a) x"]


def test_lists_of_one_definition_share_a_count_unless_one_restarts_it(shown):
    numbering = LIST + list_of(2, 1) + list_of(3, 1, 0) + list_of(4, 1, 0, 1)
    found = shown([item("x", *used) for used in [(1,), (2,), (3,), (3,), (4, 1), (4,), (0,)]], numbering=numbering)
    assert found == ["1. x", "2. x", "1. x", "2. x", "(a) x", "3. x", "x"]


def test_a_style_inherits_its_list(shown):
    styles = '<w:style w:styleId="A"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    styles += '<w:style w:styleId="B"><w:basedOn w:val="A"/></w:style>'
    styles += '<w:style w:styleId="C"><w:basedOn w:val="C"/></w:style>'
    found = shown([f'<w:pPr><w:pStyle w:val="{name}"/></w:pPr>{run("x")}' for name in "ABC"], styles=styles)
    assert found == ["1. x", "2. x", "x"]


def test_a_deleted_paragraph_and_a_section_break_take_no_number(shown):
    deleted = item("", more="<w:rPr><w:del/></w:rPr>") + "<w:del><w:r><w:delText>gone</w:delText></w:r></w:del>"
    assert shown([item("x"), deleted, item("y"), item("", more="<w:sectPr/>"), item("z")]) == ["1. x", "2. y", "3. z"]


def test_fields_tags_and_hyphens_are_text_and_hidden_runs_are_not(shown):
    field = "<w:r><w:instrText> SEQ level0 </w:instrText></w:r><w:r><w:t>5</w:t></w:r>"
    rest = "<w:smartTag><w:r><w:t>. Non</w:t><w:noBreakHyphen/><w:t>stop</w:t></w:r></w:smartTag>"
    assert shown([field + rest + run("secret", "<w:vanish/>")]) == ["5. Non-stop"]


@pytest.mark.parametrize("instruction", ["AUTONUM", "LISTNUM LegalDefault \\l 1"])
def test_fields_that_keep_no_result_are_counted(shown, instruction):
    field = '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>{}</w:instrText><w:fldChar w:fldCharType="end"/></w:r>'
    assert shown([field.format(instruction) + run("x")] * 2) == ["1. x", "2. x"]


def test_typed_numbers_in_quotations_and_tables_do_not_replace_automatic_ones(tmp_path):
    row = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("3.", "Tug", "£40"))
    law = [run(f"{number}. A constable may enter.") for number in range(1, 7)]
    table = f"<w:tbl><w:tr>{row}</w:tr></w:tbl>"
    write_docx(tmp_path / "a.docx", [item("The Act says:"), *law, item("It paid."), table, item("So.")], numbering=LIST)
    found = numbered(read(tmp_path))
    assert (list(found), found["2"], found["3"]) == (["1", "2", "3"], "It paid.\n3. | Tug | £40", "So.")


def test_a_number_that_the_author_used_twice_is_cited_as_such(tmp_path):
    paragraphs = [item(f"Text {n}.", 1 if n < 3 else 2) for n in range(15)]
    write_docx(tmp_path / "a.docx", paragraphs, numbering=LIST + list_of(2, 1, 0))
    found = references(read(tmp_path))
    assert [found["a, § 2"], found["a, § 2 (use 2 of that number)"], found["a, § 4"]] == [
        "Text 1.",
        "Text 4.",
        "Text 6.",
    ]


def test_a_note_stays_with_its_paragraph_and_apart_from_a_figure(tmp_path):
    mark = '<w:r><w:footnoteReference w:id="7"/></w:r>'
    notes = f'<w:footnote w:id="7"><w:p>{run("2. Disputed.")}</w:p></w:footnote>'
    raised = run("2", '<w:vertAlign w:val="superscript"/>')
    paragraphs = [
        item("It paid 500") + mark + run(" crowns:"),
        run("“So.”"),
        item("See section 12") + raised + run("."),
    ]
    write_docx(tmp_path / "a.docx", paragraphs, numbering=LIST, footnotes=notes)
    assert numbered(read(tmp_path)) == {"1": "It paid 500 ¹ crowns:\n“So.”\n¹ 2. Disputed.", "2": "See section 12 ²."}
