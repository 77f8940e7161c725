"""Finds a document's parts: the operative part, each judge's opinion, and annexes."""

import re
from collections.abc import Iterator, Sequence

from attrirank.ingest.documents.blocks import LABEL, Block, Role

OPERATIVE = "operative part"
_OPERATIVE = re.compile(
    r"(?:(?:for these reasons|par ces motifs),? (?:the court|la cour)\b"
    r"|on those grounds,? the (?:general )?court\b(?=.{0,60}(?:hereby|\)$|$(?<=court)))"
    r"|on those grounds,? the (?=.{0,80}hereby)|aus diesen gründen (?:hat|beschließt) (?:der|das) gericht"
    r")[^.]{0,80}$",
    re.IGNORECASE,
)
_ANNEX = re.compile(
    r"(?:THE |The )?(?P<word>ANNEXE?|ANNEXURE|APPENDIX|SCHEDULE|EXHIBIT|Annexe?|Annexure|Appendix|Schedule|Exhibit)"
    r"(?P<number> (?:[0-9]{1,3}|[IVX]{1,5}|[A-Z])\b)?(?:[.:]?$| ?[:–—-] ?\D| [A-Z]{2})"
)
_CLOSING = re.compile(
    r"This \w+ shall be binding in its entirety|Done at \w|In witness\b|IN WITNESS\b|Signed by\b|SIGNED\b"
)
_KINDS = r"(?:(?:joint|partly|partially|in part|dissenting|concurring|separate|individual|and),? ){1,7}"
_OPINION = re.compile(
    rf"(?P<kind>{_KINDS}opinion|(?:joint )?(?:declaration|statement of dissent)(?= (?:of|by) (?:judge|mr|sir))"
    r"|opinion (?:(?:en partie|partiellement|dissidente|concordante|séparée|commune|et),?(?: |$)){1,7})"
    r"(?P<rest>(?: ?\b(?:of|by|du|de|des|à|aux)\b.*)?)$",
    re.IGNORECASE,
)
_AMERICAN = re.compile(
    r"(?P<judge>(?:(?:MR\. )?(?:CHIEF )?JUSTICE|(?:Chief )?Justice) [A-Z][\w’'-]+"
    r"|[A-Z][\w.’' -]{2,40}(?=, (?:(?:Senior |Chief |Circuit |District )*(?:Judge|Justice)|C\. ?J\.|J\.)))"
    r"(?:(?:,[^:]{0,250}?)?, (?P<stance>(?:dissenting|concurring)[a-zIV, -]{0,80})[.:](?: |$)"
    r"| (?P<majority>delivered the opinion of the Court))"
)
_BRITISH = re.compile(
    r"(?i:the )?(?i:(?:rt\.? )?hon(?:\.|ourable)? )?"
    r"(?P<judge>(?i:lord|lady|baroness|sir|dame|(?:mr|mrs|ms)\.? justice) [A-Z][^:()]{1,100}?)"
    r" ?(?::? ?\((?P<aside>.{1,250})\) ?:?|:|(?<=[A-Z]{2}))$"
)
_IN_PARAGRAPH = re.compile(r"\S+ ((?:LORD|LADY|SIR|DAME|MRS?\.? JUSTICE) [A-Z][A-Z -]{1,40}(?:\([^()]{1,60}\))?:)")
_SMALL_WORDS = ("of", "and", "by", "joined", "de", "du", "des", "et", "à", "aux", "the", "with")
_LONGEST_HEADING = 350
_HEADINGS_ABOVE = 4  # how far above its first paragraph a judge's name may stand


def operative_formulas(blocks: Sequence[Block]) -> list[int]:
    """Where the European courts' formula for their ruling stands. It may be broken over two lines."""
    found = []
    for place, block in enumerate(blocks):
        if block.text[0] in "FfPpOoAa" and len(text := block.text) < 150:
            if len(text) < 20 and place + 1 < len(blocks):
                text = f"{text} {blocks[place + 1].text}"
            if _OPERATIVE.match(text):
                found.append(place)
    return found


def annex_headings(blocks: Sequence[Block]) -> Iterator[int]:
    """Where an annex, an appendix or a schedule may begin."""
    return (place for place, block in enumerate(blocks) if len(block.text) < 150 and _annex(block))


def end_of_provisions(blocks: Sequence[Block], first: int) -> int:
    """Where a statute's or a contract's own provisions give way to signatures or annexes."""
    ends = (place for place in range(first + 1, len(blocks)) if _annex(blocks[place]) or _closes(blocks[place]))
    return next(ends, len(blocks))


def part_starts(blocks: Sequence[Block], starts: Sequence[int], end: int) -> dict[int, str]:
    """The first block of each part, and its name. The numbered units begin at `starts`, and reach to `end` at most."""
    formulas = operative_formulas(blocks[end : end + 2] if starts else blocks)
    parts = {} if formulas else dict(_judges(blocks, starts))  # the European courts give one judgment
    last = starts[-1] if starts else -1
    opinion = ""
    for place in range(last + 1, len(blocks)):
        block = blocks[place]
        if len(block.text) > _LONGEST_HEADING and not (block.opens or block.pages):
            continue
        if name := _opinion(blocks, place) or _american(block):
            parts[place] = opinion = name
        elif name := (_annex(block) if place else "") or block.opens:
            parts[place] = f"{opinion}, {name}" if opinion and name != "notes" else name
        elif block.text == "Syllabus" and not parts:
            parts[place] = "syllabus"
    if formulas:
        parts[end + formulas[0] if starts else formulas[-1]] = OPERATIVE
    return dict(sorted(parts.items()))


def _annex(block: Block) -> str:
    if not (match := _ANNEX.match(block.text)) or block.role not in (Role.TEXT, Role.HEADING):
        return ""
    is_heading = len(block.text) < 150 and (match.end() == len(block.text) or not block.is_sentence)
    return match["word"].title() + (match["number"] or "") if is_heading else ""


def _closes(block: Block) -> bool:
    return block.role is not Role.QUOTATION and bool(block.opens or _CLOSING.match(block.text))


def _opinion(blocks: Sequence[Block], place: int) -> str:
    """Strasbourg's heading, whose names may go on in the next line."""
    text = blocks[place].text
    if text[-1] in ";." or not (match := _OPINION.match(text)) or blocks[place].role is Role.NOTE:
        return ""
    if place and LABEL.fullmatch(above := blocks[place - 1].text) and not above[-1].isalnum():
        return ""  # an item in the list of the opinions that are annexed
    names = re.sub(r"(?i)\bof(?=judge)", "of ", match["rest"])
    for below in blocks[place + 1 : place + 3]:
        is_unfinished = re.search(r"(?:^|,|\b(?:of|by|and|judges?|mrs?))$", names, re.IGNORECASE)
        if len(below.text) < 150 and (is_unfinished or re.match("AND |JOINED ", below.text)) and below.text[-1] != ".":
            names += f" {below.text}"
    return f"{match['kind'].strip().lower()} {_as_names(names)}".strip()


def _american(block: Block) -> str:
    if not (match := _AMERICAN.match(block.text[:_LONGEST_HEADING])):
        return ""
    return "opinion of the Court" if match["majority"] else f"{_as_names(match['judge'])}, {match['stance']}"


def _judges(blocks: Sequence[Block], starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Where several judges' opinions share one numbering, each stands under its judge's name."""
    found = {}
    for before, start in zip([-1, *starts], starts, strict=False):
        if inline := _IN_PARAGRAPH.match(blocks[start].text):
            found[start] = _british(Block(inline[1]))
            continue
        for place in range(start - 1, max(before, start - 1 - _HEADINGS_ABOVE), -1):
            block = blocks[place]
            if len(block.text) > _LONGEST_HEADING or block.role is Role.QUOTATION:
                break
            if name := _british(block) or _american(block) or (_opinion(blocks, place) if block.is_heading else ""):
                found[place] = name
                break
            if block.is_sentence:
                break
    if len(found) > 1 or any("dissent" in name or "concurr" in name for name in found.values()):
        yield from found.items()


def _british(block: Block) -> str:
    if not (match := _BRITISH.match(block.text)):
        return ""
    words = match["judge"].replace(",", " ").split()
    if any(word.islower() and word not in _SMALL_WORDS for word in words):
        return ""  # "Lord Reed said:"
    stance = re.search(r"(?:partly )?dissenting(?: in part)?|concurring", (match["aside"] or "").lower())
    return _as_names(match["judge"]) + (f", {stance[0]}" if stance else "")


def _as_names(text: str) -> str:
    """Headings are often in capitals, or in whatever case a style showed as capitals."""
    return " ".join(map(_as_name, text.split()))


def _as_name(word: str) -> str:
    if word.lower() in _SMALL_WORDS:
        return word.lower()
    return word.title() if word.islower() or (word.isupper() and word not in ("KC", "QC", "LJ", "CJ")) else word
