"""The page of an audit: each sentence of each answer, with its verdict and the evidence for it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from attrirank.auditing.result import MEANINGS, VERDICTS, Audit, Finding, Quote
from attrirank.reporting.explorer import Entry, fitting, packed
from attrirank.reporting.pages import page

_SOUND = VERDICTS[0]


def audit_page(audits: Iterable[Audit]) -> str:
    """One file that needs no network. It counts every answer, and if not all fit, shows those with most faults."""
    sentences, answers, judges, models = Counter[str](), Counter[str](), set[str](), set[str]()
    ids = Counter[str]()

    def entries() -> Iterator[Entry]:
        for audit in audits:
            faults = sum(finding.verdict != _SOUND for finding in audit.findings)
            sentences.update(finding.verdict for finding in audit.findings)
            answers.update({"all": 1, "flagged": int(faults > 0)})
            judges.add(audit.judge)
            models.update([audit.model] if audit.model else [])
            yield Entry(_distinct(audit.question_id, ids), _details(audit), audit.passages, faults)

    kept = fitting(entries())
    data = packed(({"id": entry.id} for entry in kept), kept, verdicts=VERDICTS, meanings=MEANINGS)
    counted = {"sentences": sentences, "answers": answers, "shown": len(kept), "sound": _SOUND}
    return page("audit", **counted, meanings=MEANINGS, judges=sorted(judges), models=sorted(models), data=data)


def _distinct(name: str, ids: Counter[str]) -> str:
    """Several answers to one question each need a link of their own."""
    ids[name] += 1
    return name if ids[name] == 1 else _distinct(f"{name} ({ids[name]})", ids)


def _details(audit: Audit) -> dict[str, Any]:
    places: dict[str, int] = {}
    for place, passage in enumerate(audit.passages):
        places.setdefault(passage.id, place)
    return {"text": audit.question, "findings": [_finding(finding, places) for finding in audit.findings]}


def _finding(finding: Finding, places: dict[str, int]) -> dict[str, Any]:
    def located(quote: Quote) -> list[Any]:
        return [places[quote.passage_id], (quote.start, quote.start + len(quote.text))]

    found: dict[str, Any] = {
        "text": finding.sentence,
        "verdict": finding.verdict,
        "cites": [places[name] for name in finding.cited],
        "invalid": finding.invalid_citations,
        "evidence": list(map(located, finding.evidence)),
        "nearest": located(finding.nearest) if finding.nearest else None,
    }
    if finding.reliance:
        found["reliance"] = {places[name]: round(score, 3) for name, score in finding.reliance.passages.items()}
        found["reliedSentences"] = [[*located(quote), round(score, 3)] for quote, score in finding.reliance.sentences]
    return found
