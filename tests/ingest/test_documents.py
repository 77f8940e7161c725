"""How documents are split and cited. The documents here are fictional and model-written."""

import csv
import json
import re

import documents as benchmark
import pytest
from document_files import WRITERS, letters, numbered, read, references, split_text
from hypothesis import given, settings
from hypothesis import strategies as st

JUDGMENT = """CASE OF THE TUG v. THE BOARD
Delivers the following judgment:
1. The Act provides:
“2. A berth may be closed.
3. Notice is due.”
2. The tug complained of this:
“1. It had no notice.
2. It was not heard.
3. It lost its berth.
4. It lost trade.”
THE LAW
1. The submissions
3. The Board denied it.
5. The Court finds for the tug.
FOR THESE REASONS, THE COURT
1. Holds that notice was due.
DISSENTING OPINION
""" + "".join(f"{number}. I disagree.\n" for number in range(1, 9))
NUMBERED = {
    "1": "The Act provides:\n“2. A berth may be closed.\n3. Notice is due.”",
    "2": "The tug complained of this:\n“1. It had no notice.\n2. It was not heard.\n"
    "3. It lost its berth.\n4. It lost trade.”",
    "3": "THE LAW\n1. The submissions\nThe Board denied it.",
    "5": "The Court finds for the tug.",
}


@pytest.mark.parametrize("kind", WRITERS)
def test_only_real_paragraphs_take_numbers_and_no_text_is_lost(tmp_path, kind):
    WRITERS[kind](tmp_path / f"001-7.{kind}", JUDGMENT.splitlines())
    rows = read(tmp_path)
    assert numbered(rows) == NUMBERED
    assert {(row["doc_id"], row["title"]) for row in rows} == {("001-7", "CASE OF THE TUG v. THE BOARD")}
    assert [row["passage_id"] for row in rows[:2]] == ["001-7#part-1", "001-7#1"]
    assert letters("".join(row["text"] for row in rows)) == letters(JUDGMENT)


def test_a_quotation_without_marks_does_not_take_the_next_numbers():
    text = "1. First.\n2. It reads:\n1. Law.\n2. Law.\n3. Law.\n4. Law.\n3. Third.\n4. Fourth."
    assert [(p.paragraph, p.text[:5]) for p in split_text(text).passages[2:]] == [("3", "Third"), ("4", "Fourt")]


def paragraphs(first, last, form="{}. The ferry pays the charge."):
    return "".join(form.format(number) + "\n" for number in range(first, last + 1))


def cited(text):
    return [(passage.part, passage.pinpoint or passage.paragraph) for passage in split_text(text).passages]


@pytest.mark.parametrize("form", ["{}. It is so.", "[{}] It is so.", "{} It is so.", "¶ {} It is so.", "{}) It is so."])
def test_each_courts_way_of_writing_a_number_is_read(form):
    passages = split_text(paragraphs(1, 6, form)).passages
    assert [(passage.paragraph, passage.text) for passage in passages] == [(str(n), "It is so.") for n in range(1, 7)]


def test_the_operative_part_and_each_separate_opinion_are_named():
    opinions = "PARTLY DISSENTING OPINION OF\nJUDGE TUG\n1. No.\nConcurring opinion of Judge Barge\nYes."
    text = (
        paragraphs(1, 2) + f"FOR THESE REASONS, THE COURT\n1. Holds.\n(a)\nconcurring opinion of Mr Barge\n{opinions}"
    )
    assert cited(text) == [
        ("", "1"),
        ("", "2"),
        ("operative part", ""),
        ("partly dissenting opinion of Judge Tug", ""),
        ("concurring opinion of Judge Barge", ""),
    ]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (
            "LORD TUG: (with whom Lady Oar agrees)\n1. Yes.\nLord Ferry said:\n2. So.\nLORD KEEL (dissenting):\n3. No.",
            [("Lord Tug", "1"), ("Lord Tug", "2"), ("Lord Keel, dissenting", "3")],
        ),
        (
            "1. LORD JUSTICE TUG: Yes.\n2. So.\n3. MR JUSTICE KEEL: I agree.",
            [("Lord Justice Tug", "1"), ("Lord Justice Tug", "2"), ("Mr Justice Keel", "3")],
        ),
        (
            "JUSTICE TUG delivered the opinion of the Court.\nYes.\n"
            "JUSTICE KEEL, with whom JUSTICE OAR joins, dissenting.\nNo.",
            [("opinion of the Court", ""), ("Justice Keel, dissenting", "")],
        ),
        ("Mr Justice Tug:\n1. Yes.\n2. So.", [("", ""), ("", "1"), ("", "2")]),
    ],
)
def test_where_several_judges_write_each_passage_has_its_judge(text, parts):
    assert cited(text) == parts


def test_a_quoted_ruling_or_schedule_does_not_end_a_judgment():
    ruling = "On those grounds, the Court hereby rules:\n1. It is void.\n"
    text = paragraphs(1, 4) + ruling + paragraphs(5, 8) + "SCHEDULE 2\n1. Fees.\n" + paragraphs(9, 12)
    assert cited(text) == [("", str(number)) for number in range(1, 13)]


def test_a_longer_annex_takes_no_numbers_from_the_judgment():
    clauses = paragraphs(1, 30, "7.{} The carrier shall pay.")
    for annex in (paragraphs(1, 30), clauses):
        found = cited(paragraphs(1, 8) + "ANNEX A\n" + annex)
        assert (found[:8], set(found[8:])) == ([("", str(n)) for n in range(1, 9)], {("Annex A", "")})


def test_a_long_paragraph_is_split_between_sentences_and_keeps_its_number():
    passages = split_text("1. Short.\n2. " + "The ferry pays the charge. " * 900 + "\n3. Short.").passages
    assert [(p.name, p.paragraph) for p in passages] == [("1", "1"), ("2", "2"), ("2-2", "2"), ("2-3", "2"), ("3", "3")]
    assert all(len(passage.text) <= 10_000 and passage.text.endswith(".") for passage in passages)


STATUTE = """Harbours Regulation
Whereas:
(1) Harbours are busy.
(2) Pilots are few.
CHAPTER I
Article 1
Pilots
1. Tankers take a pilot.
2. Ferries need none.
Article 2
Lifeboats are exempt.
Article 2a – Charges
(1) Every vessel pays:
(a) a charge;
(2) Notice is given first.
Done at Brussels, 1 May 2020.
ANNEX I
1. Tugs.
2. Barges."""


@pytest.mark.parametrize("kind", WRITERS)
def test_a_statute_is_cited_by_article_in_every_format(tmp_path, kind):
    WRITERS[kind](tmp_path / f"act.{kind}", STATUTE.splitlines())
    found = {name.removeprefix("Harbours Regulation, "): text for name, text in references(read(tmp_path)).items()}
    assert {name: text for name, text in found.items() if name.startswith(("recital", "Article"))} == {
        "recital 1": "Harbours are busy.",
        "recital 2": "Pilots are few.",
        "Article 1(1)": "CHAPTER I\nArticle 1\nPilots\nTankers take a pilot.",
        "Article 1(2)": "Ferries need none.",
        "Article 2": "Article 2\nLifeboats are exempt.",
        "Article 2a(1)": "Article 2a – Charges\nEvery vessel pays:\n(a) a charge;",
        "Article 2a(2)": "Notice is given first.",
    }
    assert list(found.values())[-1] == "ANNEX I\n1. Tugs.\n2. Barges."


@pytest.mark.parametrize(("heading", "pinpoint"), [("SEC. {}. FEES.", "section 2(1)"), ("§ {} Fees", "2(1)")])
def test_a_statute_may_have_sections_and_a_table_of_contents(heading, pinpoint):
    text = paragraphs(1, 3, f"{heading[:-1]}s") + paragraphs(1, 3, heading + "\n(1) Pay.\n(2) Pay soon.")
    assert [name for _, name in cited(text) if name][2] == pinpoint


def test_lists_under_headings_that_are_not_understood_get_no_numbers_and_are_reported():
    split = split_text("".join(f"Pykälä {n}\n" + paragraphs(1, n % 4 + 2) for n in range(1, 12)))
    assert {passage.paragraph for passage in split.passages} == {""}
    assert "no one sequence" in split.doubt


@pytest.mark.parametrize(
    "clauses",
    [
        "1. Service\n    1. A berth.\n    2. It gives water.\n        1. Fresh.\n2. Term\n    1. One year.",
        "## 1. Service\n1.1 A berth.\n1.2 It gives water.\n1.2.1 Fresh.\n## 2. Term\n2.1. One year.",
        "1 Service\n2 Term\n\n1 Service\n1.1 A berth.\n1.2 It gives water.\n(a) Fresh.\n2 Term\n2.1 One year.",
    ],
)
def test_a_contract_is_cited_by_clause(tmp_path, clauses):
    (tmp_path / "berth.md").write_text(f"# Berth Agreement\nIt is agreed:\n{clauses}\nSchedule 1\n1.1 Fees.")
    found = references(read(tmp_path))
    assert [name.partition(", ")[2] for name in found] == ["", "clause 1.1", "clause 1.2", "clause 2.1", "Schedule 1"]
    assert re.fullmatch(r"It gives water.\n\S+ Fresh.", found["Berth Agreement, clause 1.2"])
    assert re.fullmatch(r"2\.? Term\nOne year.", found["Berth Agreement, clause 2.1"])


def test_a_judgments_numbered_items_stay_in_their_paragraph():
    text = paragraphs(1, 3, "{0}. The claimant says these two things:\n{0}.1 It paid.\n{0}.2 It left.")
    assert cited(text) == [("", "1"), ("", "2"), ("", "3")]


@pytest.mark.parametrize(
    ("front", "title"),
    [
        ("FIRST SECTION\nCASE OF TUG AND OTHERS\nv. THE BOARD", "CASE OF TUG AND OTHERS v. THE BOARD"),
        (
            "Provisional text\nIn Case C‑1/20,\nREQUEST for a ruling\nTug BV,\nOar BV,\nv\nBoard,\nTHE COURT",
            "Tug BV v Board",
        ),
        ("Provisional text\nIn Case C‑1/20,\nREQUEST for a ruling\nTug BV,\nTHE COURT", "Tug BV (Case C‑1/20)"),
        ("Easter Term\n[2020] UKSC 1\nJUDGMENT\nTug Ltd (Appellant) v Board (Respondent)", "Tug Ltd v Board"),
        (
            "IN THE HIGH COURT\nBetween:\n(1) TUG LTD\n(2) OAR LTD\nClaimants\n- and -\nBOARD\nDefendant",
            "TUG LTD v BOARD",
        ),
        ("HIGH COURT\nBetween:\nTHE KING\n(on the application of TUG LTD)\n-and-\nBOARD", "R (TUG LTD) v BOARD"),
        ("DIRECTIVE (EU) 2020/1 OF THE COUNCIL\non tugs (Tugs Directive)", "Directive (EU) 2020/1 (Tugs Directive)"),
        ("The Board gives its reasons below.", ""),
    ],
)
def test_the_title_is_the_name_that_a_document_is_cited_by(front, title):
    assert split_text(f"{front}\n{paragraphs(1, 9)}").title == title


def test_other_text_is_split_between_paragraphs_and_sentences_and_a_list_in_it_numbers_nothing():
    sentence = "The carrier in Tug v. Board is liable for cargo that was loaded sound."
    short, wrapped = " ".join([sentence] * 4), sentence.replace(" was ", " was\n")
    split = split_text("\n\n".join(["Guide", short, "1. One.\n2. Two.", " ".join([wrapped] * 40)]))
    assert (split.title, split.passages[0].text) == ("Guide", f"Guide\n{short}")
    assert [passage.paragraph for passage in split.passages] == ["", "", ""]
    assert all(passage.text.endswith(sentence) and len(passage.text) <= 1500 for passage in split.passages)


LABELS = ["", "", "1. ", "2. ", "3. ", "[4] ", "(1) ", "(2) ", "1.1 ", "1.2 ", "2.1 ", "2 ", "“"]
HEADINGS = ["Article 1", "Article 2", "ANNEX", "FOR THESE REASONS, THE COURT", "DISSENTING OPINION", "Whereas:"]
LINES = st.lists(
    st.sampled_from(HEADINGS) | st.tuples(st.sampled_from(LABELS), st.sampled_from([1, 3, 9]), st.sampled_from(".:” ")),
    min_size=1,
    max_size=30,
)


def with_words(lines, scale=1):
    """Lines in which no word occurs twice."""
    words = (f"W{number:x}".translate(str.maketrans("0123456789", "ghijklmnop")) for number in range(10**6))
    for line in lines:
        if not isinstance(line, str):
            label, length, end = line
            line = label + " ".join(next(words) for _ in range(length * (scale if length == 9 else 1))) + end
        yield line


def words_of(texts):
    return re.findall(r"[A-Za-z]+", " ".join(texts))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(LINES, st.sampled_from([1, 1, 1, 40, 300]))
def test_any_text_keeps_each_word_once_and_in_order_within_the_limit_and_under_distinct_ids(lines, scale):
    lines = list(with_words(lines, scale))
    passages = split_text("\n".join(lines)).passages
    assert words_of(passage.text for passage in passages) == words_of(lines)
    assert len({passage.name for passage in passages}) == len(passages)
    assert all(len(passage.text) <= 10_000 for passage in passages)


@pytest.mark.parametrize("kind", WRITERS)
def test_no_format_loses_or_doubles_a_word(tmp_path, kind):
    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(LINES)
    def check(lines):
        lines = list(with_words(lines))
        WRITERS[kind](tmp_path / f"a.{kind}", lines)
        assert words_of(row["text"] for row in read(tmp_path)) == words_of(lines)

    check()


def test_text_without_a_space_is_cut_to_the_limit():
    passages = split_text("1. So.\n2. " + "法" * 25_000 + "\n3. So.\nANNEX\n" + "法" * 4000).passages
    assert sum(passage.text.count("法") for passage in passages) == 29_000
    assert max(len(passage.text) for passage in passages) <= 10_000


@pytest.mark.parametrize(
    ("pattern", "publishers"),
    [
        ("uk-judgments/*.docx", benchmark.uk_paragraphs),
        ("uk-judgments/*.xml", benchmark.uk_paragraphs),
        ("eu-law/6*.html", benchmark.eu_paragraphs),
        ("eu-law/gdpr.html", benchmark.gdpr_paragraphs),
    ],
)
def test_real_documents_get_their_publishers_numbers(public_data, pattern, publishers):
    scores = [benchmark.scored(file, publishers(file))[0] for file in public_data.glob(pattern)]
    assert scores
    assert [(counts["found"], counts["false"]) for counts in scores] == [(counts["paragraphs"], 0) for counts in scores]


def test_a_real_dissent_is_cited_as_one(public_data):
    [file] = (f for f in (public_data / "echr-judgments/txt").iterdir() if b"CASE OF KYRTATOS" in f.read_bytes()[:99])
    dissent = "CASE OF KYRTATOS v. GREECE, partly dissenting opinion of Judge Zagrebelsky"
    assert list(references(read(file)))[-2:] == ["CASE OF KYRTATOS v. GREECE, operative part", dissent]


def test_real_judgments_keep_their_text_and_give_the_gold_paragraphs(public_data):
    rows = read(public_data / "echr-judgments")
    texts = {}
    for row in rows:
        texts.setdefault(row["doc_id"], []).append(row["text"])
    assert len(texts) == 389
    for name, parts in texts.items():
        assert letters("".join(parts)) == letters((public_data / f"echr-judgments/txt/{name}.txt").read_text("utf-8"))
    with (public_data / "aquaechr-sample/echr_qa_dataset.csv").open(encoding="utf-8") as file:
        cases = [case for row in csv.DictReader(file) for case in json.loads(row["citations"])]
    gold = {f"{case['case_id']}#{n}": text for case in cases for n, text in case["paragraphs_map"].items()}
    shared = [row for row in rows if row["passage_id"] in gold]
    assert len(shared) == 21
    differing = []
    for row in shared:  # the sample's copies have lost a word here and there
        words = set(re.findall(r"[a-z]{4,}", gold[row["passage_id"]]))
        if len(words & set(re.findall(r"[a-z]{4,}", row["text"]))) < 0.95 * len(words):
            differing.append(row["passage_id"])
    assert differing == ["001-122716#69", "001-122716#70"]  # here the sample holds a quoted court's paragraphs


@pytest.mark.parametrize(("name", "paragraphs"), [("001-175180", 122), ("001-83979", 41)])
def test_real_docx_files_give_every_paragraph(public_data, name, paragraphs):
    assert list(numbered(read(public_data / f"hudoc-docx/{name}.docx"))) == [str(n + 1) for n in range(paragraphs)]
