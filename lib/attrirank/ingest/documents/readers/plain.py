"""Reads plain text and Markdown, a block a line."""

import re

from attrirank.ingest.documents.blocks import Block, Document, Role
from attrirank.ingest.sources import Source

_MARKUP = re.compile(r"(?P<quote>(?:> ?)*+)(?P<heading>#{1,6} )?")
_ITEM = re.compile(r"(?P<bold>\*\*)?(?P<digits>[0-9]{1,4}(?:\.[0-9]{1,3})*+)\\?(?P<stop>[.)]?)(?(bold)\*\*) ")


def text_blocks(text: str) -> list[Block]:
    """Each line that is not empty. Taking every line apart into words would be the slowest step of all."""
    text = text.replace("\xa0", " ")
    while len(shorter := text.replace("  ", " ")) < len(text):
        text = shorter
    lines = (line.strip() if line.isprintable() else " ".join(line.split()) for line in text.splitlines())
    return [Block(line) for line in lines if line]


def read_text(source: Source) -> Document:
    """Indentation means nothing here, since conversion to text keeps it only by chance."""
    return Document(text_blocks(source.text()))


def read_markdown(source: Source) -> Document:
    """Numbers are taken as they are typed. A renderer would count again, and hide a judgment's gaps."""
    blocks: list[Block] = []
    indents: list[int] = []  # of the open lists
    for line in filter(str.strip, source.text().expandtabs(4).splitlines()):
        text, indent = " ".join(line.split()), len(line) - len(line.lstrip())
        markup = _MARKUP.match(text)
        assert markup
        role = Role.QUOTATION if markup["quote"] else Role.HEADING if markup["heading"] else Role.TEXT
        block = Block(text[markup.end() :], role=Role.TABLE if text[0] == "|" else role)
        if (item := _ITEM.match(block.text)) and item["stop"]:
            while indents and indents[-1] + 2 > indent:
                indents.pop()
            block.number, block.level = item["digits"] + item["stop"], len(indents)
            block.text = f"{block.number} {block.text[item.end() :]}"
            indents.append(indent)
        if block.text:
            blocks.append(block)
    return Document(blocks)
