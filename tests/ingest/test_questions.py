import csv
import json

import pytest

from attrirank import InputError, Passage, Question
from attrirank.config.settings import Config
from attrirank.ingest.answers import read_answers
from attrirank.ingest.corpus import CorpusReader
from attrirank.ingest.questions import read_pools, read_questions

IDS = {"a", "b", "7", "1.10", "A v. B, § 3"}


def read(path, passage_ids, **settings):
    return list(read_questions(Config(questions=str(path), **settings), passage_ids))


def with_rows(folder, *rows):
    with (folder / "q.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "q.csv"


@pytest.mark.parametrize(
    ("cell", "gold"),
    [
        *((cell, ["a", "b"]) for cell in ['["a", "b"]', "['a', 'b']", "['a' 'b']", "a;b", "a, b", "a b", "a|b|a"]),
        ("[7, 1.10]", ["7", "1.10"]),
        ("A v. B, § 3; a", ["A v. B, § 3", "a"]),
        ("", []),
    ],
)
def test_gold_is_read_as_people_write_lists(tmp_path, cell, gold):
    [question] = read(with_rows(tmp_path, ["id", "question", "gold"], ["007", "Why?", cell]), IDS)
    assert question == {"question_id": "007", "question": "Why?", "answer": None, "gold": gold, "pool": []}


def test_aquaechrs_layout_names_gold_by_case_and_paragraph(tmp_path):
    citations = json.dumps([{"case_id": "001-1", "case_name": "a v. b", "paragraph_numbers": [3, 14]}])
    file = with_rows(tmp_path, ["question", "answer", "citations"], ["Why?", "So.", citations], ["How?", "", "[]"])
    first, second = read(file, {"001-1#3", "001-1#14"})
    assert (first["question_id"], first["gold"], second["question_id"]) == ("1", ["001-1#3", "001-1#14"], "2")


def test_the_aquaechr_sample_loads_whole(public_data):
    aquaechr = public_data / "aquaechr-sample"
    corpus = CorpusReader([aquaechr / "echr_case_paragraphs.csv"])
    assert sum(map(len, corpus.tables(512))) == 947
    questions = read(aquaechr / "echr_qa_dataset.csv", corpus.ids)
    assert len(questions) == 39
    assert len({passage_id for question in questions for passage_id in question["gold"]}) == 221


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["1", "Why?", "z"]], "line 2: the gold passage z is not in the corpus"),
        ([["1", "Why?", ""], ["1", "How?", ""]], "line 3: the id 1 already"),
        ([["1", " ", "a"]], "line 2: the question is empty"),
        ([["1", "Why?", "[a"]], "gold must be a JSON list"),
        ([], "no questions"),
    ],
)
def test_a_bad_question_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        (read(with_rows(tmp_path, ["id", "question", "gold"], *rows), IDS))


def test_missing_gold_can_be_allowed(tmp_path):
    [question] = read(with_rows(tmp_path, ["question", "gold"], ["Why?", "z"]), IDS, allow_missing_gold=True)
    assert question["gold"] == ["z"]


def test_an_answer_to_attribute_is_kept_to_the_letter(tmp_path):
    (tmp_path / "q.jsonl").write_text(
        '{"id": 1, "question": "Why?", "passages": [{"id": 2, "text": "a"}], "answer": " So"}'
    )
    assert list(read_pools(tmp_path / "q.jsonl")) == [Question("1", "Why?", (Passage("2", "a"),), " So")]


def test_beirs_folder_is_both_the_corpus_and_the_questions(tmp_path):
    (tmp_path / "qrels").mkdir()
    (tmp_path / "corpus.jsonl").write_text('{"_id": "a", "title": "", "text": "A"}\n{"_id": "b", "text": "B"}')
    (tmp_path / "queries.jsonl").write_text('{"_id": "1", "text": "Why?"}\n{"_id": "2", "text": "How?"}')
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n1\ta\t0\n1\tb\t2\n9\tz\t1\n")
    (tmp_path / "README.md").write_text("About the data.")
    corpus = CorpusReader([tmp_path])
    assert sum(map(len, corpus.tables(9))) == 2
    assert [(row["question"], row["gold"]) for row in read(tmp_path, corpus.ids)] == [("Why?", ["b"]), ("How?", [])]


def test_qrels_are_not_matched_to_questions_that_were_only_numbered(tmp_path):
    (tmp_path / "qrels.txt").write_text("1 0 a 1")
    assert read(with_rows(tmp_path, ["question"], ["Why?"]), IDS)[0]["gold"] == []


def test_trec_files_give_gold_and_pools(tmp_path):
    file = with_rows(tmp_path, ["uid", "Prompt"], ["q", "Why?"])
    (tmp_path / "judged").write_text("q 0 a 1\r\n\r\nq 0 b -1\r\n")
    (tmp_path / "run").write_text("q Q0 a 2 9.5 x\nq Q0 7 3 9.5 x\nq Q0 b 1 10 x\n")
    settings = {"qrels": str(tmp_path / "judged"), "candidates": str(tmp_path / "run")}
    [question] = read(file, IDS, question_columns="id=uid, question=prompt", **settings)
    assert (question["gold"], question["pool"]) == (["a"], ["b", "a", "7"])


@pytest.mark.parametrize(
    ("setting", "content", "message"),
    [
        ("qrels", "q 0 a 1\nq 0 z 1", "trec, line 2: the gold passage z is not"),
        ("qrels", "", "names no gold passage"),
        ("qrels", "q 0 a 1\nq 0 b yes", "line 2: yes is not a number"),
        ("candidates", "q Q0 a 1 2", "line 1: it has 5 values"),
        ("candidates", "q Q0 z 1 2 x", "line 1: the passage z is not"),
        ("candidates", "other Q0 a 1 2 x", "question q has no passages"),
    ],
)
def test_a_bad_trec_file_is_named(tmp_path, setting, content, message):
    (tmp_path / "trec").write_text(content)
    with pytest.raises(InputError, match=message):
        read(with_rows(tmp_path, ["id", "question"], ["q", "Why?"]), IDS, **{setting: str(tmp_path / "trec")})


def test_alces_questions_bring_their_corpus_and_pools(tmp_path):
    docs = [{"title": "T", "text": "one"}, {"title": "T", "text": "two"}]
    demos = [{"question": "Why?", "docs": docs}, {"question": "How?", "docs": docs[::-1]}]
    (tmp_path / "alce.json").write_text(json.dumps({"instruction": "Cite.", "demos": demos}))
    corpus = CorpusReader([tmp_path / "alce.json"])
    ids = next(corpus.tables(9))["passage_id"].to_pylist()
    assert [row["pool"] for row in read(tmp_path / "alce.json", corpus.ids)] == [ids, ids[::-1]]
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("corpus", "questions", "counts"),
    [
        ("uk-prudential", "uk-prudential", (1432, 2608, 2608)),
        ("alce-demos", "alce-demos", (20, 4, 0)),
        ("aquaechr-sample", "echr-questions", (947, 300, 0)),
    ],
)
def test_public_sets_load_as_they_are(public_data, corpus, questions, counts):
    reader = CorpusReader([public_data / corpus])
    passages, rows = sum(map(len, reader.tables(512))), read(public_data / questions, reader.ids)
    assert (passages, len(rows), sum(bool(row["gold"]) for row in rows)) == counts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"question": "why " * 20_000}, "line 1: the question is too long for a window of 8,192"),
        ({"question": "法" * 90_000}, "81,920 characters"),
        ({"question": "Why?", "answer": "so " * 400_000}, "the limit is 1,000,000"),
    ],
)
def test_a_question_or_an_answer_past_its_limit_is_refused_as_it_is_read(tmp_path, row, message):
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "q.jsonl", ())


LAPSE, PILOT = "A claim lapses after nineteen weeks.", "Ferries need no pilot."
SQUAD = {"context": LAPSE, "qas": [{"id": "1", "question": "When?", "answers": [{"text": "Soon.", "answer_start": 3}]}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ragas.csv", f"user_input,reference_contexts,reference\nWhen?,\"['<1-hop>\\n\\n{LAPSE}']\",Soon."),
        ("ragas.jsonl", json.dumps({"user_input": "When?", "reference_contexts": [LAPSE], "reference": "Soon."})),
        ("squad.json", json.dumps({"version": "1", "data": [{"title": "T", "paragraphs": [SQUAD]}]})),
        ("flat.jsonl", json.dumps({"question": "When?", "context": LAPSE, "answers": {"text": ["Soon."]}})),
    ],
)
def test_other_tools_layouts_give_references_and_gold_with_or_without_a_corpus(tmp_path, name, content):
    (file := tmp_path / name).write_text(content)
    [passage] = CorpusReader([file]).passages()
    expected = {"question_id": "1", "question": "When?", "answer": "Soon.", "pool": []}
    assert passage["text"] == LAPSE
    assert read(file, {passage["passage_id"]}) == [expected | {"gold": [passage["passage_id"]]}]
    (tmp_path / "corpus.tsv").write_text(f"id\ttext\na\t{PILOT}\nb\t{LAPSE}")
    assert read(file, IDS, corpus=str(tmp_path / "corpus.tsv")) == [expected | {"gold": ["b"]}]


@pytest.mark.parametrize(
    "row",
    [
        {"user_input": "When?", "retrieved_contexts": [LAPSE, PILOT], "response": "Mine.", "reference": "Right."},
        {"question": "When?", "contexts": [LAPSE, PILOT], "answer": "Mine.", "ground_truth": "Right."},
    ],
)
def test_a_systems_answer_is_told_from_the_reference(tmp_path, row):
    (file := tmp_path / "q.jsonl").write_text(json.dumps(row))
    ids = [passage["passage_id"] for passage in CorpusReader([file]).passages()]
    assert [(question["answer"], question["pool"]) for question in read(file, ids)] == [("Right.", ids)]
    assert read(file, ids, answers="given")[0]["answer"] == "Mine."
    [question] = read_pools(file)
    assert (question.answer, [passage.text for passage in question.passages]) == ("Mine.", [LAPSE, PILOT])
    [answer], _ = read_answers(file, Config())
    assert (answer.text, answer.question["answer"]) == ("Mine.", "Right.")


@pytest.mark.parametrize(
    "passages",
    [[PILOT, LAPSE], ["a", "b"], [{"id": "a"}, {"id": "b"}], [{"id": "a", "text": PILOT}, {"id": "b", "text": LAPSE}]],
)
def test_one_form_serves_every_command_with_passages_as_texts_ids_or_objects(tmp_path, passages):
    (corpus := tmp_path / "corpus.tsv").write_text(f"id\ttext\na\t{PILOT}\nb\t{LAPSE}")
    row = {"id": "q", "question": "When?", "passages": passages, "answer": "Soon [Doc 2].", "gold": ["b"]}
    (file := tmp_path / "q.jsonl").write_text(json.dumps(row))
    [question] = read_pools(file, corpus=CorpusReader([corpus]).tables(9))
    assert [passage.text for passage in question.passages] == [PILOT, LAPSE]
    assert read(file, IDS, corpus=str(corpus))[0]["pool"] == ["a", "b"]
    [answer], _ = read_answers(file, Config(corpus=str(corpus), questions=str(file)))
    assert [passage["text"] for passage in answer.shown] == [PILOT, LAPSE]
    assert answer.shown[1]["passage_id"] == answer.gold[0]["passage_id"] == "b"
    assert answer.question["answer"] is None  # it is not its own reference


def test_answers_that_bring_their_passages_need_no_corpus(tmp_path):
    row = {"id": "q", "question": "When?", "passages": [{"id": "b", "text": LAPSE}], "answer": "Soon."}
    (file := tmp_path / "a.jsonl").write_text(json.dumps(row))
    questions = with_rows(tmp_path, ["id", "question", "answer", "gold"], ["q", "When?", "Late.", "b"])
    [answer], _ = read_answers(file, Config(questions=str(questions)))
    assert (answer.question["answer"], answer.gold) == ("Late.", answer.shown)


def test_ids_never_pass_for_texts(tmp_path):
    (file := tmp_path / "q.jsonl").write_text(json.dumps({"question": "When?", "passages": ["d1", "A v. B#3"]}))
    for reader in (read_pools(file), CorpusReader([file]).passages()):
        with pytest.raises(InputError, match="d1 looks like an id"):
            list(reader)


def test_a_beir_split_has_only_its_own_questions(tmp_path):
    file = with_rows(tmp_path, ["id", "question"], *([name, "Why?"] for name in "1234"))
    (tmp_path / "test.tsv").write_text("query-id\tcorpus-id\tscore\n3\ta\t1\n4\tb\t1\n")
    assert [row["question_id"] for row in read(file, IDS, qrels=str(tmp_path / "test.tsv"), limit=2)] == ["3", "4"]


@pytest.mark.parametrize("line", ["q\t0 a\t1", "q 0\ta\t1", "q\t0\ta 1", "q  Q0 a\t1"])
def test_qrels_may_mix_tabs_and_spaces(tmp_path, line):
    (tmp_path / "qrels.txt").write_text(line)
    assert read(with_rows(tmp_path, ["id", "question"], ["q", "Why?"]), IDS)[0]["gold"] == ["a"]
