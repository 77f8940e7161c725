"""Reads the corpus and the questions into Parquet."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES
from attrirank.errors import InputError
from attrirank.hashing import fingerprint
from attrirank.ingest.cited_gold import with_cited_gold
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.hashes import HashIndex
from attrirank.ingest.questions import READING_SETTINGS, check_passages_known, has_reference, read_questions
from attrirank.ingest.sharding import cut, cut_tables, passages_in_shard, questions_in_shard
from attrirank.ingest.staging import inputs_fingerprint
from attrirank.logs import logger
from attrirank.pipeline.request import Request
from attrirank.pipeline.stages.base import Planner, Run
from attrirank.pipeline.tasks import Step
from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.runs.directory import RunFolder
from attrirank.schemas import GRADED_QUESTIONS, QUESTIONS, Row, table
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard, column_digests, number_of

_TABLES = STAGES["ingest"].tables
_FILES_NAMED, _READ_TOGETHER = 10, 4096
_OF_CORPUS = ("corpus", "corpus_columns")
_OF_QUESTIONS = tuple(name for name in READING_SETTINGS if name not in _OF_CORPUS)


def inputs_to_read(request: Request, config: Config, folder: RunFolder) -> Config:
    """`config` less the inputs for which the run's own tables stand in: those that are gone, or with --only all."""
    ingested = folder.manifest.get("inputs", {})
    if "ingest" not in request.working and not (ingested and folder.manifest["stages"].get("ingest")):
        raise InputError(f"{folder.path} has no finished stages. Use --until, not --only.")
    unread: dict[str, str] = {}
    for settings in (_OF_CORPUS, _OF_QUESTIONS) if ingested else ():
        paths = {name: path for name, path in config.inputs().items() if name in settings}
        is_gone = paths and not any(name in request.settings or Location.of(paths[name]).exists() for name in paths)
        if "ingest" in request.working and not is_gone:
            continue
        if changed := [name for name in settings if getattr(config, name) != ingested["settings"].get(name)]:
            raise InputError(
                f"The run was ingested with another {changed[0]}. Give its inputs, and use --until, not --only."
            )
        if "ingest" in request.working:
            logger.warning(f"ingest: {', '.join(paths.values())} is not here, so the run's own copy is used")
        unread |= dict.fromkeys(paths, "")
    return config.model_copy(update=unread)


class IngestPlanner(Planner):
    depends_on_hardware = False

    def steps(self, run: Run) -> Iterator[Step]:
        """Both inputs are read to the end before either replaces what the run had."""
        folder, settings = run.folder, run.settings(*READING_SETTINGS)
        ingested = folder.manifest.get("inputs", {"fingerprint": None, "settings": {}, "counts": {}})
        earlier = {name: folder.shards(name) for name in _TABLES}
        are_whole = all(len(earlier[name]) == folder.manifest["tables"].get(name) for name in _TABLES)
        limits = run.settings("answers", "pool", "window", "resolve_citations")
        made_from = fingerprint(STAGES["ingest"].version, settings, limits, inputs_fingerprint(run.readable))
        if are_whole and (made_from == ingested["fingerprint"] or not run.readable.inputs()):
            yield Step(_TABLES, [], made=(*earlier["passages"], *earlier["questions"]), counts=ingested["counts"])
            return
        if ingested["settings"].get("shard_size") != run.config.shard_size:
            earlier["questions"] = []
        counts = Counter[str]()
        passages, ids = _passages(run, earlier["passages"], counts)
        questions = _questions(run, earlier["questions"], passages, ids, counts)
        folder.manifest["inputs"] = ingested | {"fingerprint": None}
        yield Step(_TABLES, [], made=(*passages, *questions), counts=counts)
        folder.manifest["inputs"] = {"fingerprint": made_from, "settings": settings, "counts": counts}


def _passages(run: Run, earlier: list[Shard], counts: Counter[str]) -> tuple[list[Shard], HashIndex]:
    if run.readable.corpus if run.config.corpus else run.readable.questions:
        corpus = CorpusReader.of(run.readable)
        shards = cut_tables(
            partial(corpus.tables, _READ_TOGETHER), passages_in_shard, earlier, partial(_passage_shard, run)
        )
        counts.update(corpus.counts)
        for line in corpus.account.lines(_FILES_NAMED):
            logger.info(line)
        return shards, corpus.ids
    shards, ids = run.folder.whole_shards("passages"), HashIndex()
    for name in (name for shard in shards for name in shard.read("passage_id")[0].to_pylist()):
        ids.add(name, 0)
    return shards, ids


def _questions(
    run: Run, earlier: list[Shard], passages: list[Shard], ids: HashIndex, counts: Counter[str]
) -> list[Shard]:
    if not run.config.questions:
        return []
    if not run.readable.questions:
        shards = run.folder.whole_shards("questions")
        for row in (row for shard in shards for row in shard.read().to_pylist()):
            check_passages_known(row, ids, run.config)
            counts["references"] += has_reference(row["answer"])
        return shards
    read, total = _question_reader(run, passages, ids), 0
    grades: dict[str, list[float]] = {}
    for row in read(counts):
        total += 1
        if "grades" in row:
            grades[row["question_id"]] = row["grades"]
        counts["references"] += has_reference(row["answer"])
    if not (size := run.config.shard_size):
        workers, on_gpu = run.capacity()
        size = questions_in_shard(total, workers, on_gpu=on_gpu)
    # `cut` ignores the grades, so new grades move no question to another shard, which would redo its model work.
    shards = cut(lambda: read(Counter()), lambda _: size, earlier, partial(_question_shard, run, grades))
    kept_shards = set(earlier)
    return [_update_grades(run, grades, shard) if shard in kept_shards else shard for shard in shards]


def _question_reader(run: Run, passages: list[Shard], ids: HashIndex) -> Callable[[Counter[str]], Iterator[Row]]:
    """What a system's own answers cite is not gold."""
    resolves = run.config.resolve_citations and run.config.answers != "given"
    ready = (shard if shard.is_finished else run.folder.superseded.copy_of(shard) for shard in passages)
    paragraphs = Paragraphs(ready if resolves else ())
    return lambda counts: with_cited_gold(read_questions(run.readable, ids), paragraphs, counts)


def _passage_shard(run: Run, number: int, rows: pa.Table) -> Shard:
    return _set_ready(run, "passages", number, Output(rows, {"passages": len(rows)}))


def _update_grades(run: Run, grades: Mapping[str, list[float]], shard: Shard) -> Shard:
    """Return a stored `shard` of questions with the current `grades`."""
    if not grades and "grades" not in shard.receipt.digests:
        return shard
    rows = shard.read().to_pylist()
    if grades and all("grades" in row and row["grades"] == grades.get(row["question_id"]) for row in rows):
        return shard
    return _question_shard(run, grades, number_of(shard), rows)


def _question_shard(run: Run, grades: Mapping[str, list[float]], number: int, rows: list[Row]) -> Shard:
    """`grades` is by question id. If it is empty, the run's gold is binary and the shard has no `grades` column."""
    rows = [row | {"grades": grades.get(row["question_id"])} for row in rows]
    counts = {"questions": len(rows), "with_gold": sum(bool(row["gold"]) for row in rows)}
    counts["given_pools"] = sum(bool(row["pool"]) for row in rows)
    return _set_ready(run, "questions", number, Output(table(GRADED_QUESTIONS if grades else QUESTIONS, rows), counts))


def _set_ready(run: Run, name: str, number: int, output: Output) -> Shard:
    """A new shard waits among the superseded work, from where the pipeline brings it into its table."""
    shard = run.shard(name, number, column_digests(output.content), output.counts)
    if not shard.is_finished:
        run.folder.superseded.copy_of(shard).write(output)
    return shard


PLANNER = IngestPlanner()
