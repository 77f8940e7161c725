"""Answers questions from a run's corpus, and checks each sentence of the answer as an audit does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attrirank.auditing.result import Finding
from attrirank.auditing.settings import AuditSettings
from attrirank.auditing.sources import titled
from attrirank.auditing.verdicts import audit_answers
from attrirank.config.settings import Config, ModelSettings, Positive
from attrirank.engines.selection import find_language_model, settings_here
from attrirank.errors import InputError
from attrirank.inference.replies import ADDED, NO_HITS, UNANSWERED, UNSUPPORTED, Hit, Reply, Source
from attrirank.models.hub import Model
from attrirank.types import Passage, Question

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel
    from attrirank.models.cross_encoder.reranker import Reranker
    from attrirank.models.nli import Judge

_RELEVANT = -2.5  # the logit of the untrained cross-encoder under which a passage does not bear on a question


@dataclass(frozen=True)
class Corpus:
    """What answering needs of a run."""

    config: Config
    model: str
    """The language model whose re-ranker is in use."""
    search: Callable[[str, int], list[Hit]]
    untrained: Callable[[], Reranker | None]
    """Gives the untrained cross-encoder, if it can be had."""
    pinned: Callable[[str], Model]
    """Finds a model, at the revision that the run used."""


class _AskSettings(AuditSettings):
    """All that may be given. Only those that were given are used."""

    model: str = ""
    top_k: Positive = 1


class Asker:
    """Keeps a language model and a judge loaded. `settings` replace the run's, and `model` names another to answer."""

    def __init__(self, corpus: Corpus, settings: Mapping[str, Any]) -> None:
        self._corpus, given = corpus, dict(settings)
        if "models" in given:  # as a run's settings name it
            names = given.pop("models")
            if isinstance(names, str) or len(names) != 1:
                raise InputError("ask takes one model, as in model=NAME")
            given["model"] = names[0]
        stored = {"server": corpus.config.server} if given.get("engine") == corpus.config.engine else {}
        self._given = _AskSettings.parse(stored | given).model_dump(include=set(given))

    def ask(self, question: str, *, reliance: bool = False) -> Reply:
        """Retrieve, re-rank, answer and check. With `reliance`, also attribute the answer, which takes far longer."""
        hits = self._corpus.search(question, self._given.get("top_k", self._corpus.config.top_k))
        if not hits:
            return Reply(question, "", "none", [], False, NO_HITS, ())
        judge, model = self._judge, self._language_model  # in this order, since vLLM takes what a GPU has left
        passages = tuple(titled(Passage(hit.passage_id, hit.text, source=hit.reference)) for hit in hits)
        asked = Question(repr(question[:60]), question, passages)
        [answer] = model.answer([asked])
        text, is_relevant = answer.written.strip(), self._bear_on(question, hits)
        findings = audit_answers([replace(asked, answer=text)], judge)[0].findings if text else ()
        cited_by = "model" if any(finding.cited for finding in findings) else "none"
        if cited_by == "none" and is_relevant and model.settings.citations == "auto":
            text, findings = _with_citations(text, findings, passages)
            cited_by = "evidence" if any(finding.cited for finding in findings) else "none"
        cited = {passage_id for finding in findings for passage_id in finding.cited}
        scores = model.attribute_answers([answer])[0].scores if reliance else [None] * len(hits)
        sources = [
            Source(hit.rank, hit.passage_id, hit.reference, hit.text, hit.passage_id in cited, score)
            for hit, score in zip(hits, scores, strict=True)
        ]
        has_support = any(finding.has_support for finding in findings)
        note = UNSUPPORTED if not has_support else ADDED if cited_by == "evidence" else ""
        if not is_relevant:
            return Reply(question, text, cited_by, sources, False, UNANSWERED, findings)
        return Reply(question, text, cited_by, sources, has_support, note, findings)

    def _bear_on(self, question: str, hits: list[Hit]) -> bool:
        """A trained re-ranker's scores mean something only within a question, so the untrained one is asked."""
        untrained = self._corpus.untrained()
        return untrained is None or max(untrained.score([(question, hit.text) for hit in hits])) > _RELEVANT

    @cached_property
    def _judge(self) -> Judge:
        from attrirank.models.nli import Judge

        judge = self._corpus.pinned(self._given.get("judge", self._corpus.config.audit_judge))
        return Judge(judge, self._given.get("dtype", "auto"))

    @cached_property
    def _language_model(self) -> LanguageModel:
        from attrirank.language_model import LanguageModel

        given = {name: value for name, value in self._given.items() if name in ModelSettings.model_fields}
        settings, name = settings_here(self._corpus.config, given), self._given.get("model") or self._corpus.model
        is_local = not settings.server and not self._corpus.config.server
        model = self._corpus.pinned(name) if is_local else find_language_model(name, settings)
        return LanguageModel(model, **settings.model_dump())


def _with_citations(
    answer: str, findings: tuple[Finding, ...], passages: tuple[Passage, ...]
) -> tuple[str, tuple[Finding, ...]]:
    """For an answer that cites no passage: each sentence that has support comes to cite the passages that give it."""
    from attrirank.generation.citing import cited_sentence

    places = {passage.id: place for place, passage in enumerate(passages)}
    parts: list[str] = []
    cited, rest = [], answer
    for finding in findings:
        before, found, after = rest.partition(finding.sentence)
        if found and finding.has_support:
            ids = tuple(dict.fromkeys(quote.passage_id for quote in finding.evidence))
            found = cited_sentence(found, *(places[passage_id] for passage_id in ids))
            cited.append(replace(finding, sentence=found, cited=ids, verdict="supported", invalid_citations=0))
        else:
            cited.append(finding)
        if found:
            parts, rest = [*parts, before, found], after
    return "".join([*parts, rest]), tuple(cited)
