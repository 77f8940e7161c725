"""Attributes a file of questions that bring their own passages."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrirank.commands.outputs import OutputFile
from attrirank.commands.versions import get_result_settings, versions
from attrirank.config.settings import ModelSettings
from attrirank.engines.base import NoAnswerError
from attrirank.engines.selection import find_language_model
from attrirank.errors import RunError
from attrirank.generation.versions import get_prompt_version
from attrirank.hashing import fingerprint
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.output_formats import ATTRIBUTIONS, TRACE, json_line
from attrirank.ingest.questions import read_pools
from attrirank.logs import logger
from attrirank.storage.journal import Journal
from attrirank.terminal.progress import progress
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.language_model import LanguageModel


def read_questions(source: Path, corpus: Path | None) -> list[Question]:
    """The input of `attribute` and `audit`. With a `corpus`, its passages may be given by their ids."""
    return list(read_pools(source, corpus=CorpusReader([corpus]).tables(8192) if corpus else None))


def attribute_file(
    source: Path, model_name: str, settings: ModelSettings, out: Path, trace: Path | None, corpus: Path | None = None
) -> None:
    """Write a JSON line a passage to `out`, and a line a question to `trace`. Bad input is refused before any work.

    Finished questions are kept in a hidden file beside `out`, so that the same command goes on after an interruption.
    """
    inputs = [source, corpus] if corpus else [source]
    scores_file = OutputFile(out, [ATTRIBUTIONS], inputs)
    trace_file = OutputFile(trace, [TRACE], [*inputs, out]) if trace else None
    questions, found = read_questions(source, corpus), find_language_model(model_name, settings)
    from attrirank.language_model import LanguageModel  # seconds of imports, which a bad file need not wait for

    model = LanguageModel(found, **settings.model_dump())
    if cut := sum(model.prompt_for(question).cut for question in questions):
        logger.warning(f"Passages cut to fit: {cut:,}")
    used = versions(("generate", "attribute"), settings.method)
    result_settings = get_result_settings(model.settings, model_name) | get_prompt_version(found, model.settings)
    made_by = fingerprint(found.revision, result_settings, *used)
    keys = {question.id: fingerprint(made_by, asdict(question)) for question in questions}
    with Journal(out.with_name(f".{out.name}.progress")) as journal:
        waiting = [question for question in questions if keys[question.id] not in journal]
        if len(waiting) < len(questions):
            logger.info(f"Going on after the {len(questions) - len(waiting):,} questions that were already done")
        skipped: dict[str, NoAnswerError] = {}
        with progress("attribute", len(waiting), "questions") as advance:
            for question, record in _attributed(model, waiting):
                if isinstance(record, NoAnswerError):
                    skipped[question.id] = record
                else:
                    journal.add(keys[question.id], json.dumps(record))
                advance(1)
        answered = (question for question in questions if question.id not in skipped)
        records = ((question, json.loads(journal[keys[question.id]])) for question in answered)
        empty = _write(records, scores_file, trace_file)
        if not skipped:  # otherwise, the same command retries only the skipped questions
            journal.remove()
    problems = [f"{out} leaves out the question {question_id}: {error}" for question_id, error in skipped.items()]
    if empty:
        problems.append(f"The model's answer is empty for these questions, which {out} leaves out: {', '.join(empty)}")
    if problems:
        raise RunError("\n".join(problems))


def _attributed(
    model: LanguageModel, questions: Sequence[Question]
) -> Iterator[tuple[Question, dict[str, Any] | NoAnswerError]]:
    """Each question's scores and token ids, nothing if its answer is empty, or the reason why it has no answer."""
    together, scored_together = model.kind.answers_at_once, model.kind.scorings_at_once
    for first in range(0, len(questions), together):
        batch = questions[first : first + together]
        answered = []
        for question, result in zip(batch, model.answer_or_skip(batch), strict=True):
            if isinstance(result, NoAnswerError):
                yield question, result
            elif result.is_empty:
                yield question, {}
            else:
                answered.append((question, result))
        for start in range(0, len(answered), scored_together):
            asked, answers = zip(*answered[start : start + scored_together], strict=True)
            for question, attribution in zip(asked, model.attribute_answers(answers), strict=True):
                answer, prompt = attribution.answer, attribution.answer.prompt
                trace = {"head": prompt.head, "passages": prompt.passages, "tail": prompt.tail, "answer": answer.tokens}
                yield question, {"scores": attribution.scores, "written": answer.written, "trace": trace}


def _write(records: Iterator[tuple[Question, dict[str, Any]]], out: OutputFile, trace: OutputFile | None) -> list[str]:
    """Gives the ids of the questions that have no scores."""
    empty = []
    with ExitStack() as stack:
        scores = stack.enter_context(out.open_text())
        traces = stack.enter_context(trace.open_text()) if trace else None
        for question, record in records:
            if not record:
                empty.append(question.id)
                continue
            written = {"answer": record["written"]} if question.answer is None else {}
            for position, (passage, score) in enumerate(zip(question.passages, record["scores"], strict=True)):
                scores.write(
                    json_line(question_id=question.id, passage_id=passage.id, position=position, score=score, **written)
                )
            if traces:
                traces.write(json_line(question_id=question.id, **record["trace"]))
    return empty
