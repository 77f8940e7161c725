"""Gives each sentence of an answer its verdict. The thresholds were chosen with benchmarks/audit.py."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from attrirank.auditing.claims import Claim, read_claims
from attrirank.auditing.premises import Premise, premises
from attrirank.auditing.result import Audit, Finding, Verdict
from attrirank.auditing.rules import is_altered, is_copy
from attrirank.auditing.sources import Sources
from attrirank.text.terms import terms
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.models.nli import Judge, Pair, Relation

_SURE = 0.8  # the probability at which the judge is believed
# A small judge takes many a sentence on another matter for a contradiction. So the sentence must hold half of the
# claim's words. With a few less, the judge must also find the contradiction with the two texts swapped.
_SAME_MATTER, _LIKE_MATTER = 0.5, 0.4
_LONGEST_CLAIM = 5000  # characters, which is more than any premise has

Check = Generator["Pair", "Relation", Finding]
"""Yields what the judge must read next, and is sent what the judge found."""


def audit_answers(questions: Sequence[Question], judge: Judge) -> list[Audit]:
    """The audit of each question's answer."""
    checks = []
    for question in questions:
        sources = Sources(question.passages)
        checks.append([_check(claim, sources) for claim in read_claims(question.answer or "", question.passages)])
    found = _run_together([check for row in checks for check in row], judge)
    return [
        Audit(q.id, q.text, q.answer or "", q.passages, tuple(found[check] for check in row), judge.name)
        for q, row in zip(questions, checks, strict=True)
    ]


def _run_together(checks: Sequence[Check], judge: Judge) -> dict[Check, Finding]:
    """In each round, every check that is still open puts one pair into the judge's batch."""
    found: dict[Check, Finding] = {}
    replies: dict[Check, Relation | None] = dict.fromkeys(checks)
    while replies:
        asked = {}
        for check, reply in replies.items():
            try:
                asked[check] = next(check) if reply is None else check.send(reply)
            except StopIteration as end:
                found[check] = end.value
        replies = dict(zip(asked, judge.relations(list(asked.values())), strict=True))
    return found


def _check(claim: Claim, sources: Sources) -> Check:
    """Look for a premise that supports the claim. After a contradiction, only one that is at least as near may."""
    candidates = premises(claim.text, claim.citations.positions, sources)
    against: Premise | None = None
    # The judge takes a question for its answer.
    can_judge = len(claim.text) <= _LONGEST_CLAIM and not claim.text.endswith(("?", "？"))
    for premise in (premise for premise in candidates if can_judge or is_copy(premise.text, claim.text)):
        if against and (premise.weight < against.weight or against.sentences[0] in premise.sentences):
            continue
        supports, contradicts = yield from _bearing(premise, claim.text, sources)
        if supports:
            cites_nothing = not (claim.citations.positions or claim.citations.invalid)
            is_as_cited = cites_nothing or premise.sentences[0].position in claim.citations.positions
            return _finding(claim, sources, "supported" if is_as_cited else "miscited", premise)
        if contradicts:
            against = premise
    if against:
        return _finding(claim, sources, "contradicted", against)
    return _finding(claim, sources, "unsupported", max(candidates, key=lambda premise: premise.weight, default=None))


def _bearing(premise: Premise, claim: str, sources: Sources) -> Generator[Pair, Relation, tuple[bool, bool]]:
    """Whether the premise supports the claim, and whether it contradicts it."""
    if is_copy(premise.text, claim):
        return True, False
    first, claimed = premise.sentences[0], frozenset(terms(claim))
    shared = len(claimed & first.terms) / len(claimed) if premise.may_contradict else 0
    if is_altered(premise.text, claim):
        return False, shared >= _SAME_MATTER
    text = sources.heading(first, claimed) + premise.text
    relation = yield text, claim
    if relation.contradicts <= _SURE or shared < _LIKE_MATTER:
        return relation.entails > _SURE, False
    if shared < _SAME_MATTER:
        relation = yield claim, text
    return False, relation.contradicts > _SURE


def _finding(claim: Claim, sources: Sources, verdict: Verdict, premise: Premise | None) -> Finding:
    cited = tuple(sources.passages[position].id for position in claim.citations.positions)
    quotes = premise.quotes if premise else ()
    evidence, nearest = ((), next(iter(quotes), None)) if verdict == "unsupported" else (quotes, None)
    return Finding(claim.written, cited, verdict, evidence, nearest, claim.citations.invalid)
