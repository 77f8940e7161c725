"""Splits legal text into sentences.

nupunkt knows the abbreviations of legal English. What it does not know is added here: the citations that follow an
answer's full stop, list numbers, lettered annexes, and Chinese and Japanese stops.
"""

import re

import nupunkt

from attrirank.citations.markers import BRACKETED

_CONTEXT = 60  # characters on each side of a stop. On a whole text, nupunkt can take quadratic time
_CLOSERS = "\"'”’)）」』"
# A citation that follows the full stop belongs to the sentence before it.
_CITATIONS = rf"(?:[^\S\n]?(?:{BRACKETED})(?!:))*"
_END = re.compile(
    rf"(?<![.!?])(?P<stop>[.!?]++)[{_CLOSERS}]*+(?P<cited>{_CITATIONS})\.?(?=\s|$)"
    rf"|[。！？]++[{_CLOSERS}]*+{_CITATIONS}|\n",
    re.IGNORECASE,
)
_NEXT_CHARACTER = re.compile(r"\s*+(?:\(?[a-h][.)] (?=[A-Z]))?(.?)")  # past a list's letter
_LIST_NUMBER = re.compile(r"\s*+(?:\d{1,3}|[ivx]{1,4})", re.IGNORECASE)
_FIRST_OF_LIST = re.compile(r": (?:1|i)$")
_SHORT_NAME = re.compile(r"\b[A-Z][a-z]{0,4}$")
_LEADS_ON = re.compile(r"\b(?:v|vs|e\.g|i\.e|[Cc]f|viz)$")
_ABBREVIATION = re.compile(r"\s[A-Z][a-z]{1,4}\. (?:[a-z\d§]|[A-Z][a-z]{0,4}\.)")
# nupunkt takes some plain words for abbreviations, such as "found.", "tax." and "so.". Few true ones are in lower case.
_PLAIN_WORD = re.compile(
    r"\s(?!(?:al|approx|arts?|chs?|esp|etc|incl|nos?|paras?|pp|re|regs?|secs?|ss|vols?)$)[a-z]{2,}$"
)
_NEW_SENTENCE = re.compile(r"\s++[A-Z][a-z]*+[\s,]")
_OPENING_WORD = re.compile(
    r"\s++(?:The|This|That|These|Those|There|It|Its|He|She|They|We|In|If|An|Each|Any|Such|However|Moreover|But)\b"
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the white space around it."""
    ends = [0]
    for match in _END.finditer(text):
        if match["stop"] not in (".", "...") or _ends_sentence(text, ends[-1], match):
            ends.append(match.end())
    spans = []
    for start, end in zip(ends, [*ends[1:], len(text)], strict=True):
        if sentence := text[start:end].strip():
            first = text.index(sentence[0], start)
            spans.append((first, first + len(sentence)))
    return spans


def sentences(text: str) -> list[str]:
    """The text of each sentence."""
    return [text[start:end] for start, end in sentence_spans(text)]


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    following = _NEXT_CHARACTER.match(text, stop.end())
    if stop["cited"]:
        return True
    if _ends_list_number(text, start, stop.start()) or (following and following[1].islower()):
        return False
    before = text[max(start, stop.start() - 6) : stop.start()]
    after_plain_word = _PLAIN_WORD.search(text, max(start, stop.start() - 20), stop.start())
    if _OPENING_WORD.match(text, stop.end()) or (after_plain_word and _NEW_SENTENCE.match(text, stop.end())):
        return not _LEADS_ON.search(before)
    if _SHORT_NAME.search(before) and _ABBREVIATION.match(text, stop.end()):  # "Cass. Civ. 12"
        return False
    first = max(start, stop.start() - _CONTEXT)
    nearby = nupunkt.sentence_spans(text[first : stop.end() + _CONTEXT])
    return any(first + end == stop.end() for _, end in nearby)


def _ends_list_number(text: str, start: int, stop: int) -> bool:
    opens_sentence = stop - start < 12 and _LIST_NUMBER.fullmatch(text, start, stop)
    return bool(opens_sentence or _FIRST_OF_LIST.search(text, max(start, stop - 3), stop))
