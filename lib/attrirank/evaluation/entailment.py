"""The metrics that ask a judge whether a premise entails a hypothesis, as AQuAECHR's authors define them."""

from collections.abc import Callable, Iterable
from statistics import fmean

from attrirank.evaluation.response import Response, Statement
from attrirank.text.sentences import sentences
from attrirank.types import Passage

Entails = Callable[[str, str], bool]

SATISFIED_BY_ONE = {"citation_nli"}
"""These metrics stop asking at the first yes. The others ask more after one."""


def claim_recall(response: Response, entails: Entails) -> float | None:
    """The share of the expert's sentences that the answer entails."""
    claims = [entails(response.whole.text, claim) for claim in sentences(response.reference.answer)]
    return fmean(claims) if claims else None


def faithfulness_recall(response: Response, entails: Entails) -> float:
    """Among the sentences that cite, the share that their cited passages together entail; 0 if none cites."""
    return fmean([entails(_joined(s.cited), s.text) for s in response.sentences if s.citations] or [0])


def faithfulness_precision(response: Response, entails: Entails) -> float:
    """The share of citations whose sentence is entailed, and which are needed for that."""
    supported = [sentence for sentence in response.sentences if entails(_joined(sentence.cited), sentence.text)]
    needed = sum(_is_needed(passage, sentence, entails) for sentence in supported for passage in sentence.cited)
    return needed / max(1, sum(sentence.citations for sentence in response.sentences))


def citation_nli(response: Response, entails: Entails) -> float | None:
    """The share of gold cases whose gold passages, joined, entail some cited passage."""
    found = [_entails_any(case, response.whole.cited, entails) for case in response.reference.cases]
    return fmean(found) if found else None


def _entails_any(case: str, cited: Iterable[Passage], entails: Entails) -> bool:
    """A case's own passages are the likeliest, so they are tried first."""
    return any(entails(case, passage.text) for passage in sorted(cited, key=lambda passage: passage.text not in case))


def _is_needed(passage: Passage, sentence: Statement, entails: Entails) -> bool:
    others = _joined(other for other in sentence.cited if other != passage)
    return entails(passage.text, sentence.text) or not entails(others, sentence.text)


def _joined(passages: Iterable[Passage]) -> str:
    return "\n".join(passage.text for passage in passages)
