"""Which files of a corpus are read, and what is said of the others."""

import zipfile

import pytest
from document_files import PICTURE, pdf_lines, read, run, write_docx, write_pdf

from attrirank import InputError
from attrirank.commands.ingest import write_corpus
from attrirank.config.settings import Config
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import read_questions
from attrirank.ingest.staging import files_read


def folder_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def documents(*paths):
    return [row["doc_id"] for row in CorpusReader(paths).passages()]


def test_every_file_is_read_or_named_with_its_reason(tmp_path, capsys):
    others = {"old.doc": "x", "Licence.txt": "x", "map.png": "x", "a.xml": "<mods/>", "blank.txt": " "}
    corpus = folder_of(tmp_path / "corpus", others | {"a.txt": "Ferries need no pilot.", ".hidden.txt": "x"})
    (corpus / "gone.txt").symlink_to("nowhere")
    write_pdf(corpus / "b.pdf", pdf_lines(["A map follows."]), PICTURE, PICTURE)
    (corpus / "c.txt").write_text("".join(f"Pykälä {n}\n1. One.\n2. Two.\n3. Three.\n" for n in range(9)), "utf-8")
    counts = write_corpus([corpus], tmp_path / "out.parquet")
    assert counts.items() >= {"files_read": 3, "files_passed_over": 6}.items()
    assert (counts["scanned_pages"], counts["numbering_not_understood"]) == (2, 1)
    said = capsys.readouterr().err
    assert all(f"{corpus}/{name}" in said for name in [*others, "gone.txt", "b.pdf, pages 2–3", "c.txt: its numbers"])
    assert "save it as DOCX" in said
    assert documents(corpus)[0] == "a"


def test_every_bad_file_is_named_at_once(tmp_path):
    bad = {"a.csv": "id,text\n1,a,b\n", "b.pdf": "x", "c.txt": b"\xe9", "d.zip": "x", "e.jsonl": "{"}
    with pytest.raises(InputError, match="5 files cannot be read") as caught:
        read(folder_of(tmp_path, bad | {"good.txt": "Good."}))
    assert all(name in str(caught.value) for name in bad)


def test_namesakes_get_distinct_ids_and_other_documents_keep_theirs(tmp_path):
    files = {"2021/12.txt": "A.", "2022/12.txt": "B.", "2022/13.txt": "C.", "x/a.md": "D.", "x/a.txt": "E."}
    folder_of(tmp_path, files | {"y/13.txt": "C."})
    assert documents(tmp_path) == ["2021/12", "2022/12", "13", "x/a.md", "x/a.txt"]
    assert documents(tmp_path / "2021", tmp_path / "2022") == ["2021/12", "2022/12", "13"]


def test_a_linked_folder_is_read_once_and_a_loop_ends(tmp_path):
    corpus = folder_of(tmp_path / "corpus", {"own/a.txt": "A."})
    elsewhere = folder_of(tmp_path / "elsewhere", {"b.txt": "B."})
    for link, target in {"linked": elsewhere, "again": elsewhere, "loop": corpus, "alias": corpus / "own"}.items():
        (corpus / link).symlink_to(target)
    (elsewhere / "back").symlink_to(corpus)
    reader = CorpusReader([corpus])
    assert (sorted(row["doc_id"] for row in reader.passages()), reader.counts["files_read"]) == (["a", "b"], 2)


def test_an_archive_is_read_like_a_folder(tmp_path):
    word = write_docx(tmp_path / "b.docx", [run("B.")]).read_bytes()
    files = {
        "j/a.txt": "A.",
        "j/b.docx": word,
        "__MACOSX/j/._a.txt": b"\xff",
        "more.zip": "x",
        "t.csv": "id,text\nc,C.",
    }
    (tmp_path / "corpus").mkdir()
    archive = zipped(tmp_path / "corpus" / "all.zip", files)
    for path in (archive, archive.parent):
        reader = CorpusReader([path])
        assert [row["doc_id"] for row in reader.passages()] == ["a", "b", "c"]
        assert reader.account.lines()[1:] == [f"  {archive}/more.zip"]
        assert files_read(Config(corpus=str(path)), "corpus") == [archive]


def test_beirs_archive_is_both_the_corpus_and_the_questions(tmp_path):
    files = {"corpus.jsonl": '{"_id": "a", "text": "A."}', "queries.jsonl": '{"_id": "1", "text": "Why?"}'}
    archive = zipped(tmp_path / "set.zip", files | {"qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\ta\t1"})
    assert [row["gold"] for row in read_questions(Config(questions=str(archive)), documents(archive))] == [["a"]]


def test_an_archive_whose_files_together_expand_without_measure_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("attrirank.ingest.sources._FREE_EXPANSION", 2_000_000)
    with pytest.raises(InputError, match="more than 200 times"):
        read(zipped(tmp_path / "a.zip", {f"{number}.txt": " " * 1_000_000 for number in range(3)}))
