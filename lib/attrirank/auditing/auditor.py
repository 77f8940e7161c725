"""Audits answers from any system."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from attrirank.auditing.reliance import Attributed, measure_reliance
from attrirank.auditing.result import Audit
from attrirank.auditing.settings import AuditSettings
from attrirank.auditing.verdicts import audit_answers
from attrirank.errors import InputError
from attrirank.generation.answer import Answer
from attrirank.ingest.question_rows import LONGEST_ANSWER
from attrirank.language_model import LanguageModel
from attrirank.models.hub import Model
from attrirank.models.nli import Judge
from attrirank.types import Passage, Question, checked_question, checked_texts


class Auditor:
    """Loads the judge once, and with it a language model if reliance is to be measured.

    `settings` are `judge`, and those of a `LanguageModel`.
    """

    def __init__(self, model: str | Path | Model | None = None, **settings: Any) -> None:
        self.settings = AuditSettings.parse(settings)
        judge = Model.find(self.settings.judge)
        self.judge, self.judge_revision = Judge(judge, self.settings.dtype), judge.revision
        self.model = LanguageModel(model, **self.settings.model_dump(exclude={"judge"})) if model else None
        self._model_name = model.name if isinstance(model, Model) else str(model)

    def audit(self, question: str, passages: Sequence[str] | Sequence[Passage], answer: str) -> Audit:
        """A finding for each sentence of `answer`. Passages that are texts get the ids "1", "2" and so on."""
        if not isinstance(answer, str) or not answer.strip():
            raise InputError("The answer must be text, and not empty")
        if len(answer) > LONGEST_ANSWER:
            raise InputError(f"The answer has {len(answer):,} characters, and the limit is {LONGEST_ANSWER:,}")
        name = repr(checked_question(question)[:60])
        return self.audit_many([Question(name, question, _as_passages(passages), answer)])[0]

    def audit_many(self, questions: Sequence[Question]) -> list[Audit]:
        """`audit` for several questions at once, each with its answer."""
        audits = audit_answers(questions, self.judge)
        if not self.model:
            return audits
        answers = [Answer.given(self.model.prompts, question) for question in questions]
        attributed = [
            Attributed(answer, [p.id for p in audit.passages], found.token_scores, [f.sentence for f in audit.findings])
            for audit, answer, found in zip(audits, answers, self.model.attribute_answers(answers), strict=True)
        ]
        measured = []
        for audit, reliances in zip(audits, measure_reliance(self.model, attributed), strict=True):
            findings = (replace(one, reliance=found) for one, found in zip(audit.findings, reliances, strict=True))
            measured.append(replace(audit, findings=tuple(findings), model=self._model_name))
        return measured


def audit(
    question: str,
    passages: Sequence[str] | Sequence[Passage],
    answer: str,
    model: str | Path | None = None,
    **settings: Any,
) -> Audit:
    """Check each sentence of one answer against its passages. For several, an `Auditor` loads the models once."""
    return Auditor(model, **settings).audit(question, passages, answer)


def _as_passages(given: object) -> tuple[Passage, ...]:
    if isinstance(given, Sequence) and not isinstance(given, str) and all(isinstance(one, Passage) for one in given):
        if len({passage.id for passage in given}) < len(given):
            raise InputError("Two passages have one id")
        return tuple(given)
    return tuple(Passage(str(number), text) for number, text in enumerate(checked_texts(given), 1))
