"""Scores a file of any system's answers."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from attrirank.config.settings import JUDGED, Config
from attrirank.evaluation.metrics import ANSWER_LABELS
from attrirank.evaluation.response import Reference, Response
from attrirank.evaluation.scorer import Scorer
from attrirank.ingest.answers import read_answers
from attrirank.ingest.staging import readable_inputs
from attrirank.logs import logger
from attrirank.models.hub import Model
from attrirank.reporting.console import print_table
from attrirank.reporting.findings import NO_CITATIONS
from attrirank.schemas import passage_of
from attrirank.terminal.progress import progress
from attrirank.terminal.text import in_words

_SCORED_TOGETHER = 16


@dataclass(frozen=True)
class Evaluation:
    """`means` has only the metrics whose reference some question has, and `questions` says how many have it."""

    means: dict[str, float]
    questions: dict[str, int]
    counts: dict[str, int]
    judge: str | None


def evaluate_file(answers: Path, config: Config) -> Evaluation:
    """Score the answers against the config's questions and corpus. Bad input is refused before any model loads."""
    with readable_inputs(config, {}) as readable:
        given, unanswered = read_answers(answers, readable)
    responses = [
        Response.read(answer.text, list(map(passage_of, answer.shown)), Reference.of(answer.question, answer.gold))
        for answer in given
    ]
    if config.metric_models():
        from attrirank.models import hardware

        hardware.reuse_freed_memory()
    scorer = Scorer(config, {name: Model.find(name) for name in config.metric_models()}, config.dtype)
    values = defaultdict(list)
    with progress("evaluate", len(responses), "answers") as advance:
        for first in range(0, len(responses), _SCORED_TOGETHER):
            for scores in scorer.score(responses[first : first + _SCORED_TOGETHER]):
                for name, value in scores.items():
                    values[name].append(value)
                advance(1)
    counts = {"answers": len(responses), "questions_without_an_answer": unanswered}
    counts["invalid_citations"] = sum(response.whole.invalid for response in responses)
    counts["answers_that_cite"] = sum(bool(response.whole.citations) for response in responses)
    judge = None if values.keys().isdisjoint(JUDGED) else config.judge
    return Evaluation({n: fmean(v) for n, v in values.items()}, {n: len(v) for n, v in values.items()}, counts, judge)


def print_evaluation(evaluation: Evaluation, metrics: Sequence[str], *, as_json: bool) -> None:
    """The means of `metrics` on standard output, and what they rest on on standard error."""
    means = evaluation.means
    if as_json:
        print(json.dumps({name: means[name] for name in metrics if name in means}))
    else:
        rows = (
            [label, f"{means[name]:.3f}" if name in means else "absent", f"{evaluation.questions.get(name, 0):,}"]
            for name, label in ANSWER_LABELS.items()
            if name in metrics or name in means
        )
        print_table(["Metric", "Mean", "Answers"], rows)
    absent = ", ".join(name for name in metrics if name not in means)
    notes = [in_words(evaluation.counts)]
    if absent:
        notes.append(f"Absent, for lack of a reference: {absent}")
    if not evaluation.counts["answers_that_cite"]:
        notes.append(NO_CITATIONS)
    logger.info("\n".join(notes))
    if evaluation.judge:
        (logger.info if as_json else print)(f"Judge: {evaluation.judge}")
