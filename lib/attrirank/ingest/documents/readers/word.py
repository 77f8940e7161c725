"""Reads DOCX as Word shows it: with its automatic numbers and its notes, and with tracked changes accepted."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lxml import etree

from attrirank.errors import InputError
from attrirank.ingest.documents.blocks import LABEL, Block, Document, Role, numbered, raised, table_row, without_gaps
from attrirank.ingest.documents.readers.counting import written
from attrirank.ingest.documents.readers.word_lists import (
    LEVELS,
    WordList,
    attribute,
    field_list,
    integer,
    is_on,
    left_indent,
    word_lists,
)
from attrirank.ingest.documents.readers.xml import Element, parse_xml
from attrirank.ingest.sources import Source

_MARKS = {"br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
_UNSHOWN = ("del", "moveFrom", "Fallback", "pPr", "rPr", "rt")
_NOTES = {"footnoteReference": ("footnote", "1"), "endnoteReference": ("endnote", "i")}
_ROLES = [("^toc", Role.TABLE), ("quot", Role.QUOTATION), ("head|title", Role.HEADING)]
_COUNTING_FIELD = re.compile(r'\s*(AUTONUM\w*|LISTNUM)\b\s*"?(\w*)', re.IGNORECASE)
_INDENT_STEP = 180  # an eighth of an inch
_LONGEST_INHERITANCE = 20


@dataclass(frozen=True)
class _Format:
    """What a paragraph or a style sets. None is inherited."""

    list_id: str | None = None
    level: int | None = None
    indent: int | None = None
    list_style: str | None = None
    """The style that names the list."""

    def under(self, properties: Element | None, style: str | None = None) -> _Format:
        """This format, overridden by a <w:pPr>."""
        if properties is None:
            return self
        made = self
        if (list_id := attribute(properties.find("numPr/numId"))) is not None:
            made = replace(made, list_id=list_id, list_style=style, indent=None)  # the list's own indent applies
        if (level := integer(properties.find("numPr/ilvl"))) is not None:
            made = replace(made, level=level)
        return made if (indent := left_indent(properties)) is None else replace(made, indent=indent)


@dataclass
class _Content:
    """What one paragraph holds."""

    words: list[str] = field(default_factory=list)
    following: list[Block] = field(default_factory=list)
    """Its notes and text boxes."""
    is_emphasised: bool = True
    instruction: str = ""
    """Of the field that is being read."""


def read_word(source: Source) -> Document:
    """Page headers, footers and comments are left out."""
    with source.whole() as data, zipfile.ZipFile(data) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"word[/\\][a-z]+[0-9]?\.xml", name)]
        named = {re.sub(r"^word.|[0-9]?\.xml", "", name): name for name in sorted(names, reverse=True)}
        try:
            wanted = named.keys() & {"document", "styles", "numbering", "footnotes", "endnotes"}
            parts = {part: parse_xml(archive.read(named[part])) for part in wanted}
        except etree.XMLSyntaxError as error:
            raise InputError(f"{source} is not a Word document: {error.msg}") from None
    if "document" not in parts:
        raise InputError(f"{source} is not a Word document: it has no word/document.xml")
    return Document(word_blocks(parts))


def word_blocks(parts: dict[str, Element]) -> list[Block]:
    """The blocks of a document, from its parts by their names."""
    return _Reader(defaultdict(lambda: etree.Element("missing"), parts)).blocks(parts["document"])


class _Reader:
    def __init__(self, parts: dict[str, Element]) -> None:
        self._lists = word_lists(parts["numbering"])
        self._field_lists: dict[str, WordList] = defaultdict(field_list)
        self._styles = {attribute(style, "styleId"): style for style in parts["styles"].iterfind("style")}
        defaults = (name for name, style in self._styles.items() if attribute(style, "default") in ("1", "true"))
        self._default_style = next((n for n in defaults if attribute(self._styles[n], "type") == "paragraph"), None)
        self._formats = {name: self._inherited(name) for name in self._styles}
        self._notes = {
            (note.tag, attribute(note, "id")): note for name in ("footnotes", "endnotes") for note in parts[name]
        }
        self._note_counts = Counter[str]()
        self._in_note = False

    def blocks(self, parent: Element) -> list[Block]:
        """The blocks of a body, a cell or a note."""
        blocks: list[Block] = []
        content = _Content()
        for element in _shown(parent, ("p", "tr")):
            if element.tag == "tr":
                if element.find("trPr/del") is None:
                    blocks += table_row([self.blocks(cell) for cell in _shown(element, ("tc",))])
                continue
            self._read(element, content)
            has_lost_its_end = any(element.find(f"pPr/rPr/{change}") is not None for change in ("del", "moveFrom"))
            if not has_lost_its_end:  # or else it runs on into the next
                blocks += self._paragraph(element.find("pPr"), content)
                content = _Content()
        return blocks + self._paragraph(None, content)

    def _inherited(self, name: str | None) -> _Format:
        chain: list[str | None] = []
        while name in self._styles and name not in chain and len(chain) < _LONGEST_INHERITANCE:
            chain.append(name)
            name = attribute(self._styles[name].find("basedOn"))
        made = _Format()
        for name in reversed(chain):
            made = made.under(self._styles[name].find("pPr"), name)
        return made

    def _paragraph(self, properties: Element | None, content: _Content) -> list[Block]:
        style = (attribute(properties.find("pStyle")) if properties is not None else None) or self._default_style
        shape = self._formats.get(style, _Format()).under(properties)
        typed = "".join(content.words)
        lines = list(filter(None, map(without_gaps, typed.split("\n"))))
        is_unseen = not lines and (
            properties is None or properties.find("sectPr") is not None or is_on(properties.find("rPr/vanish"))
        )
        number, level, indent = "", 0, shape.indent
        if (word_list := self._lists.get(shape.list_id)) and not is_unseen:
            level = word_list.level_of(style, shape.list_style) if shape.level is None else shape.level
            level = min(max(level, 0), LEVELS - 1)
            number = without_gaps(word_list.next_number(level))
            indent = word_list.levels[level].indent if indent is None else indent
        role, steps = self._role(style, content), round((indent or 0) / _INDENT_STEP)
        blocks = [Block(line, level=level, role=role, indent=steps) for line in lines or [""] * bool(number)]
        if number:
            blocks[0] = replace(numbered(number, blocks[0]), is_automatic=True)
        elif (
            blocks and "\t" in typed.lstrip() and LABEL.fullmatch(label := without_gaps(typed.lstrip().split("\t")[0]))
        ):
            blocks[0].number = label
        return blocks + content.following

    def _role(self, style: str | None, content: _Content) -> Role:
        name = (attribute(self._styles[style].find("name")) if style in self._styles else style) or ""
        role = next((role for pattern, role in _ROLES if re.search(pattern, name.lower())), Role.TEXT)
        is_quoted = "".join(content.words).rstrip().endswith(("”", '"', "’", "…"))
        return Role.HEADING if role is Role.TEXT and content.is_emphasised and not is_quoted else role

    def _read(self, parent: Element, content: _Content) -> None:
        """Every run counts, wherever it is nested: HUDOC's paragraph numbers are fields, and its places smart tags."""
        for element in parent:
            tag = element.tag
            if tag in _UNSHOWN or (tag == "r" and is_on(element.find("rPr/vanish"))):
                continue
            if tag == "t":
                _add_text(element.text or "", parent.find("rPr"), content)
            elif tag in _MARKS:
                content.words.append(_MARKS[tag])
            elif tag in _NOTES:
                self._add_note(element, content)
            elif tag == "txbxContent":
                content.following += self.blocks(element)
            elif tag == "instrText":
                content.instruction += element.text or ""
            elif tag == "fldChar":
                if attribute(element, "fldCharType") == "end":
                    content.words.append(self._field_number(content.instruction))
                content.instruction = ""
            elif tag == "fldSimple" and element.find(".//t") is None:
                content.words.append(self._field_number(attribute(element, "instr") or ""))
            else:
                self._read(element, content)

    def _add_note(self, reference: Element, content: _Content) -> None:
        kind, style = _NOTES[reference.tag]
        if self._in_note or (note := self._notes.pop((kind, attribute(reference, "id")), None)) is None:
            return
        mark = ""
        if attribute(reference, "customMarkFollows") not in ("1", "true"):
            self._note_counts[kind] += 1
            mark = written(self._note_counts[kind], style)
            mark = raised(mark) if mark.isdigit() else f" [{mark}] "
        self._in_note = True
        text = without_gaps(" ".join([mark, *(block.text for block in self.blocks(note))]))
        self._in_note = False
        content.words.append(mark)
        content.following += [Block(text, role=Role.NOTE)] if text else []

    def _field_number(self, instruction: str) -> str:
        """Unlike other fields, those that number paragraphs keep no result in the file."""
        if not (match := _COUNTING_FIELD.match(instruction)):
            return ""
        word_list = self._lists.get(match[2]) or self._field_lists[match[0].strip().upper()]
        switches = dict(re.findall(r"\\([ls]) ?([0-9]{1,4})", instruction))
        level = min(max(int(switches.get("l", 1)), 1), LEVELS) - 1
        if "s" in switches:
            word_list.restarts[level] = int(switches["s"])
        return word_list.next_number(level) + "\t"


def _add_text(text: str, properties: Element | None, content: _Content) -> None:
    looks = {child.tag: child for child in (properties if properties is not None else ())}
    content.words.append(
        raised(text) if attribute(looks.get("vertAlign")) == "superscript" else text.replace("\n", " ")
    )
    if content.is_emphasised and text.strip():
        content.is_emphasised = any(is_on(looks.get(look)) for look in "biu")


def _shown(parent: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """The outermost elements with these tags."""
    for element in parent:
        if element.tag in tags:
            yield element
        elif element.tag not in _UNSHOWN:
            yield from _shown(element, tags)
