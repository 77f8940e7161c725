"""Reads Akoma Ntoso, the XML in which courts and legislatures publish."""

import re
from dataclasses import replace

from lxml import etree

from attrirank.errors import InputError
from attrirank.ingest.documents.blocks import Block, Document, Role, numbered, raised, table_row, tidy, without_gaps
from attrirank.ingest.documents.readers.html import read_html
from attrirank.ingest.documents.readers.xml import Element, parse_xml
from attrirank.ingest.sources import Source

_ROOTS = ("akomaNtoso", "judgment", "act", "bill")
_LINES = ("p", "block", "num", "heading", "subheading", "crossHeading", "listIntroduction", "listWrapUp", "tocItem")
_QUOTATIONS = ("embeddedStructure", "quotedStructure")
_PROVISIONS = ("article", "section", "rule")
_ROLES = dict.fromkeys(["heading", "subheading", "crossHeading"], Role.HEADING) | {"tocItem": Role.TABLE}
_PARTS = {"attachment": "annex", "conclusions": "conclusions"}


def is_other_xml(source: Source) -> bool:
    """Whether a file begins as XML that is no document, such as a sitemap or a record of metadata."""
    root = re.search(r"<(?:[\w.-]+:)?([\w.-]+)", re.sub(r"(?s)<!--.*?(?:-->|$)", "", source.start(2**14)))
    return root is not None and root[1] not in (*_ROOTS, "html")


def read_akoma_ntoso(source: Source) -> Document:
    """A judgment's paragraphs are those that its publisher numbered."""
    with source.whole() as data:
        try:
            root = parse_xml(data.getvalue())
        except etree.XMLSyntaxError as error:
            raise InputError(f"{source} is not well-formed XML: {error.msg}") from None
    if root.tag == "html":
        return read_html(source)
    if root.tag not in _ROOTS:
        raise InputError(f"{source} is XML, but not Akoma Ntoso")
    for paragraph in _cited_paragraphs(root):
        paragraph.set("cited", "yes")
    return Document(_blocks(root, 0), _title(root))


def _title(root: Element) -> str:
    name = root.find(".//FRBRWork/FRBRname")
    titles = [name.get("value", "")] if name is not None and _is_judgment(root) else []
    for path in (".//proprietary/title", ".//shortTitle", ".//preface//docTitle"):
        titles += [tidy("".join(map(str, element.itertext()))) for element in root.iterfind(path)]
    return next(filter(None, titles), "")


def _is_judgment(root: Element) -> bool:
    return root.tag == "judgment" or root.find("judgment") is not None


def _cited_paragraphs(root: Element) -> list[Element]:
    """The outermost, less the lists between them where the paragraphs have ids such as para_37."""
    within = ("paragraph", "attachment", "header", "authorialNote", "table", *_QUOTATIONS)
    paragraphs = list(root.iter("paragraph")) if _is_judgment(root) else []
    outermost = [paragraph for paragraph in paragraphs if next(paragraph.iterancestors(*within), None) is None]
    has_ids = any(paragraph.get("eId", "").startswith("para_") for paragraph in outermost)
    cited, in_list = [], False
    for paragraph in outermost:
        if not has_ids or paragraph.get("eId", "").startswith("para_"):
            cited.append(paragraph)
            in_list = False
        elif re.fullmatch(r"[0-9]+\.", number := paragraph.findtext("num") or ""):
            in_list |= number == "1."
            cited += [] if in_list or not cited else [paragraph]  # a number that is used twice has its id only once
    return cited


def _blocks(element: Element, level: int) -> list[Block]:
    if element.tag == "meta":
        return []
    if element.tag == "tr":
        return table_row(_blocks(cell, level) for cell in element)
    if element.tag in _LINES or any((text or "").strip() for text in [element.text, *(c.tail for c in element)]):
        return _lines(element, level)
    label = element[0] if len(element) and element[0].tag == "num" else None
    inner = level + (label is not None and element.tag not in _PROVISIONS)
    blocks = [block for child in element if child is not label for block in _blocks(child, inner)]
    if element.tag == "level" and len(blocks) == 1 and blocks[0].role is Role.TEXT and len(blocks[0].text) < 120:
        blocks[0].role = Role.HEADING  # how the National Archives write a heading between paragraphs
    if label is not None:
        blocks = _under_label(element, _lines(label, level), blocks, level)
    if blocks and element.tag in _PARTS:
        blocks[0].opens = _PARTS[element.tag]
    return blocks


def _under_label(element: Element, label: list[Block], blocks: list[Block], level: int) -> list[Block]:
    if not label:
        return blocks
    number, *notes = label
    if element.tag in _PROVISIONS:
        named = f"{element.tag.title()} {number.text.rstrip('.')}" if number.text[0].isdigit() else number.text
        return [Block(named, role=Role.HEADING), *notes, *blocks]
    if not blocks or blocks[0].number or blocks[0].role is Role.NOTE or (blocks[0].is_heading and len(blocks) > 1):
        blocks = [Block(""), *blocks]
    role = Role.PARAGRAPH if element.get("cited") else blocks[0].role
    return [replace(numbered(number.text, blocks[0]), level=level, role=role), *notes, *blocks[1:]]


def _lines(element: Element, level: int) -> list[Block]:
    """Running text, with the quotations and notes that it holds."""
    blocks: list[Block] = []
    notes: list[Block] = []
    words: list[str] = []

    def end_line() -> None:
        if text := without_gaps("".join(words)):
            blocks.append(Block(text, level=level, role=_ROLES.get(element.tag, Role.TEXT)))
        words.clear()

    def read(inline: Element) -> None:
        is_raised = inline.tag == "sup" or "vertical-align:super" in inline.get("style", "")
        words.append(raised(inline.text or "") if is_raised else inline.text or "")
        for child in inline:
            if child.tag == "authorialNote":
                mark = raised(child.get("marker", ""))
                words.append(mark)
                text = " ".join(block.text for block in _blocks(child, level))
                notes.append(Block(tidy(f"{mark} {text}"), role=Role.NOTE))
            elif child.tag in (*_QUOTATIONS, "subFlow"):
                end_line()
                quoted = _blocks(child, level + 1)
                blocks.extend(b if b.role is Role.NOTE else replace(b, role=Role.QUOTATION) for b in quoted)
            elif child.tag in ("br", "eol"):
                end_line()
            else:
                gap = " " if child.tag in ("marker", *_LINES) else ""  # a marker is a tab
                words.append(gap)
                read(child)
                words.append(gap)
            words.append(child.tail or "")

    read(element)
    end_line()
    return blocks + [note for note in notes if note.text]
