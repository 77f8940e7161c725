"""Counts Word's automatic numbers, which a file does not store. It follows ECMA-376, part 1, section 17.9."""

import re
from dataclasses import dataclass, replace

from attrirank.ingest.documents.readers.counting import written
from attrirank.ingest.documents.readers.xml import Element

_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}
LEVELS = 9


def attribute(element: Element | None, name: str = "val") -> str | None:
    """In whichever namespace: Word has a strict and a transitional one."""
    items = element.items() if element is not None else []
    return next((str(value) for key, value in items if str(key).rpartition("}")[2] == name), None)


def integer(element: Element | None, name: str = "val") -> int | None:
    """An attribute that is a whole number."""
    value = attribute(element, name) or ""
    return int(value) if re.fullmatch("-?[0-9]{1,9}", value) else None


def is_on(element: Element | None) -> bool:
    """Whether a switch such as <w:b/> is there, and not turned off."""
    return element is not None and attribute(element) not in ("0", "false", "off", "none")


def left_indent(properties: Element | None) -> int | None:
    """In twentieths of a point."""
    indent = properties.find("ind") if properties is not None else None
    return next((value for name in ("left", "start") if (value := integer(indent, name)) is not None), None)


@dataclass(frozen=True)
class Level:
    """How one level of a list is counted and written."""

    start: int = 1
    format: str = "decimal"
    pattern: str = ""
    """Such as "%1.%2"."""
    restarts_after: int = LEVELS
    """An item of a level above this one, counted from 1, starts it again."""
    is_legal: bool = False
    """Every level in its pattern is written in digits."""
    style: str | None = None
    indent: int | None = None

    @classmethod
    def of(cls, element: Element) -> Level:
        """From a <w:lvl>."""
        restart = integer(element.find("lvlRestart"))
        return cls(
            integer(element.find("start")) or 0,
            attribute(element.find(".//numFmt")) or "decimal",
            (attribute(element.find("lvlText")) or "")[:100],
            LEVELS if restart is None else restart,
            is_on(element.find("isLgl")),
            attribute(element.find("pStyle")),
            left_indent(element.find("pPr")),
        )


@dataclass
class WordList:
    """A <w:num>. Lists of one definition share their `counts`."""

    levels: list[Level]
    counts: dict[int, int]
    restarts: dict[int, int]
    """The number at which a level starts again, the first time that this list uses it."""

    def level_of(self, *styles: str | None) -> int:
        """The level that is linked to the first of these paragraph styles that has one."""
        linked = [level.style for level in self.levels]
        return next((linked.index(style) for style in styles if style and style in linked), 0)

    def next_number(self, place: int) -> str:
        """Count an item of a level, and give what Word shows before it."""
        level = self.levels[place]
        for above in range(place):
            self.restarts.pop(above, None)  # a list that is first used lower down joins the count above it
            self.counts.setdefault(above, self.levels[above].start)
        self.counts[place] = self.restarts.pop(place, self.counts.get(place, level.start - 1) + 1)
        for below in range(place + 1, LEVELS):
            if place < self.levels[below].restarts_after:
                self.counts.pop(below, None)
        if level.format == "bullet":
            return "•"
        return re.sub("%([1-9])", lambda match: self._written(int(match[1]) - 1, level), level.pattern).strip()

    def _written(self, place: int, within: Level) -> str:
        level = self.levels[place]
        if level.format in ("none", "bullet"):
            return ""
        style = _STYLES.get(level.format, "1")
        return written(self.counts.get(place, level.start), "1" if within.is_legal and style.isalpha() else style)


def word_lists(numbering: Element) -> dict[str | None, WordList]:
    """Each list by its id, and by its name if it has one for LISTNUM fields."""
    by_id = {attribute(element, "abstractNumId"): element for element in numbering.iterfind("abstractNum")}
    by_style = {attribute(element.find("styleLink")): element for element in by_id.values()}
    shared = {element: WordList(_levels(element), {}, {}) for element in by_id.values()}
    lists = {attribute(element.find("name")): found for element, found in shared.items()}
    for element in numbering.iterfind("num"):
        if (definition := by_id.get(attribute(element.find("abstractNumId")))) is None:
            continue
        if style := attribute(definition.find("numStyleLink")):
            definition = by_style.get(style, definition)
        made = WordList(list(shared[definition].levels), shared[definition].counts, {})
        for override in element.iterfind("lvlOverride"):
            if (place := integer(override, "ilvl")) is None or place not in range(LEVELS):
                continue
            if (level := override.find("lvl")) is not None:
                made.levels[place] = Level.of(level)
            if (start := integer(override.find("startOverride"))) is not None:
                made.levels[place], made.restarts[place] = replace(made.levels[place], start=start), start
        lists[attribute(element, "numId")] = made
    lists.pop(None, None)
    return lists


def field_list() -> WordList:
    """The list 1., 1.1., 1.1.1. of the fields that name no list of the document."""
    patterns = ("".join(f"%{above + 1}." for above in range(place + 1)) for place in range(LEVELS))
    return WordList([Level(pattern=pattern) for pattern in patterns], {}, {})


def _levels(definition: Element) -> list[Level]:
    found = {integer(element, "ilvl"): Level.of(element) for element in definition.iterfind("lvl")}
    return [found.get(place, Level()) for place in range(LEVELS)]
