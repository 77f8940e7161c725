"""Takes out of a text what only names its sources."""

import re

from attrirank.citations.markers import strip_citations

_FOOTNOTE = re.compile(r"^\[\^\d{1,3}\]:.*$", re.MULTILINE)
_ID_MARKER = re.compile(r"[^\S\n]?\[[^\[\]\n#]{0,100}+#[^\[\]\n]{1,200}+\]")
_BRACKETS = re.compile(r"[^\S\n]?(?:\[[^\[\]\n]{1,200}+\]|\((?:[^()\n]|\([^()\n]{1,50}+\)){1,400}+\))")
_NAMES_A_SOURCE = re.compile(r"^\s?\[.*\d|[#§]|\sv\.?\s|\bpara(?:graph)?s?\.?\s?\d", re.IGNORECASE)


def without_footnotes(text: str) -> str:
    """`text` less the lines that say what Markdown's [^1] stands for."""
    return _FOOTNOTE.sub("", text)


def without_markers(text: str) -> str:
    """`text` less the markers that are meant for a program, such as [Doc 1] and [#SRC:4f2a]."""
    return _ID_MARKER.sub("", strip_citations(text)).strip()


def without_sources(text: str) -> str:
    """`text` less its markers and all other brackets that name a source, such as (A v. B, § 37)."""
    plain = strip_citations(text)
    return _BRACKETS.sub(lambda match: "" if _NAMES_A_SOURCE.search(match[0]) else match[0], plain).strip()
