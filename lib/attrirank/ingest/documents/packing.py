"""Cuts text to a passage's size, between blocks where it can, and then between sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrirank.ingest.documents.blocks import Block, Role
from attrirank.text.sentences import sentence_spans

LONGEST_PASSAGE = 10_000
"""Characters."""
_SHORTEST_UNNUMBERED, _LONGEST_UNNUMBERED = 200, 1500


class Piece(NamedTuple):
    """Text from the blocks `first` to `last`, and what divides it from the piece before."""

    separator: str
    text: str
    first: int
    last: int


def text_of(pieces: Sequence[Piece]) -> str:
    """The passage that these pieces make."""
    return "".join([pieces[0].text, *(piece.separator + piece.text for piece in pieces[1:])])


def within_limit(lines: list[str]) -> list[str]:
    """A numbered unit's lines as one text, or as several if it is too long."""
    if len(whole := "\n".join(lines)) <= LONGEST_PASSAGE:
        return [whole]
    groups: list[list[Piece]] = []
    length = LONGEST_PASSAGE
    for piece in (piece for line in lines for piece in _pieces(line, 0, 0, LONGEST_PASSAGE // 2)):
        if length + 1 + len(piece.text) > LONGEST_PASSAGE:
            groups.append([])
            length = -1
        groups[-1].append(piece)
        length += 1 + len(piece.text)
    return list(map(text_of, groups))


def unnumbered(blocks: Sequence[Block], places: range) -> Iterator[list[Piece]]:
    """Paragraphs, with short ones joined to the next and long ones divided between sentences."""
    group: list[Piece] = []
    length = 0
    for text, first, last in _unwrapped(blocks, places):
        for piece in _pieces(text, first, last, _LONGEST_UNNUMBERED):
            is_new = piece.separator == "\n" and blocks[first].role is not Role.NOTE
            if length >= _SHORTEST_UNNUMBERED and (is_new or length + len(piece.text) >= _LONGEST_UNNUMBERED):
                yield group
                group, length = [], 0
            length += len(piece.text) + (len(piece.separator) if group else 0)
            group.append(piece)
    if group:
        yield group


def _pieces(text: str, first: int, last: int, longest: int) -> Iterator[Piece]:
    """The text if it is short enough, or else its sentences, or else runs of their words."""
    done = 0
    for start, end in sentence_spans(text) if len(text) > longest else [(0, len(text))]:
        while start < end:
            stop = end
            if end - start > longest:
                space = text.rfind(" ", start + 1, start + longest + 1)
                stop = space if space > 0 else start + longest
            yield Piece(text[done:start] if start else "\n", text[start:stop], first, last)
            done, start = stop, stop + text.startswith(" ", stop)


def _unwrapped(blocks: Sequence[Block], places: range) -> Iterator[tuple[str, int, int]]:
    """Joins the lines of text that was wrapped at a margin."""
    first = places.start
    for place in places:
        block = blocks[place]
        is_whole = block.pages or block.role is not Role.TEXT
        if len(block.text) < 50 or block.text[-1] in '.!?:;”"»。！？' or is_whole or place == places[-1]:
            yield " ".join([block.text for block in blocks[first : place + 1]]), first, place
            first = place + 1
