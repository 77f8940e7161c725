"""Audits a file of any system's answers, or writes out the audits that a run has made."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrirank.auditing.result import VERDICTS, Audit, Finding
from attrirank.auditing.settings import AuditSettings
from attrirank.commands.attribute import read_questions
from attrirank.commands.outputs import OutputFile
from attrirank.commands.versions import get_result_settings, versions
from attrirank.config.run_layout import is_run
from attrirank.engines.selection import find_language_model
from attrirank.errors import InputError
from attrirank.generation.versions import get_prompt_version
from attrirank.hashing import fingerprint
from attrirank.ingest.output_formats import AUDIT_PAGE, FINDINGS, json_line
from attrirank.logs import logger
from attrirank.pipeline.stages.audit import stored_audits
from attrirank.runs.directory import RunFolder
from attrirank.storage.journal import Journal
from attrirank.terminal.progress import progress
from attrirank.terminal.text import printable
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.auditing.auditor import Auditor

_JUDGED_TOGETHER = 16


def audit_file(
    source: Path,
    out: Path,
    page: Path | None,
    model: str | None,
    settings: Mapping[str, Any],
    corpus: Path | None = None,
) -> None:
    """Write a JSON line a sentence to `out`, and perhaps a page. Bad input is refused before any work.

    Finished answers are kept in a hidden file beside `out`, so that the same command goes on after an interruption.
    """
    inputs = [source, corpus] if corpus else [source]
    findings_file = OutputFile(out, [FINDINGS], inputs)
    page_file = OutputFile(page, [AUDIT_PAGE], [*inputs, out]) if page else None
    if is_run(source):
        if settings or corpus:
            raise InputError(f"{source} is a run, whose audits are made already. Give its settings to `run`.")
        _write(lambda: stored_audits(RunFolder(source), model), findings_file, page_file)
        return
    chosen, questions = AuditSettings.parse(dict(settings)), _answered(source, corpus)
    found = find_language_model(model, chosen) if model else None
    from attrirank.auditing.auditor import Auditor  # seconds of imports, which a bad file need not wait for
    from attrirank.models import hardware

    hardware.reuse_freed_memory()
    auditor = Auditor(found, **chosen.model_dump())
    if not auditor.judge.sees_contradictions:
        logger.warning(f"{chosen.judge} has no label for a contradiction, so most of those will count as unsupported")
    if auditor.model and (cut := sum(auditor.model.prompt_for(question).cut for question in questions)):
        logger.warning(f"Passages cut to fit {model}: {cut:,}. The verdicts rest on the whole passages.")
    used = versions(("generate", "attribute", "locate", "audit"), chosen.method)
    result_settings = get_result_settings(chosen, model) | (get_prompt_version(found, chosen) if found else {})
    made_by = fingerprint(auditor.judge_revision, found and found.revision, result_settings, used)
    keys = {question.id: fingerprint(made_by, asdict(question)) for question in questions}
    with Journal(out.with_name(f".{out.name}.progress")) as journal:
        waiting = [question for question in questions if keys[question.id] not in journal]
        if len(waiting) < len(questions):
            logger.info(f"Going on after the {len(questions) - len(waiting):,} answers that were already done")
        for audit in _audited(auditor, waiting):
            journal.add(keys[audit.question_id], json.dumps([finding.row() for finding in audit.findings]))

        def audits() -> Iterator[Audit]:
            for q in questions:
                findings = tuple(map(Finding.of, json.loads(journal[keys[q.id]])))
                yield Audit(q.id, q.text, q.answer or "", q.passages, findings, chosen.judge, model)

        _write(audits, findings_file, page_file)
        journal.remove()


def show_example(source: Path, run: str) -> None:
    """Print the audit of the example's answer, with the judge and the first model of a run."""
    from attrirank.auditing.auditor import Auditor

    config, [question] = RunFolder(run).config(), _answered(source)
    logger.info("Auditing one more answer, in which three faults were planted")
    [audit] = Auditor(config.models[0], judge=config.audit_judge).audit_many([question])
    print(printable(f"\nQuestion: {question.text}\n\n{audit}"))


def _answered(source: Path, corpus: Path | None = None) -> list[Question]:
    questions = read_questions(source, corpus)
    for question in questions:
        if question.answer is None:
            raise InputError(f"{source}: question {question.id} has no answer to audit")
    return questions


def _audited(auditor: Auditor, questions: Sequence[Question]) -> Iterator[Audit]:
    together = auditor.model.kind.scorings_at_once if auditor.model else _JUDGED_TOGETHER
    with progress("audit", len(questions), "answers") as advance:
        for first in range(0, len(questions), together):
            for audit in auditor.audit_many(questions[first : first + together]):
                yield audit
                advance(1)


def _write(audits: Callable[[], Iterable[Audit]], out: OutputFile, page: OutputFile | None) -> None:
    """`audits` reads them anew each time, so that they need not all be in memory."""
    verdicts, cites = Counter[str](), False
    with out.open_text() as file:
        for audit in audits():
            for finding in audit.findings:
                file.write(json_line(question_id=audit.question_id, **finding.row()))
                verdicts[finding.verdict] += 1
                cites = cites or bool(finding.cited or finding.invalid_citations)
    if page:
        from attrirank.reporting.audit_page import audit_page

        with page.open_text() as file:
            file.write(audit_page(audits()))
    logger.info(f"Sentences: {', '.join(f'{verdicts[verdict]:,} {verdict}' for verdict in VERDICTS)}")
    if not cites:
        logger.warning(
            "No answer has a citation that was understood, so each sentence was judged against all of its passages."
        )
