"""What the commands may replace, and that no output is read with an input directory. Inputs are model-written."""

import gzip
import json
import os
import shutil
import stat
import tarfile
import zipfile
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

from attrirank import InputError, TrainedRun
from attrirank.commands.attribute import attribute_file
from attrirank.commands.audit import audit_file
from attrirank.commands.export import export_labels
from attrirank.commands.ingest import write_corpus
from attrirank.commands.outputs import OutputFile, json_line
from attrirank.commands.rankings import rerank_file, search_file
from attrirank.commands.report import show_report
from attrirank.config.settings import Config, ModelSettings
from attrirank.inference.replies import Reply
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.output_formats import RANKINGS
from attrirank.ingest.questions import read_texts
from attrirank.ingest.staging import inputs_fingerprint

PASSAGES = [{"id": "a", "text": "Ferries need no pilot."}, {"id": "b", "text": "The owner pays."}]
QUESTION = {"id": "q1", "question": "Who pays?", "passages": PASSAGES, "answer": "The owner pays [Doc 2]."}
RANKING_LINE = json_line(question_id="q1", passage_id="a", rank=1, score=0.5)
OUTPUT_NAMES = {
    "ingest": "passages.parquet",
    "search": "found.jsonl",
    "rerank": "ranked.txt",
    "attribute": "scores.jsonl",
    "trace": "trace.jsonl",
    "audit": "findings.jsonl",
    "html": "audit.html",
}
USER_CONTENTS = [
    '["id", "question", "expert note"]\n["q1", "Who pays?", "three weeks of annotation"]\n',
    '[\n {"id": "q1", "question": "Who pays?"}\n]\n',
    '# exported from the case system\n{"id": "q1", "question": "Who pays?"}\n',
    '{"id": "q1"}\n',
    '{"question_id": "q1", "passage_id": "a", "rank": 1, "annotator": "Ann", "grade": 3}\n',
    '{"question_id": "q1", "passage_id": "a", "rank": 1, "score": 3}\n',
    '{"question_id": "q1", "passage_id": "a", "position": 0, "score": 0.5, "checked": true}\n',
    '{"question_id": "q1", "sentence": "So.", "cited": [], "expert_verdict": "supported"}\n',
    '{"question_id": "q1", "head": "Ann"}\n',
    "q1 Q0 a 1 2.0 bm25\n",
    "notes\n",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("fixtures") / "run-format-5.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory / "run"


@pytest.fixture(scope="module")
def commands(run, tiny_folder, tmp_path_factory):
    """For each output option, a function that runs its command with the given path."""
    directory = tmp_path_factory.mktemp("inputs")
    source = directory / "questions.jsonl"
    source.write_text(json.dumps(QUESTION))
    judge = {"judge": str(tiny.save_bert(directory / "judge", ["entailment", "neutral", "contradiction"]))}
    settings = ModelSettings(engine="torch", dtype="float32")
    trained = TrainedRun(run, order="reranked")
    return {
        "ingest": lambda path: write_corpus([source], path),
        "search": lambda path: search_file(trained, source, path),
        "rerank": lambda path: rerank_file(trained, source, path),
        "attribute": lambda path: attribute_file(source, str(tiny_folder), settings, path, None),
        "trace": lambda path: attribute_file(source, str(tiny_folder), settings, directory / "scores.jsonl", path),
        "audit": lambda path: audit_file(source, path, None, str(tiny_folder), judge | {"dtype": "float32"}),
        "html": lambda path: audit_file(source, directory / "findings.jsonl", path, None, judge),
    }


@pytest.fixture(scope="module")
def outputs(commands, run, tmp_path_factory):
    """A directory with one output of each kind, including those that are redirected from standard output."""
    directory = tmp_path_factory.mktemp("outputs")
    for option, name in OUTPUT_NAMES.items():
        commands[option](directory / name)
    export_labels(run, directory / "exported")
    show_report(str(run))
    shutil.copy(run / "report.html", directory)
    shutil.copy(run / "passages" / "000000.parquet", directory / "passage-shard.parquet")
    shutil.copy(run / "questions" / "000000.parquet", directory / "question-shard.parquet")
    [hit] = TrainedRun(run).search("Who pays for a spill?", 1)
    (directory / "hits.jsonl").write_text(json_line(question="Who pays?", **asdict(hit)))
    (directory / "replies.jsonl").write_text(json_line(**Reply("Why?", "So.", "none", [], False, "", ()).row()))
    (directory / "means.json").write_text(json_line(rouge_l=0.5, citation_em_f1=1.0))
    return directory


def read_passage_ids(path):
    return [row["passage_id"] for row in CorpusReader([path]).passages()]


def read_question_ids(path):
    return [question_id for question_id, _ in read_texts(path, Config())]


def assert_refused(command, path):
    expected = path.read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        command(path)
    assert path.read_bytes() == expected


@pytest.mark.parametrize("option", OUTPUT_NAMES)
def test_a_users_file_is_not_replaced(commands, option, tmp_path):
    path = tmp_path / OUTPUT_NAMES[option]
    for content in USER_CONTENTS:
        path.write_text(content)
        assert_refused(commands[option], path)


@pytest.mark.parametrize("option", OUTPUT_NAMES)
def test_another_kind_of_output_is_not_replaced(commands, outputs, option, tmp_path):
    same_format = {"search", "rerank"} if option in ("search", "rerank") else {option}
    own_names = {OUTPUT_NAMES[name] for name in same_format}
    for other in outputs.rglob("*.*"):
        if other.name not in own_names:
            assert_refused(commands[option], Path(shutil.copy(other, tmp_path / OUTPUT_NAMES[option])))


@pytest.mark.parametrize("option", ["search", "rerank", "attribute", "trace", "audit"])
def test_an_output_that_was_annotated_after_its_first_line_is_not_replaced(commands, outputs, option, tmp_path):
    path = tmp_path / OUTPUT_NAMES[option]
    content = (outputs / path.name).read_text()
    for addition in ("# checked by Ann\n", content.replace("}\n", ', "grade": 3}\n').replace("k\n", "k good\n")):
        path.write_text(content + addition)
        assert_refused(commands[option], path)


@pytest.mark.parametrize("option", OUTPUT_NAMES)
def test_an_earlier_output_is_replaced_through_a_symlink_and_keeps_its_mode(commands, outputs, option, tmp_path):
    target = Path(shutil.copy(outputs / OUTPUT_NAMES[option], tmp_path / "target"))
    target.chmod(0o640)
    inode = target.stat().st_ino
    link = tmp_path / OUTPUT_NAMES[option]
    link.symlink_to(target)
    commands[option](link)
    assert link.readlink() == target
    assert target.stat().st_ino != inode
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert set(tmp_path.iterdir()) == {link, target}


def test_a_private_output_is_private_while_it_is_written(tmp_path):
    (tmp_path / "out.jsonl").touch(0o600)
    with OutputFile(tmp_path / "out.jsonl", [RANKINGS], []).open_text():
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can assign a file to another user")
def test_an_output_keeps_its_owner_and_group(commands, tmp_path):
    path = tmp_path / "passages.parquet"
    path.touch()
    os.chown(path, 1234, 5678)
    commands["ingest"](path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_file_that_appears_while_the_command_runs_is_not_replaced(tmp_path):
    path = tmp_path / "out.jsonl"
    with pytest.raises(InputError, match="did not write it"), OutputFile(path, [RANKINGS], []).open_text() as file:
        file.write(RANKING_LINE)
        path.write_text("notes\n")
    assert path.read_text() == "notes\n"


def test_writing_the_report_again_keeps_its_mode(run):
    (run / "report.html").chmod(0o600)
    show_report(str(run))
    assert stat.S_IMODE((run / "report.html").stat().st_mode) == 0o600


@pytest.mark.parametrize("option", [*OUTPUT_NAMES, "export"])
def test_no_output_goes_into_a_table_of_a_run_directly_or_through_a_symlink(commands, run, option, tmp_path):
    command = commands.get(option, lambda path: export_labels(run, path))
    (tmp_path / "link").symlink_to(run / "retrieval")
    for table_directory in (run / "retrieval", tmp_path / "link"):
        with pytest.raises(InputError, match="is a part of the run"):
            command(table_directory / "new")
    assert not (run / "retrieval" / "new").exists()


@pytest.mark.parametrize("packing", ["plain", "gzip", "zip"])
def test_no_output_is_read_as_a_part_of_a_corpus_or_of_the_questions(outputs, packing, tmp_path):
    files = list(outputs.rglob("*.*"))
    (tmp_path / "ruling.txt").write_text("Ferries need no pilot.")
    (tmp_path / "asked.jsonl").write_text('{"id": "mine", "question": "Who pays?"}\n')
    if packing == "plain":
        shutil.copytree(outputs, tmp_path / "results")
    elif packing == "gzip":
        for file in files:
            (tmp_path / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    else:
        with zipfile.ZipFile(tmp_path / "results.zip", "w") as archive:
            for file in files:
                archive.write(file, file.name)
    reader = CorpusReader([tmp_path])
    assert [row["doc_id"] for row in reader.passages()] == ["ruling"]
    assert sum(line.startswith("Passed over, as an output of attrirank") for line in reader.account.lines()) == 1
    assert reader.counts["files_passed_over"] == len(files) + 1
    assert read_question_ids(tmp_path) == ["mine"]


def test_an_output_does_not_change_the_fingerprint_of_the_inputs(outputs, tmp_path):
    (tmp_path / "ruling.txt").write_text("Ferries need no pilot.")
    (tmp_path / "asked.jsonl").write_text('{"id": "mine", "question": "Who pays?"}\n')
    config = Config(corpus=str(tmp_path), questions=str(tmp_path))
    expected = inputs_fingerprint(config)
    shutil.copytree(outputs, tmp_path / "results")
    assert inputs_fingerprint(config) == expected


def test_a_directory_of_only_outputs_is_refused_with_the_cause(outputs):
    for read in (read_passage_ids, read_question_ids):
        with pytest.raises(InputError, match=r"an output of attrirank \(name the file itself"):
            read(outputs)


def test_an_output_or_a_table_of_a_run_is_read_if_it_is_named(outputs, run):
    assert read_passage_ids(outputs / "passages.parquet") == ["a", "b"]
    assert read_question_ids(outputs / "replies.jsonl") == ["1"]
    assert read_passage_ids(run / "passages") == read_passage_ids(outputs / "passage-shard.parquet")


@pytest.mark.parametrize(("metadata", "compression"), [(None, "snappy"), ({"pandas": "{}"}, "zstd")])
def test_a_users_table_with_the_columns_of_ingest_is_read_and_not_replaced(
    commands, outputs, metadata, compression, tmp_path
):
    table = pa.table(pq.read_table(outputs / "passages.parquet").to_pydict(), metadata=metadata)
    pq.write_table(table, tmp_path / "mine.parquet", compression=compression)
    assert read_passage_ids(tmp_path) == ["a", "b"]
    assert_refused(commands["ingest"], tmp_path / "mine.parquet")
