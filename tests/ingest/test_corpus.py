import bz2
import csv
import gzip
import json
import lzma
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank import InputError
from attrirank.commands.ingest import write_corpus
from attrirank.ingest import layouts
from attrirank.ingest.batches import Batch, read_batches
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.sources import Source
from attrirank.runs.directory import RunFolder

CLEAN = [("007", "A v. B", 'He said "no",\nand left; twice.'), ("1.10", "", "法院认为")]
CSV = 'id,title,text\n007,A v. B,"He said ""no"",\nand left; twice."\n1.10,,法院认为\n'
JSONL = (
    '{"id": "007", "title": "A v. B", "text": "He said \\"no\\",\\nand left; twice."}\n{"id": 1.10, "text": "法院认为"}'
)


def read(*paths):
    rows = [row for table in CorpusReader(paths).tables(2) for row in table.to_pylist()]
    return [(row["passage_id"], row["title"], row["text"]) for row in rows]


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        ("WINDOWS.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("mac.csv", CSV.replace("\n", "\r")),
        ("semicolons.csv", 'ID;Title; Text ;\n007;A v. B;"He said ""no"",\nand left; twice.";\n1.10;;法院认为;\n'),
        ("tabs.tsv", 'id\ttitle\ttext\n007\tA v. B\t"He said ""no"",\nand left; twice."\n1.10\t\t法院认为\n'),
        ("titled.csv", "Passages, 2026\n\n" + CSV + ",,\n\n"),
        ("unicode.csv", CSV.encode("utf-16")),
        (
            "excel.txt",
            'id\ttitle\ttext\r\n007\tA v. B\t"He said ""no"",\nand left; twice."\r\n1.10\t\t法院认为'.encode("utf-16"),
        ),
        ("titled.txt", "Passages, 2026\n" + CSV),
        ("plain.jsonl", JSONL),
        ("lines.json", JSONL),
        ("list.json", "[" + JSONL.replace("\n", ",\n") + "]"),
        ("plain.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("plain.jsonl.bz2", bz2.compress(JSONL.encode())),
        ("plain.csv.xz", lzma.compress(CSV.encode())),
        ("plain.csv.zst", pa.compress(CSV.encode(), "zstd", asbytes=True)),
        ("windows.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n").replace('"text"', '"Text"')),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == CLEAN


def test_a_workbook_gives_ids_as_it_shows_them(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this file"])
    sheet = workbook.create_sheet("Passages")
    for row in [["Passages, 2026"], [], ["ID", "Title", "Text"], [7, *CLEAN[0][1:]], [], [1.1, None, CLEAN[1][2]]]:
        sheet.append(row)
    sheet["A4"].number_format, sheet["A6"].number_format = "000", "0.00"
    workbook.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == CLEAN


def test_unusual_columns_can_be_named(tmp_path):
    file = saved(tmp_path, "a.csv", "Ref No,text,Body\n1,wrong,right\n")
    [passage] = next(CorpusReader([file], "id=Ref No, text=body").tables(9)).to_pylist()
    assert (passage["passage_id"], passage["text"]) == ("1", "right")
    with pytest.raises(InputError, match="NAME=YOURS"):
        CorpusReader([file], "body=text")


def test_an_archive_that_expands_without_measure_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("attrirank.ingest.sources._FREE_EXPANSION", 10_000)
    saved(tmp_path, "a.jsonl.gz", gzip.compress(b"\n" * 3_000_000))
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 3_000_000)
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="more than 200 times"):
            read(file)


def test_what_ingest_writes_reads_again(tmp_path):
    assert write_corpus([saved(tmp_path, "in.csv", CSV)], tmp_path / "out.parquet") == {"passages": 2, "files_read": 1}
    names = ["passage_id", "doc_id", "paragraph", "title", "text", "part", "pinpoint"]
    assert pq.read_schema(tmp_path / "out.parquet").names == names
    assert read(tmp_path / "out.parquet") == CLEAN


def test_a_run_inside_the_corpus_folder_is_not_part_of_the_corpus(tmp_path):
    with RunFolder(tmp_path / "runs" / "first").writing():
        saved(tmp_path / "runs" / "first", "report.html", "<p>Results")
    saved(tmp_path, "a.csv", CSV)
    assert read(tmp_path) == CLEAN


def test_parquet_ids_may_be_numbers(tmp_path):
    pq.write_table(pa.table({"id": [0, 7], "text": ["a", "b"], "title": [None, float("nan")]}), tmp_path / "a.parquet")
    assert read(tmp_path) == [("0", "", "a"), ("7", "", "b")]


def test_empty_passages_and_exact_repeats_are_skipped_and_counted(tmp_path):
    counts = write_corpus([saved(tmp_path, "a.csv", "id,text\n1,a\n2, \n1,a\n")], tmp_path / "out.parquet")
    assert counts == {"passages": 1, "empty_passages": 1, "repeated_passages": 1, "files_read": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n1,"a\nb"\n1,c\n', "a.csv, line 4: the id 1 already belongs"),
        ("a.csv", "id,text\n1,a, and b\n", "line 2: .* 3 values and the header has 2"),
        ("a.csv", "id,title,text\n1,Held.\n", "line 2: .* 2 values and the header has 3"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', "line 2: the row is broken"),
        ("a.csv", "id,text\n,a\n", "line 2: the passage needs an id"),
        ("a.csv", "id,body\n1,a\n", "no column named text"),
        ("a.csv", "id,text,Text\n1,a,b\n", "two columns are named text"),
        ("a.csv", "id,text\n", "no passages"),
        ("a.csv", "id,text\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "id,text\n1,a\n".encode("utf-16")[:-1], "not UTF-8"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb\n3\tc"\n', "line 2: .* joins 3 lines that look like rows"),
        ("a.html", "<p>é".encode("cp1252"), "not UTF-8"),
        ("a.xml", "<judgment><p>", "not well-formed"),
        ("a.xml", "<urlset/>", "not Akoma Ntoso"),
        ("a.docx", "Held.", "cannot be read"),
        ("a.rtf", "Held.", "save it as DOCX"),
        ("a.zip", "Held.", "cannot be read"),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2,\n', "line 2: not JSON"),
        ("a.jsonl", '{"id": 1, "text": ["a"]}', "text must be text"),
        ("a.jsonl", '{"id": 1, "text": "\\ud83d"}', "surrogate"),
        ("a.jsonl", "[1]", "one JSON object"),
        ("a.parquet", "id,text", "cannot be read"),
        ("a.xlsx", "id,text", "cannot be read"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-20], "cannot be read"),
        ("a.csv.xz", "id,text", "cannot be read"),
        ("a.txt", "é".encode("cp1252"), "not UTF-8"),
        ("a.txt", "Held.".encode("utf-16-le"), "not UTF-8"),
        ("a.pdf", "Held.", "cannot be read as a PDF"),
        ("a.doc", "", "not a kind of file"),
    ],
)
def test_a_bad_file_is_named_with_its_row_and_cause_and_loses_nothing(tmp_path, name, content, message):
    out = tmp_path / "out.parquet"
    write_corpus([earlier := saved(tmp_path, "earlier.csv", CSV)], out)
    earlier.unlink()
    with pytest.raises(InputError, match=message):
        write_corpus([saved(tmp_path, name, content)], out)
    assert read(out) == CLEAN
    assert len(list(tmp_path.iterdir())) == 2


def test_a_long_passage_is_read_and_one_past_the_limit_is_refused(tmp_path):
    assert len(read(saved(tmp_path, "a.csv", "id,text\n1," + "a" * 150_000))[0][2]) == 150_000
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        read(saved(tmp_path, "a.jsonl", json.dumps({"id": 1, "text": "a" * 10_000_001})))


def test_the_output_never_replaces_an_input(tmp_path):
    file = saved(tmp_path, "a.csv", CSV)
    for source in (file, tmp_path):
        with pytest.raises(InputError, match="input"):
            write_corpus([source], file)


def test_any_text_survives_a_csv(tmp_path):
    @settings(derandomize=True, deadline=None)
    @given(st.lists(st.text('a ,;\t|"\n法\u2028').filter(str.strip), min_size=1), st.sampled_from(",;\t"))
    def check(texts, delimiter):
        with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
        try:
            assert [text for *_, text in read(tmp_path / "a.csv")] == [text.strip() for text in texts]
        except InputError as error:
            assert delimiter == "\t" and "look like rows" in str(error)

    check()


@pytest.mark.parametrize("name", ["thesis.docx", "table.parquet", "notes"])
def test_ingest_replaces_no_file_but_its_own_output(tmp_path, name):
    source, out = saved(tmp_path, "in.csv", CSV), tmp_path / name
    pq.write_table(mine := pa.table({"notes": ["Mine."]}), out)
    with pytest.raises(InputError, match="did not write it"):
        write_corpus([source], out)
    assert pq.read_table(out) == mine
    assert write_corpus([source], tmp_path / "out.parquet") == write_corpus([source], tmp_path / "out.parquet")


def test_a_deleted_document_does_not_come_back_from_an_earlier_ingest_of_its_folder(tmp_path):
    saved(tmp_path, "kept.txt", "Ferries need no pilot."), saved(tmp_path, "deleted.txt", "Wages rank first.")
    write_corpus([tmp_path], tmp_path / "passages.parquet")
    (tmp_path / "deleted.txt").unlink()
    counts = write_corpus([tmp_path], tmp_path / "passages.parquet")
    assert counts == {"passages": 1, "files_read": 1, "files_passed_over": 1}
    (tmp_path / "kept.txt").rename(tmp_path / "other.txt")
    assert [row["doc_id"] for row in CorpusReader([tmp_path]).passages()] == ["other"]


def test_a_quotation_mark_between_tabs_may_be_only_text(tmp_path):
    texts = ['"Vessel" means any ship.', 'A 6" pipe.', '"Unclosed.', "Last."]
    file = saved(tmp_path, "a.tsv", "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)))
    assert [text for *_, text in read(file)] == texts


def test_a_corpus_that_an_earlier_release_wrote_may_be_replaced(tmp_path):
    columns = {name: ["a"] for name in ["passage_id", "doc_id", "paragraph", "title", "text"]}
    pq.write_table(pa.table(columns), tmp_path / "out.parquet", compression="zstd")
    assert write_corpus([saved(tmp_path, "a.csv", CSV)], tmp_path / "out.parquet")["passages"] == 2


def outcome(path):
    reader = CorpusReader([path])
    try:
        return [row for rows in reader.tables(3) for row in rows.to_pylist()], reader.counts
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "csv"])
def test_batches_in_arrow_give_the_passages_counts_and_errors_of_single_rows(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("attrirank.ingest.batches._ROWS", 2)
    texts = st.sampled_from(["a", "b", "法", " c\u3000", "d\x1f", "e\r\nf", "", None])
    ids = st.sampled_from([st.integers(0, 20), st.sampled_from([*"abcdefghij", " k", "", None])])
    tables = ids.flatmap(
        lambda id: st.lists(st.fixed_dictionaries({"ID": id, "text": texts, "doc_id": texts}), min_size=1, max_size=6)
    )
    path, were_plain = tmp_path / f"a.{kind}", []

    @settings(derandomize=True, deadline=None, max_examples=120)
    @given(tables)
    def check(rows):
        if kind == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        elif kind == "jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        batches = read_batches(Source(path), layouts.PASSAGE, ["text"])
        were_plain.extend(batch.plain_passages() is not None for batch in batches)
        found = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(Batch, "plain_passages", lambda _: None)
            assert found == outcome(path)

    check()
    assert set(were_plain) == {True, False}
