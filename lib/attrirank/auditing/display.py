"""Shows findings in a terminal and in a notebook."""

from collections.abc import Iterator, Mapping, Sequence

from attrirank.attribution.shading import SHADE_MEANS, block, by_reliance, shaded, small
from attrirank.auditing.result import Audit, Finding, Quote, Verdict
from attrirank.types import Passage

_COLOURS: dict[Verdict, tuple[int, int, int]] = {
    "supported": (40, 160, 80),
    "miscited": (235, 170, 0),
    "contradicted": (220, 50, 50),
    "unsupported": (130, 130, 130),
}


def as_text(findings: Sequence[Finding], passages: Sequence[Passage]) -> str:
    """Each sentence after its verdict, and under it the source's words."""
    names, blocks = _names(passages), []
    for finding in findings:
        lines = [f"{finding.verdict.capitalize()}: {finding.sentence}"]
        lines += [f"    {name}: “{' '.join(quote.text.split())}”" for name, quote in _quotes(finding, names)]
        if finding.reliance:
            passage_id, score = max(finding.reliance.passages.items(), key=lambda pair: pair[1])
            lines.append(f"    Relied most on {names[passage_id]} ({score:+z.2f} nats a token)")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def as_html(audit: Audit) -> str:
    """Each sentence is shaded by its verdict, and the source's words by how much it relied on them."""
    names, paragraphs = _names(audit.passages), []
    for finding in audit.findings:
        scores = dict(finding.reliance.sentences) if finding.reliance else {}
        lines = [f"<b>{finding.verdict.capitalize()}</b> {shaded(finding.sentence, _COLOURS[finding.verdict], 0.25)}"]
        quotes = {quote: name for name, quote in _quotes(finding, names)}
        if scores:
            most = max(scores, key=scores.__getitem__)
            quotes.setdefault(most, f"Relied most on {names[most.passage_id]}")
        for quote, name in quotes.items():
            label = f"{name} ({scores[quote]:+z.2f})" if quote in scores else name
            lines.append(f"{small(label)} “{by_reliance(quote.text, scores.get(quote, 0))}”")
        paragraphs.append("<br>".join(lines))
    return block([*paragraphs, small(f"The verdicts are those of {audit.judge}. {SHADE_MEANS if audit.model else ''}")])


def _names(passages: Sequence[Passage]) -> dict[str, str]:
    return {passage.id: f"[Doc {number}] {passage.source}".strip() for number, passage in enumerate(passages, 1)}


def _quotes(finding: Finding, names: Mapping[str, str]) -> Iterator[tuple[str, Quote]]:
    for quote in finding.evidence:
        yield names[quote.passage_id], quote
    if finding.nearest:
        yield f"Closest is {names[finding.nearest.passage_id]}", finding.nearest
