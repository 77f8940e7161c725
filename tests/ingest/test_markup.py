"""HTML and Akoma Ntoso. All of it is model-written."""

import pytest
from document_files import numbered, read, references

from attrirank import InputError


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(folder / name)


def row(label, text):
    return f"<table><tr><td><p>{label}</p></td><td><p>{text}</p></td></tr></table>"


def test_lists_number_paragraphs(tmp_path):
    page = '<ol start="7"><li><p>A &amp; B.<ul><li>x</ul><ol type=a><li>y;</ol><li value=9>C.<li>D.</ol>'
    assert numbered(saved(tmp_path, "a.html", page)) == {"7": "A & B.\nx\na. y;", "9": "C.", "10": "D."}


def test_a_number_in_a_cell_of_its_own_numbers_a_paragraph(tmp_path):
    law = "<p>‘Charges</p><p>1. All pay.</p><p>2. Notice is given.’</p>"
    ruling = "<p>On those grounds, the Court hereby rules:</p>" + "".join(row(f"{n}.", "Void.") for n in range(1, 6))
    rows = saved(tmp_path, "a.html", row(1, "It appeals.") + row(2, "The law says:") + law + row(3, "No.") + ruling)
    assert numbered(rows) == {
        "1": "It appeals.",
        "2": "The law says:\n‘Charges\n1. All pay.\n2. Notice is given.’",
        "3": "No.",
    }
    assert rows[-1]["part"] == "operative part"


def test_a_note_mark_stays_apart_from_a_figure_and_the_note_joins_its_paragraph(tmp_path):
    page = '<p>1. It is 500<sup><a href="#n1">1</a></sup> crowns under section 12<sup>2</sup>, on the 1<sup>st</sup>.'
    rows = saved(tmp_path, "a.html", page + '<p>2. So.<ol><li id="n1">In gold.</ol>')
    assert numbered(rows) == {"1": "It is 500 ¹ crowns under section 12 ², on the 1st.\n1. In gold.", "2": "So."}


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ('<meta charset="windows-1252">', "cp1252"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">', "cp1252"),
        ('<meta charset="windows-1252">', "utf-8"),
        ("", "utf-16"),
        ("", "utf-8-sig"),
    ],
)
def test_a_declared_encoding_is_read(tmp_path, head, encoding):
    page = f"<html><head>{head}<title>Tug Act</title></head><body><nav>Home</nav><p>The owner’s fine is £500."
    assert references(saved(tmp_path, "a.html", page.encode(encoding))) == {"Tug Act": "The owner’s fine is £500."}


@pytest.mark.parametrize("opening", ["<font>", "<div>", "<table><tr><td>", "</html>"])
def test_a_page_whose_tags_are_never_closed_loses_nothing(tmp_path, opening):
    rows = saved(tmp_path, "a.html", f"{opening}Word. " * 3000)
    assert sum(row["text"].count("Word.") for row in rows) == 3000


def test_a_judgment_has_its_publishers_title_numbers_and_notes(tmp_path):
    quoted = "<block><embeddedStructure><paragraph><num>2.</num><p>Law.</p></paragraph></embeddedStructure></block>"
    note = '<authorialNote marker="1"><p>In gold.</p></authorialNote>'
    xml = f"""<akomaNtoso xmlns="http://docs.oasis-open.org/legaldocml/ns/akn/3.0"><judgment>
      <meta><FRBRWork><FRBRname value="Tug v Board"/></FRBRWork></meta><judgmentBody>
      <paragraph eId="para_1"><num>1.</num><intro><p>It paid 500{note} <b>cr</b>owns:</p></intro>{quoted}</paragraph>
      <level><content><p>Costs</p></content></level>
      <paragraph eId="para_2"><num>2.</num><subparagraph><num>(a)</num><p>None.</p></subparagraph></paragraph>
      </judgmentBody><attachments><attachment><p>The fees.</p></attachment></attachments></judgment></akomaNtoso>"""
    assert references(saved(tmp_path, "a.xml", xml)) == {
        "Tug v Board, § 1": "It paid 500 ¹ crowns:\n2. Law.\n¹ In gold.",
        "Tug v Board, § 2": "Costs\n(a) None.",
        "Tug v Board, annex": "The fees.",
    }


def test_an_act_is_cited_by_section(tmp_path):
    inner = "".join(f"<subsection><num>({n})</num><content><p>Pay {n}.</p></content></subsection>" for n in (1, 2))
    sections = "".join(f"<section><num>{n}</num><heading>Fees</heading>{inner}</section>" for n in (1, 2))
    xml = f"<akomaNtoso><act><preface><p><shortTitle>Tugs Act</shortTitle></p></preface>{sections}</act></akomaNtoso>"
    found = references(saved(tmp_path, "a.akn", xml))
    assert (found["Tugs Act, section 2(1)"], found["Tugs Act, section 2(2)"]) == ("Section 2\nFees\nPay 1.", "Pay 2.")


def test_xml_brings_in_no_other_file(tmp_path):
    (tmp_path / "private").write_text("Private.")
    xml = f'<!DOCTYPE judgment [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]><judgment><p>&e;</p></judgment>'
    with pytest.raises(InputError, match="not well-formed"):
        saved(tmp_path, "a.xml", xml)


def test_a_number_that_the_publisher_marks_within_the_line_is_taken(tmp_path):
    page = "".join(f'<p><a name="point{n}">{n}</a>&nbsp;&nbsp;eBay pays.<p>{n + 1}. Law.' for n in (1, 2))
    rows = saved(tmp_path, "a.html", page + "<p>On those grounds, the President of the Court hereby orders:<p>1. Pay.")
    assert numbered(rows) == {"1": "eBay pays.\n2. Law.", "2": "eBay pays.\n3. Law."}
