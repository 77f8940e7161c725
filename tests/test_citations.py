import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_cases import CASES

from attrirank import Passage
from attrirank.citations.cases import read_case_citations
from attrirank.citations.markers import Citations, read_citations, strip_citations
from attrirank.text.sentences import sentence_spans


@pytest.mark.parametrize(
    ("text", "numbers", "invalid"),
    [
        ("So [Doc 1].", [1], 0),
        ("So. [Doc 1, Doc 2]", [1, 2], 0),
        ("See Doc 1, 2.", [1, 2], 0),
        ("See Doc 2-5.", [2, 3, 4, 5], 0),
        ("See docs 2, 3, and 4.", [2, 3, 4], 0),
        ("So [1][10].", [1, 10], 0),
        ("So [2, 3] and [3–5].", [2, 3, 4, 5], 0),
        ("So (DOCUMENT 7; Doc. 2).", [7, 2], 0),
        ("如此【Doc 3，Doc 4】。", [3, 4], 0),
        ("So [Doc\xa01,\u202fDoc\xa02\xa0-\xa04].", [1, 2, 3, 4], 0),
        ("So [Doc 1] and [Doc 1].", [1], 0),
        ("So [Doc 0], [Doc 11], [Doc 11].", [], 2),
        ("So [Doc 9-12].", [9, 10], 2),
        ("In Doc 3, 2019 is the year.", [3], 0),
        ("R v X [2019] UKSC 5 [sic], Article 6 (1), the haddock 3, HUDOC 4.", [], 0),
        ("So [Source 1], [Passage 2] (Sources 3 and 4) [^5] [Ref. 6] [doc_7]【8†source 9】.", [*range(1, 9)], 0),
        ("According to Source 2, funding source 3 is in this context 4.", [2], 0),
        ("As held in Ferry Co v Board [2019] EWCA Civ 12 at [45], it lapses [Doc 1].", [1], 0),
        ("It was held at [2], at [3]-[5] and [7], in paragraph [4] and in paras [6]–[8].", [], 0),
        ("See [2019] EWHC 12 (Ch), [3] and [2020] 1 WLR 7 [4].", [], 0),
        ("It was held at [45] [1], and that [2].", [1, 2], 0),
        ("", [], 0),
    ],
)
def test_citations_are_read_in_every_form(text, numbers, invalid):
    citations = read_citations(text, 10)
    assert ([position + 1 for position in citations.positions], citations.invalid) == (numbers, invalid)


def test_stripping_citations_leaves_the_sentence():
    assert strip_citations("It lapses [Doc 1, Doc 2], see R v X [2019] (Doc 3).") == "It lapses, see R v X [2019]."
    assert strip_citations("It was held at [45] [Source 1].") == "It was held at [45]."


@pytest.mark.parametrize(
    ("text", "positions", "invalid"),
    [
        ("It is private (Copland v. the United Kingdom, § 42).", [0], 0),
        ("So (see Copland v United Kingdom, no. 62617/00, §§ 42-43, 3 April 2007).", [0, 1], 0),
        ("So (Tanrikulu v. Turkey [GC], § 70; Copland, cited above, para. 43).", [2, 1], 0),
        ("In Copland v. the United Kingdom at [42] it was so (ibid., § 43).", [0, 1], 0),
        ("So (Copland v. the United Kingdom, § 99; Smith v. France, § 42).", [], 2),
        ("Unlike Copland v. the United Kingdom, it is so in Smith v. France, § 42.", [], 1),
        ("Copland v. the United Kingdom applied Article 8 § 42, and § 3 of the Act is void.", [], 1),
        ("Section 3, § 42 applies.", [], 0),
        ("Mail is private (see Halford v. the United Kingdom, § 44).", [], 0),
    ],
)
def test_a_case_and_paragraph_cite_the_passage_that_has_them(text, positions, invalid):
    copland = "CASE OF COPLAND v. THE UNITED KINGDOM"
    passages = [
        Passage("a", "Mail is private (see Halford v. the United Kingdom, § 44).", copland, "42"),
        Passage("b", "So are calls.", copland, "43"),
        Passage("c", "States must help.", "CASE OF TANRIKULU v. TURKEY", "70"),
    ]
    assert read_case_citations(text, passages) == Citations(positions, invalid)


@pytest.mark.parametrize("sentences", CASES)
def test_legal_sentences_stay_whole(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"[]().,-!。 \n1aA", "Doc ", "v.", "12", "and "]), max_size=40).map("".join))
def test_splitting_loses_no_text_and_citations_never_wrap_round(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())
    assert set(read_citations(text, 3).positions) <= {0, 1, 2}
