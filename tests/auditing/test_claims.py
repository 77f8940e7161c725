"""How an answer and its passages are read, and the rules that need no judge."""

import random

import pytest

from attrirank import Passage
from attrirank.auditing.claims import read_claims
from attrirank.auditing.rules import is_altered, is_copy
from attrirank.auditing.sources import quotes_of

PASSAGES = [Passage("a", "One."), Passage("copland#42", "Two.", "Copland v. the United Kingdom", "42")]


@pytest.mark.parametrize(
    ("answer", "asserted", "positions", "invalid"),
    [
        ("Calls are private [Doc 2].", "Calls are private.", [1], 0),
        ("Calls are private. [1][2]", "Calls are private.", [0, 1], 0),
        ("Calls are private.\n[Doc 2]", "Calls are private.", [1], 0),
        ("Calls are private [Doc 7].", "Calls are private.", [], 1),
        ("Calls are private [a, copland#42].", "Calls are private.", [0, 1], 0),
        ("Calls are private (copland#42).", "Calls are private.", [1], 0),
        ("Calls are private (Copland v. the United Kingdom, § 42).", "Calls are private.", [1], 0),
        ("Article 5 (a) applies.", "Article 5 (a) applies.", [], 0),
        ("According to Doc 1, calls are private.", "Calls are private.", [0], 0),
        ("Doc 2 also states that calls are private.", "Calls are private.", [1], 0),
        ("- **However,** calls are private.", "Calls are private.", [], 0),
        ("No calls are private.", "No calls are private.", [], 0),
        ("In Norway, calls are private.", "In Norway, calls are private.", [], 0),
        ("Calls are private.[^1]\n\n[^1]: The first source.", "Calls are private.", [0], 0),
    ],
)
def test_a_claim_is_what_a_sentence_asserts_and_cites(answer, asserted, positions, invalid):
    [claim] = read_claims(answer, PASSAGES)
    assert (claim.text, claim.citations.positions, claim.citations.invalid) == (asserted, positions, invalid)


@pytest.mark.parametrize(
    ("sentence", "claim", "altered"),
    [
        ("The work took more than 330 hours.", "He claimed 130 hours of work.", True),
        ("It falls under Article 8.", "The case is one under Article 6.", True),
        ("The owner must pay for the spill.", "The owner must not pay for the spill.", True),
        ("The work took 330 hours.", "It took over 300 hours.", False),
        ("It lapses within 24 months.", "It lapses within 2 years.", False),
        ("She got 10\u00a0000 euros.", "She got 10,000 euros.", False),
        ("He came on 3 January 2003.", "He came on January 3, 2003.", False),
    ],
)
def test_a_changed_number_or_negation_is_seen_without_a_judge(sentence, claim, altered):
    assert is_altered(sentence, claim) == altered


def test_a_copy_may_differ_in_spacing_but_not_in_its_signs():
    assert is_copy("The applicant \u2019 s fine is £500.", "the applicant's fine is £500")
    assert not is_copy("The fine is £500.", "The fine is $500.")


def test_quotes_stand_where_they_say_and_lose_no_word():
    draw = random.Random(0)
    words = ["The", "court", "v.", "Art.", "no.", "said.", "§", "12.", "\n", "。", "é", "x" * 4000, "and " * 600]
    for _ in range(100):
        text = " ".join(draw.choices(words, k=draw.randrange(30)))
        quotes = quotes_of("p", text)
        assert all(text[q.start : q.start + len(q.text)] == q.text and len(q.text) <= 1500 for q in quotes)
        assert "".join("".join(quote.text for quote in quotes).split()) == "".join(text.split())
