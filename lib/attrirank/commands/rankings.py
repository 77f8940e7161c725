"""Ranks for a file of questions: their own passages, or the run's corpus."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from attrirank.commands.outputs import OutputFile
from attrirank.inference.trained_run import TrainedRun
from attrirank.ingest.output_formats import RANKINGS, TREC_RUN, json_line
from attrirank.ingest.questions import read_pools, read_texts
from attrirank.ingest.trec import run_line
from attrirank.terminal.progress import progress

Ranking = tuple[str, list[tuple[str, float]]]
"""A question's id, and its passages' ids and scores, best first."""


def rerank_file(run: TrainedRun, source: Path, out: Path) -> None:
    """Put the passages that each question brings in order."""

    def rankings() -> Iterator[Ranking]:
        for question in read_pools(source, answers=False, corpus=run.passages()):
            ranking = run.rerank_passages(question.text, question.passages)
            yield question.id, [(question.passages[place].id, score) for place, score in ranking]

    output_file = OutputFile(out, [RANKINGS, TREC_RUN], [source])
    question_count = sum(1 for _ in read_pools(source, answers=False, corpus=run.passages()))
    _write("rerank", run, rankings(), question_count, output_file)


def search_file(run: TrainedRun, source: Path, out: Path, top: int | None = None) -> None:
    """Search the run's corpus for each question."""
    output_file = OutputFile(out, [RANKINGS, TREC_RUN], [source])
    questions = list(read_texts(source, run.config))
    found = ((name, [(hit.passage_id, hit.score) for hit in run.search(text, top)]) for name, text in questions)
    _write("search", run, found, len(questions), output_file)


def _write(label: str, run: TrainedRun, rankings: Iterable[Ranking], questions: int, out: OutputFile) -> None:
    """A line a passage: a TREC run if `out` ends in .trec, .run or .txt, and JSONL otherwise."""
    run.announce_order()
    is_trec = out.path.suffix.lower() in (".trec", ".run", ".txt")
    with out.open_text() as file, progress(label, questions, "questions") as advance:
        for question_id, ranking in rankings:
            for rank, (passage_id, score) in enumerate(ranking, 1):
                if is_trec:
                    file.write(run_line(question_id, passage_id, rank, score))
                else:
                    file.write(json_line(question_id=question_id, passage_id=passage_id, rank=rank, score=score))
            advance(1)
