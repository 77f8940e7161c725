"""Reads and writes TREC's files: relevance judgments and runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrirank.errors import InputError
from attrirank.ingest.gold import Judgment, parse_number, select_gold
from attrirank.ingest.sources import Source

RUN_NAME = "attrirank"

Listed = dict[str, dict[str, str]]
"""For each question, its passages in order, each with the place in the file that names it."""


def read_qrels(sources: Sequence[Source]) -> dict[str, dict[str, Judgment]]:
    """Return each judged question's gold passages, from TREC's `question 0 passage grade` or BEIR's three columns."""
    judgments = defaultdict(list)
    for source in sources:
        for index, (location, fields) in enumerate(_fields(source, (3, 4))):
            is_header = index == 0 and fields[-1].isalpha()
            if not is_header:
                judgments[fields[0]].append(Judgment(fields[-2], parse_number(fields[-1], location), location))
    gold = {question_id: select_gold(judged) for question_id, judged in judgments.items()}
    if sources and not any(gold.values()):
        raise InputError(f"{sources[0]} names no gold passage")
    return gold


def is_split(qrels: Source) -> bool:
    """BEIR keeps all its questions in one file, and says by a file of qrels with this header which are a split's."""
    return qrels.start(100).replace("_", "-").lower().split()[:3] == ["query-id", "corpus-id", "score"]


def read_run(path: Path) -> Listed:
    """The pools in `question Q0 passage rank score name` lines, by falling score and then by rank."""
    hits = defaultdict(list)
    for place, (question, _, passage, rank, score, _) in _fields(Source(path), (6,)):
        hits[question].append((-parse_number(score, place), parse_number(rank, place), passage, place))
    return {question: {passage: place for *_, passage, place in sorted(pool)} for question, pool in hits.items()}


def run_line(question_id: str, passage_id: str, rank: int, score: float) -> str:
    """One line of a run."""
    for name in (question_id, passage_id):
        if len(name.split()) != 1:
            raise InputError(f"The id {name!r} holds white space, which a TREC run cannot. Write JSONL instead.")
    return f"{question_id} Q0 {passage_id} {rank} {score} {RUN_NAME}\n"


def _fields(source: Source, counts: tuple[int, ...]) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(source.lines(), 1):
        fields, tabbed = line.split(), line.strip().split("\t")
        is_trec = len(fields) == max(counts) and fields[1] in ("0", "Q0")
        if len(tabbed) in counts and not is_trec:  # between tabs, an id may hold spaces
            fields = [field.strip() for field in tabbed]
        if fields and len(fields) not in counts:
            expected = " or ".join(map(str, counts))
            raise InputError(f"{source}, line {number}: it has {len(fields)} values, where {expected} belong")
        if fields:
            yield f"{source}, line {number}", fields
