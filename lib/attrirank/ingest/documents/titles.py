"""Finds the name by which a document is cited, in its front matter."""

import re
from collections.abc import Callable
from itertools import pairwise

from attrirank.ingest.documents.blocks import Document, Role

_FRONT = 90  # blocks
_LONGEST = 200
_STRASBOURG = re.compile(r"(?:CASES? OF|AFFAIRES?) ", re.IGNORECASE)
_IN_THE_CASE = re.compile(r"In the case of (.{3,150}? v\. [^,(*\[]{3,60})")
_LUXEMBOURG = re.compile(r"In (?:Joined )?(Cases? [CTF][‑–-] ?[0-9]+/[0-9]+(?: P\b)?)")
_VERSUS = re.compile(r"[-–—\s]*(?:v|vs|versus)\.?[-–—\s]*", re.IGNORECASE)
_AND = re.compile(r"[-–—\s]*(?:and|v|vs|&)\.?[-–—\s]*", re.IGNORECASE)
_BETWEEN = re.compile(r"b ?e ?t ?w ?e ?e ?n ?:?(?: |$)", re.IGNORECASE)
_STANDING = re.compile(
    r"[\s(/|,]*\b(?:(?:first|second|third|1st|2nd|3rd|proposed) )?"
    r"(?:claimant|defendant|appellant|respondent|applicant|petitioner|plaintiff|pursuer|defender)s?\b[\s)/:,.]*",
    re.IGNORECASE,
)
_CROWN = re.compile(r"(?:the (?:queen|king)|r|regina|rex)\b[ ,]*\(?(?:$|on the application of\b)", re.IGNORECASE)
_APPLICATION = re.compile(r"\(?on the application of:? ?", re.IGNORECASE)
_CASE_NAME = re.compile(r"[A-Z(].{0,130} (?:v|vs|c)\.? [A-Z(t].{1,130}")
_IN_RE = re.compile(r"(?:in the matter of|in re|re:?) \S", re.IGNORECASE)
_ACT = re.compile(
    r"(?:(?:COMMISSION|COUNCIL|IMPLEMENTING|DELEGATED|FRAMEWORK) )*(?:REGULATION|DIRECTIVE|DECISION) "
    r"(?:\(\w+(?:, \w+)?\) )?(?:No )?[0-9]+/[0-9]+(?:/[A-Z]+)?",
    re.IGNORECASE,
)
_SHORT_NAME = re.compile(r"\(([A-Z][\w -]{3,80} (?:Regulation|Directive|Act))\)")
_BOILERPLATE = re.compile(
    r"provisional text|(?:hilary|easter|trinity|michaelmas) term|neutral citation|(?:case|claim|appeal) n(?:o|umber)\b"
    r"|(?:draft|confidential|final|contents|judgment|decision|approved judgment|execution version)\W*$|[\W\d]*$"
    r"|in the (?:high|supreme|upper|county|court)|\[[0-9]{4}\] ",
    re.IGNORECASE,
)


def find_title(document: Document, body: int) -> str:
    """The title, or "". The blocks before `body` are front matter."""
    lines = [block.text for block in document.blocks[: min(body, _FRONT)] if block.role is not Role.NOTE]
    finders: list[Callable[[list[str]], str]] = [_strasbourg, _luxembourg, _act, _between, _agency, _case_name]
    title = document.title or next(filter(None, (find(lines) for find in finders)), "")
    title = title or document.caption or _first_line(lines)
    return title if len(title) < _LONGEST else title[:_LONGEST].rpartition(" ")[0] + "…"


def _first_line(lines: list[str]) -> str:
    first = next((line.lstrip("# ") for line in lines[:10] if not _BOILERPLATE.match(line)), "")
    is_sentence = len(first) >= _LONGEST or re.search(r" [a-z]+[.:;,]$", first)
    return "" if is_sentence else first


def _strasbourg(lines: list[str]) -> str:
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        if _STRASBOURG.match(line) and len(line) < _LONGEST:
            goes_on = not re.search(r" [vc]\. \S", line, re.IGNORECASE) and re.search(r"\b[vc]\. ", f"{line} {below}")
            return f"{line} {below}" if goes_on else line
    return next((match[1].strip() for line in lines[:10] if (match := _IN_THE_CASE.match(line))), "")


def _luxembourg(lines: list[str]) -> str:
    """The first party on each side. They follow the sentence that says what was brought."""
    start, number = next(((n, match[1]) for n, line in enumerate(lines) if (match := _LUXEMBOURG.match(line))), (0, ""))
    if not number:
        return ""
    end = next((n for n in range(start, len(lines)) if re.match("THE (?:GENERAL )?COURT", lines[n])), len(lines))
    is_brought = re.compile(r"[A-Z]{5,} (?:for|under|pursuant|brought)|(?:TWO|THREE) [A-Z]{5}").match
    parties = [line for line in lines[start + 1 : end] if not is_brought(line) and line[0].isalnum()]
    sides = [parties[0]] if parties else []
    sides += [parties[n + 1] for n in range(1, len(parties) - 1) if _VERSUS.fullmatch(parties[n])][:1]
    names = [re.split(r",| \([CTF][‑-]", side)[0].strip() for side in sides]
    return " v ".join(names) if len(names) == 2 else f"{names[0]} ({number})" if names else number


def _act(lines: list[str]) -> str:
    for place, line in enumerate(lines[:12]):
        if match := _ACT.match(line):
            name = re.sub(r"\b[A-Z]{6,}\b", lambda word: word[0].title(), match[0])
            short = _SHORT_NAME.search(" ".join(lines[place : place + 3]))
            return f"{name} ({short[1]})" if short else name
    return ""


def _between(lines: list[str]) -> str:
    """A caption that lists each side's parties, with "and" or "v" between the sides."""
    cells = [cell for line in lines for cell in line.split(" | ")]
    start = next((place for place, cell in enumerate(cells) if _BETWEEN.match(cell)), None)
    is_court = any(re.search(r"court|tribunal|citation", cell, re.IGNORECASE) for cell in cells[:start])
    if start is not None and is_court:
        names = list(filter(None, map(_party, [_BETWEEN.sub("", cells[start], count=1), *cells[start + 1 :]])))
        divide = next((place for place in range(1, len(names) - 1) if _AND.fullmatch(names[place])), None)
        return f"{_first_party(names[:divide])} v {names[divide + 1]}" if divide else ""
    names = list(filter(None, map(_party, cells)))
    divides = (n for n in range(1, len(names) - 1) if _VERSUS.fullmatch(names[n]) or _is_dashed_and(names[n], is_court))
    divide = next(divides, None)
    return f"{names[divide - 1]} v {names[divide + 1]}" if divide else ""


def _is_dashed_and(line: str, is_court: bool) -> bool:
    return is_court and bool(_AND.fullmatch(line)) and not line.isalpha()


def _party(line: str) -> str:
    name = re.sub(r"^(?:\(?[0-9]{1,2}[.)]|[-–_ ]{5,}) ?", "", _STANDING.sub(" ", line[:_LONGEST]).strip())
    return re.split(r" \(2\)", name)[0].strip(" ,") if re.search(r"\w", name) else ""


def _first_party(names: list[str]) -> str:
    """In judicial review, the Crown lends its name to the applicant."""
    if (crown := _CROWN.match(names[0])) and (applicant := _APPLICATION.split(" ".join(names[:4]))[1:]):
        rest = [_APPLICATION.sub("", name).strip() for name in [names[0][crown.end() :], *names[1:]]]
        return f"R ({_party(next(filter(None, rest), applicant[0])).rstrip(')')})"
    return names[0]


def _agency(lines: list[str]) -> str:
    """The Federal Register puts a notice's subject above the agency's name."""
    return next((above for above, line in pairwise(lines) if line.startswith("AGENCY:")), "")


def _case_name(lines: list[str]) -> str:
    """A line that is a case's name and no sentence, as the UK Supreme Court and the US courts have."""
    for line in lines[:30]:
        name = " ".join(_STANDING.sub(" ", line[: 2 * _LONGEST]).split())
        words = name.split()
        is_name = 2 * sum(word.islower() for word in words) < len(words) and not re.search(
            r"[0-9] U\. ?S\.|^See ", name
        )
        if (
            is_name
            and (line[-1] != "." or line[-2:-1].isupper())
            and (_CASE_NAME.fullmatch(name) or _IN_RE.match(name))
        ):
            return name
    return ""
