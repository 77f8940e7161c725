"""Reads HTML, including EUR-Lex's, where a paragraph is a table with its number in the first cell."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lxml import etree
from w3lib.encoding import html_body_declared_encoding

from attrirank.errors import InputError
from attrirank.ingest.documents.blocks import Block, Document, Role, numbered, raised, table_row, without_gaps
from attrirank.ingest.documents.readers.counting import written
from attrirank.ingest.sources import Source

_BLOCKS = re.compile(
    "p|div|br|li|t[rdh]|h[1-6r]|blockquote|pre|section|article|table|d[tdl]|[ou]l|center|caption|figcaption|header|"
    "footer|aside|main|address|summary|body"
)
_UNSEEN = ("script", "style", "template", "title", "nav", "noscript", "select", "button", "svg")
_HEADING_CLASS = re.compile(r"title|heading|\b(?:s?ti)\b", re.IGNORECASE)
_NOTE_NAME = re.compile(r"note|\b_?(?:ftn|edn|fn)", re.IGNORECASE)
_NOTE_CLASS = re.compile(r"(?:foot|end)note|\b(?:c?oj-)note\b|^note$", re.IGNORECASE)
_RAISED = re.compile(r"\bsuper\b")
_PARAGRAPH_ID = re.compile(r"(?:point|para_?)[0-9]+")
_MARK = re.compile(r"[\s\[(*]*+[0-9]{0,4}[\s\])]*+")
_DEEPEST_TABLE = 50  # below it, rows are only lines


@dataclass
class _Open:
    """An element that has begun."""

    tag: str
    role: Role
    level: int
    is_seen: bool
    is_raised: bool = False
    keeps_lines: bool = False
    link: str = ""
    """The id that it links to."""
    may_be_mark: bool = False
    items: _List | None = None
    cells: list[list[Block]] | None = None


@dataclass
class _List:
    style: str
    count: int


@dataclass
class _Page:
    """Takes the parser's events. They come balanced, however the page was written."""

    open: list[_Open] = field(default_factory=lambda: [_Open("", Role.TEXT, 0, is_seen=True)])
    outputs: list[list[Block]] = field(default_factory=lambda: [[]])
    """The page's blocks, and those of each open cell."""
    words: list[str] = field(default_factory=list)
    number: tuple[str, int] | None = None
    """A list item's number and level wait for its text, which may lie in a block of its own."""
    is_paragraph: bool = False
    ids: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    referring: dict[str, str] = field(default_factory=dict)
    """For the id of each note, the text of the block that first refers to it."""
    notes: dict[str, list[Block]] = field(default_factory=lambda: defaultdict(list))
    last_referrer: str = ""
    title: str = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent, is_block = self.open[-1], bool(_BLOCKS.fullmatch(tag))
        if is_block:
            self._end_line()
        classes, name = attributes.get("class", ""), attributes.get("id") or attributes.get("name", "")
        element = _Open(
            tag,
            _role(tag, classes, parent.role) if is_block else parent.role,
            parent.level + (tag in ("ol", "ul")),
            parent.is_seen and tag not in _UNSEEN and "hidden" not in attributes,
            parent.is_raised or tag == "sup" or bool(_RAISED.search(f"{classes} {attributes.get('style', '')}")),
            parent.keeps_lines or tag == "pre",
            parent.link or attributes.get("href", "").partition("#")[2],
            parent.may_be_mark or (not is_block and bool(_NOTE_NAME.search(f"{classes} {name}"))),
            parent.items,
        )
        self.open.append(element)
        self.is_paragraph |= bool(_PARAGRAPH_ID.fullmatch(name))
        self.ids += [name] if name else []
        if tag in ("ol", "ul"):
            element.items = _List(attributes.get("type", "1"), _count(attributes, "start", 1)) if tag == "ol" else None
        elif tag == "li" and element.items and element.is_seen:
            count = _count(attributes, "value", element.items.count)
            self.number, element.items.count = (f"{written(count, element.items.style[:1])}.", element.level), count + 1
        elif tag == "tr" and len(self.outputs) < _DEEPEST_TABLE:
            element.cells = []
        elif tag in ("td", "th") and parent.cells is not None:
            self.outputs.append([])

    def end(self, _: str) -> None:
        if len(self.open) == 1:
            return
        if _BLOCKS.fullmatch(self.open[-1].tag):
            self._end_line()
        element, parent = self.open.pop(), self.open[-1]
        if element.cells is not None:
            self.outputs[-1] += table_row(element.cells)
        elif element.tag in ("td", "th") and parent.cells is not None:
            parent.cells.append(self.outputs.pop())
        elif element.tag == "li":
            self.number = None

    def data(self, text: str) -> None:
        element = self.open[-1]
        if not element.is_seen:
            self.title += text if element.tag == "title" and self.open[-2].tag == "head" else ""
            return
        is_mark = (element.is_raised or element.may_be_mark or _NOTE_NAME.match(element.link)) and _MARK.fullmatch(text)
        if is_mark and element.link and text.strip():
            self.marks.append(element.link)
        if element.is_raised or (is_mark and element.link):
            text = raised(text)
        first, *others = text.split("\n") if element.keeps_lines else [text]
        self.words.append(first)
        for line in others:
            self._end_line()
            self.words.append(line)

    def close(self) -> None:
        while len(self.open) > 1:
            self.end("")
        self._end_line()

    def blocks(self) -> list[Block]:
        blocks = []
        for block in self.outputs[0]:
            blocks.append(block)
            blocks += self.notes.pop(block.text.removeprefix(block.number).lstrip(), [])
        return blocks + [note for notes in self.notes.values() for note in notes]

    def _end_line(self) -> None:
        text, self.words = without_gaps("".join(self.words)), []
        if not text:
            return
        element = self.open[-1]
        block = Block(text, level=element.level, role=Role.PARAGRAPH if self.is_paragraph else element.role)
        if self.number:
            block = numbered(self.number[0], block)
            block.level, block.is_automatic = self.number[1] - 1, True
        referrer = next((self.referring.pop(name) for name in self.ids if name in self.referring), "")
        self.last_referrer = referrer or (self.last_referrer if block.role is Role.NOTE and not self.ids else "")
        if self.last_referrer:
            block.role = Role.NOTE
            self.notes[self.last_referrer].append(block)
        else:
            self.outputs[-1].append(block)
            self.referring |= {mark: text for mark in self.marks if mark not in self.referring}
        self.number, self.is_paragraph, self.ids, self.marks = None, False, [], []


def read_html(source: Source) -> Document:
    """A footnote that is linked to its mark moves up to it."""
    return html_document(source.text(html_body_declared_encoding), str(source))


def html_document(markup: str, name: str) -> Document:
    """`name` is for an error."""
    page: Any = _Page()
    parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
    etree.fromstring(markup.encode() or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"{name} cannot be read as HTML: {fatal[0].message}")
    title = without_gaps(page.title)
    return Document(page.blocks(), caption=title if " " in title else "")  # EUR-Lex has only a file's name there


def _role(tag: str, classes: str, inherited: Role) -> Role:
    if inherited in (Role.NOTE, Role.QUOTATION):
        return inherited
    if _NOTE_CLASS.search(classes):
        return Role.NOTE
    if tag == "blockquote":
        return Role.QUOTATION
    is_heading = re.fullmatch("h[1-6]", tag) or (tag == "p" and _HEADING_CLASS.search(classes))
    return Role.HEADING if is_heading else inherited if tag == "br" else Role.TEXT


def _count(attributes: Mapping[str, str], name: str, default: int) -> int:
    value = attributes.get(name, "").strip()
    return int(value) if re.fullmatch("[0-9]{1,6}", value) else default
