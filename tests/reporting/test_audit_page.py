"""The page of an audit, in a real browser. The passages and findings are model-written."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from attrirank.auditing.result import Audit, Finding, Quote, Reliance
from attrirank.reporting import explorer
from attrirank.reporting.audit_page import audit_page
from attrirank.types import Passage

LAPSE, TOLL = "A claim lapses after two years.", "The keeper owes no toll."
FIRST = Passage("a#1", "The 𝔱ide was high that day. " * 20 + LAPSE, source="Petrel v. Quay, § 1")
SECOND = Passage("b#7", f"{TOLL} He lives at the light.", source="Müller v. Board, § 7")
LAPSES, TOLLS = Quote(FIRST.id, FIRST.text.index(LAPSE), LAPSE), Quote(SECOND.id, 0, TOLL)
FINDINGS = (
    Finding("Claims lapse in two years [Doc 1].", (FIRST.id,), "supported", (LAPSES,)),
    Finding("No toll is owed [Doc 1].", (FIRST.id,), "miscited", (TOLLS,)),
    Finding("A claim never lapses [Doc 1].", (FIRST.id,), "contradicted", (LAPSES,)),
    Finding("The keeper is paid [Doc 5].", (), "unsupported", nearest=TOLLS, invalid_citations=1),
)


def audit(name, findings, passages=(FIRST, SECOND), model=None):
    answer = " ".join(finding.sentence for finding in findings)
    return Audit(name, f"What of {name}?", answer, tuple(passages), tuple(findings), "the-judge", model)


@pytest.fixture
def opened(show, tmp_path):
    def page_of(audits, width=1280):
        (tmp_path / "audit.html").write_text(audit_page(iter(audits)), encoding="utf-8")
        return show(tmp_path / "audit.html", width)

    return page_of


@pytest.mark.parametrize("width", [320, 1400])
def test_each_sentence_has_its_verdict_its_citations_and_its_evidence(opened, width):
    page = opened([audit("sound", FINDINGS[:1]), audit("faulty", FINDINGS)], width)
    assert page.inner_text(".verdict h2") == "3 of 5 sentences need checking"
    assert page.locator(".counts [data-label=Sentences]").all_inner_texts() == ["2", "1", "1", "1"]
    assert page.locator(".findings li > .tag").all_inner_texts() == [finding.verdict for finding in FINDINGS]
    assert page.locator(".evidence blockquote").all_inner_texts() == [LAPSE, TOLL, LAPSE, TOLL]
    miscited = page.locator(".is-miscited")
    assert miscited.locator("button").all_inner_texts() == [f"[Doc 1] {FIRST.source}", f"[Doc 2] {SECOND.source}"]
    assert all(words in page.inner_text(".is-unsupported") for words in ("not found to support", "names no passage"))
    page.click(".is-contradicted .evidence button")
    expect(page.locator(".passages mark")).to_have_text(LAPSE)
    expect(page.locator(".passages mark")).to_be_in_viewport()
    assert "eliance" not in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_reliance_stands_beside_the_verdict_and_is_not_support(opened):
    reliance = Reliance({FIRST.id: 0.9, SECOND.id: 0.01}, ((Quote(FIRST.id, 0, "The 𝔱ide"), 0.0), (LAPSES, 0.8)))
    page = opened([audit("q", [replace(FINDINGS[2], reliance=reliance)], model="the-model")])
    assert page.inner_text("#reliance").startswith("Reliance is not support.")
    assert "the-model" in page.inner_text("#reliance")
    assert page.locator(".is-contradicted .reliance .score").all_inner_texts() == ["reliance 0.900", "reliance 0.800"]
    assert page.inner_text(".reliance blockquote").startswith(LAPSE)
    assert page.locator(".passages li").evaluate_all("all => all.map(item => !!item.style.background)") == [True, False]


def test_answers_are_found_by_verdict_and_by_case_and_keep_their_own_passages(opened):
    namesake = replace(FIRST, text="Another text under the same id.", source="Other v. Case, § 1")
    own = Finding("It is another.", (), "supported", (Quote(FIRST.id, 0, namesake.text),))
    page = opened([audit("one", [own], [namesake]), audit("two", FINDINGS[1:2]), audit("three", FINDINGS)])
    assert page.locator("#list .id").all_inner_texts() == ["three", "two", "one"]
    page.fill("#search", "muller")
    assert page.locator("#list .id").all_inner_texts() == ["three", "two"]
    page.select_option("#verdict", "contradicted")
    assert page.locator("#list .id").all_inner_texts() == ["three"]
    page.goto(page.url.partition("#")[0] + "#question=one")
    expect(page.locator(".passages .text")).to_have_text(namesake.text)


def test_two_answers_to_one_question_stay_apart(opened):
    page = opened([audit("q", FINDINGS), audit("q", FINDINGS[:1])])
    assert (page.locator("#list .id").all_inner_texts(), page.locator(".sentence").count()) == (["q", "q (2)"], 4)
    page.locator("#list a").last.click()
    expect(page.locator(".sentence")).to_have_count(1)


def test_if_not_all_fit_all_are_counted_and_the_worst_are_shown(opened, monkeypatch):
    monkeypatch.setattr(explorer, "BYTES", 5000)
    page = opened([*(audit(str(number), FINDINGS[:1]) for number in range(999)), audit("last", FINDINGS)])
    assert page.inner_text(".verdict h2") == "3 of 1,003 sentences need checking"
    assert (page.inner_text("#name"), page.evaluate("data.questions.length") < 50) == ("Question last", True)
    assert "file has all 1,000" in page.inner_text("main")


@pytest.mark.parametrize("audits", [[], [audit("empty", [])]])
def test_nothing_to_check_is_not_called_sound(opened, audits):
    assert opened(audits).inner_text(".verdict h2") == "There was no sentence to check"


def test_text_stays_text_and_the_page_names_its_maker(opened, markup):
    finding = Finding(markup, (markup,), "supported", (Quote(markup, 0, markup),))
    audits = [Audit(markup, markup, markup, (Passage(markup, markup, source=markup),), (finding,), markup, markup)]
    page = opened(audits)
    for part in ("#asked", "#name", ".sentence", "blockquote", "mark", "strong", ".verdict", "#reliance"):
        assert markup in page.locator(part).first.text_content()
    assert (page.locator("img").count(), page.title()) == (0, "attrirank audit")
    assert '<meta name="generator" content="attrirank">' in audit_page(audits)[:1000]
