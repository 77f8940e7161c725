"""The report, in a real browser."""

import json
import random
import shlex
import shutil
from datetime import date
from pathlib import Path
from urllib.parse import urlencode

import pyarrow as pa
import pytest
from playwright.sync_api import expect
from runs import column, resume, rows

from attrirank.citations.references import reference_of
from attrirank.commands.report import show_report
from attrirank.config.stages import STAGE_OF
from attrirank.errors import InputError
from attrirank.evaluation.metrics import ADDED, LABELS
from attrirank.evaluation.summary import summarise
from attrirank.ranking.rankers import BLENDED, SIMILARITY, UNTRAINED, arm_named
from attrirank.reporting import explorer, gains
from attrirank.reporting.glossary import meaning
from attrirank.reporting.report import write_report
from attrirank.runs.directory import RunFolder
from attrirank.storage.shards import Output

ANSWER_TABLES = ("generations", "answers", "arm_answers")
CUT_OFF = """() => [...document.querySelectorAll("h1, h2, h3, h4, th, td, code, select, .mark span, .tag")]
    .filter((element) => element.getBoundingClientRect().right > innerWidth).map((element) => element.textContent)"""


@pytest.fixture(scope="module")
def small(settings, tiny_reranker):
    return settings | {"reranker": tiny_reranker, "retriever": "bm25", "folds": 2, "metrics": ["citation_em_f1"]}


@pytest.fixture(scope="module")
def study(small, tmp_path_factory):
    resume(folder := tmp_path_factory.mktemp("runs") / "a study", **small, arms=["random", "blended"], shard_size=5)
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return RunFolder(shutil.copytree(study, tmp_path / "run"))


def report(run):
    return Path(str(run.path)) / "report.html"


def rewrite(run, table, change):
    """Put the rows that `change` makes of each row in its place."""
    for shard in run.shards(table):
        found, receipt = shard.read(), shard.receipt
        changed = [new for row in found.to_pylist() for new in change(row)]
        counts = {name: count * len(changed) // max(1, len(found)) for name, count in receipt.counts.items()}
        shard.write(Output(pa.Table.from_pylist(changed, found.schema), counts, seconds=receipt.seconds))


def multiply(run, times):
    """Give each question so many namesakes, each in a group of its own."""
    for table in STAGE_OF.keys() - {"rerankers"}:
        for shard in (shard for shard in run.shards(table) if "question_id" in shard.receipt.digests):
            found, counts, copies = shard.read(), shard.receipt.counts, []
            for number in range(times):
                ids = pa.array([f"{name}-{number}" for name in found["question_id"].to_pylist()], pa.string())
                copies.append(found.set_column(found.column_names.index("question_id"), "question_id", ids))
            shard.write(Output(pa.concat_tables(copies), {name: count * times for name, count in counts.items()}))
    groups = iter(range(10**6))
    rewrite(run, "folds", lambda row: [row | {"group": next(groups)}])
    run.manifest["stages"]["ingest"]["counts"]["questions"] *= times


def plant(run, by_arm, special=None):
    """Give those arms a gain in gold nDCG, and sum the run up again. `special` has single questions' gains."""
    draw, special = random.Random(0), special or {}

    def planted(row):
        gain = special.get(row["question_id"], by_arm[row["arm"]]) if row["arm"] in by_arm else 0
        value = 0.5 + gain + draw.uniform(-0.02, 0.02) * (row["arm"] in by_arm)
        return [row | {"value": value}] if row["metric"] == "gold_ndcg" else []

    rewrite(run, "evaluation", planted)
    tables = map(run.table, ("folds", "evaluation", "analyses"))
    run.write_summary(run.summary() | summarise(*tables, run.config()))


def listed(page):
    return page.locator("#list .id").all_inner_texts()


@pytest.mark.parametrize(
    ("gain", "finding", "colour"), [(0.2, "helps", "better"), (-0.2, "harms", "worse")], ids=["gain", "harm"]
)
def test_the_first_screen_says_what_to_use_where_it_is_and_how_sure_that_is(show, copy, capsys, gain, finding, colour):
    multiply(copy, 4)
    plant(copy, {BLENDED.name: gain})
    show_report(str(copy.path))
    printed, page = capsys.readouterr().out, show(report(copy))
    for place, (model, verdict) in enumerate(copy.summary()["verdicts"].items()):
        assert (verdict["finding"], verdict["order"] == BLENDED.name) == (finding, gain > 0)
        card, name = page.locator(".verdict").nth(place), Path(model).name
        assert card.locator("h2").inner_text() == f"Use {verdict['order']} with {name}"
        assert all(f"{value:+.3f}" in card.inner_text() for value in (verdict["change"], *verdict["interval"]))
        assert str(copy.reranker(name, None)) in card.inner_text()
        assert card.locator(".command").inner_text() == f"attrirank serve {copy.path} --model {name}"
        assert card.locator(".command").inner_text() in printed
        assert card.bounding_box()["y"] + card.bounding_box()["height"] < 800

        table, means = page.locator(".orders").nth(place), copy.summary()["means"][model]
        assert table.locator("th b").all_inner_texts() == sorted(means, key=lambda arm: -means[arm]["gold_ndcg"])
        assert table.locator("tr:has(.role:text('in use')) b").inner_text() == verdict["order"]
        assert table.locator(f"tr.{colour} b").all_inner_texts() == [BLENDED.name]
        assert all(f"\n {arm} " in printed for arm in means)
    assert page.locator(".orders").first.bounding_box()["y"] < 800
    facts = page.locator(".facts").inner_text()
    assert all(part in facts for part in ("run run", "questions.jsonl", "corpus.jsonl", f"{date.today():%B %Y}"))


def test_models_with_the_same_results_get_one_piece_of_advice(show, copy, capsys):
    summary, (first, second) = copy.summary(), copy.config().models
    for part in ("verdicts", "means"):
        summary[part][second] = summary[part][first]
    copy.write_summary(summary)
    show_report(str(copy.path))
    page = show(report(copy))
    assert page.locator(".verdict .command").all_inner_texts() == [f"attrirank serve {copy.path}"]
    assert (page.locator(".orders").count(), capsys.readouterr().out.count("Serve it")) == (1, 1)


def test_the_explorer_compares_with_the_best_untrained_order(show, copy):
    summary = copy.summary()
    for verdict in summary["verdicts"].values():
        verdict |= {"order": BLENDED.name, "baseline": UNTRAINED.name}
    copy.write_summary(summary)
    write_report(copy)
    page = show(report(copy))
    assert page.locator(".orders tr:has(.role:text('best untrained')) b").first.inner_text() == UNTRAINED.name
    assert (page.input_value("#order"), page.input_value("#against")) == (BLENDED.name, UNTRAINED.name)


def test_the_command_survives_a_shell_and_only_arms_that_ran_are_explained(show, study):
    page = show(study / "report.html")
    assert shlex.split(page.locator(".command").first.inner_text())[:3] == ["attrirank", "serve", str(study)]
    assert arm_named("random").description in page.locator("main").inner_text()
    assert arm_named("transferred").description not in page.locator("main").inner_text()
    assert all(meaning(metric, 3) for metric in LABELS)


@pytest.mark.parametrize("missed", [False, True])
def test_the_rows_with_missed_gold_added_stand_only_if_some_was_missed(copy, missed):
    summary = copy.summary()
    for means in (means for arms in summary["means"].values() for means in arms.values()):
        means |= {name: means[name.removeprefix(ADDED)] + missed for name in means if name.startswith(ADDED)}
    copy.write_summary(summary)
    write_report(copy)
    for file in (report(copy), report(copy).parent / "rerankers/tiny/final/README.md"):
        assert ("missed gold added" in file.read_text()) == missed


def test_a_plot_has_one_labelled_axis_on_which_each_models_dots_stand_at_their_values(show, study):
    page, summary = show(study / "report.html"), RunFolder(study).summary()
    assert all("→" in text or "←" in text for text in page.locator(".axis").all_inner_texts())
    assert page.locator("figure .ticks").count() == page.locator("figure").count() > 5
    figure = page.locator("figure:has(figcaption:text-is('Mean gold rank'))")
    assert figure.locator(".axis").inner_text().startswith("← better")
    centres = "items => items.map(item => item.getBoundingClientRect()).map(box => box.x + box.width / 2)"
    ticks, places = figure.locator("text").all_text_contents(), figure.locator("text").evaluate_all(centres)
    scale = (float(ticks[-1]) - float(ticks[0])) / (places[-1] - places[0])
    read = [float(ticks[0]) + (x - places[0]) * scale for x in figure.locator("circle").evaluate_all(centres)]
    changes = [found["gold_rank"] for arms in summary["changes"].values() for found in arms.values()]
    assert read == pytest.approx(changes, abs=2 * scale)


def test_each_model_has_its_own_share_of_the_time(show, copy):
    for table, seconds in (("reranked", {"tiny": 1, "other": 1}), ("generations", {"tiny": 3, "other": 9})):
        for shard in copy.shards(table):
            shard.write(Output(shard.read(), shard.receipt.counts, [], seconds[shard.path.name.partition("-")[0]]))
    write_report(copy)
    shares = show(report(copy)).locator("tr:has-text('time to answer') [data-label=Value]")
    assert sorted(shares.all_inner_texts()) == ["10.0%", "25.0%"]


@pytest.mark.parametrize("width", [320, 390, 1000, 1400])
def test_nothing_is_cut_off_at_any_width(show, study, width):
    page = show(study / "report.html", width)
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_order_shows_its_answer_and_names_its_passages_by_case_and_paragraph(show, study, tiny_folder):
    page, where = show(study / "report.html", fragment="#question=q8"), {"model": str(tiny_folder), "question_id": "q8"}
    sources = {row["passage_id"]: reference_of(row) for row in rows(study, "passages")}
    [question] = rows(study, "questions", question_id="q8")
    for answer in (row for table in ANSWER_TABLES for row in rows(study, table, **where)):
        page.select_option("#order", answer["arm"])
        assert page.locator("#after .answer").text_content() == answer["answer"]
        names = [f"[Doc {number}] {sources[name]}" for number, name in enumerate(answer["passages"], 1)]
        assert page.locator("#after strong").all_inner_texts() == names
        gold = [name for name in answer["passages"] if name in question["gold"]]
        assert page.locator("#after li:has(.gold) .id").all_inner_texts() == gold
        assert ("was cut off" in page.locator("#after").inner_text()) == (len(answer["tokens"]) == 6)
    page.select_option("#order", BLENDED.name)
    [ranked] = rows(study, BLENDED.rankings, passage_id=question["gold"][0], **where)
    assert f"{BLENDED.name}: rank {ranked['rank']}" in page.locator("#details details li").first.text_content()


def test_a_citation_leads_by_keyboard_to_its_sentence_in_a_long_passage(show, copy):
    source = "The lighthouse keeper owes no toll."
    long = "The tide 𝔴as high that day. " * 200 + source
    rewrite(copy, "passages", lambda row: [row | {"text": long}])
    for table in ANSWER_TABLES:
        rewrite(
            copy, table, lambda row: [row | {"answer": "It 𝔴as so [Doc 9].\nNo toll is owed by the keeper [Doc 2]."}]
        )
    write_report(copy)
    page = show(report(copy), 390)
    assert "1 of its citations names no passage" in page.locator("#after .check").inner_text()
    assert page.locator("#after li:has(.cites) strong").inner_text().startswith("[Doc 2]")
    page.locator("#after .sentence").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#after [aria-pressed=true]").inner_text() == "No toll is owed by the keeper [Doc 2]."
    assert page.locator("#after blockquote").inner_text() == source
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#after li mark")).to_have_text(source)
    expect(page.locator("#after li mark")).to_be_in_viewport()
    assert page.locator("#after li.cited .text").text_content() == long
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.locator("#after li.cited .text").bounding_box()["height"] < 100


def test_only_a_passage_that_was_relied_on_is_shaded(show, copy):
    rewrite(copy, "generations", lambda row: [row | {"answer": "It is so [Doc 1]."}])
    sentence = {"text": "It is so [Doc 1].", "cited": [0], "scores": [0.049, 0.05, 0.4]}
    rewrite(copy, "analyses", lambda row: [row | {"sentences": [sentence]}])
    write_report(copy)
    page = show(report(copy), fragment=f"#order={SIMILARITY.name}")
    assert page.locator("#after .score").all_inner_texts() == ["reliance 0.049", "reliance 0.050", "reliance 0.400"]
    shades = page.locator("#after li").evaluate_all("all => all.map(item => getComputedStyle(item).backgroundColor)")
    none, little, much = (float(shade.strip(")").split(",")[3]) for shade in shades)
    assert 0 == none < little < much
    notes = ["not relied on", "relied on but not cited: 0.400", "relied on but not cited: 0.050"]
    assert page.locator("#after .check .tag").all_inner_texts() == notes


def test_search_sorting_links_and_back_work_with_10000_questions(show, small, tmp_path):
    settings = small | {"models": small["models"][:1], "labels": "overlap", "arms": ["blended"]}
    run = resume(tmp_path / "run", "reranker", **settings)
    multiply(run, 1000)
    plant(run, {BLENDED.name: 0.1}, {"q3-777": 0.45, "q9-12": 0.3, "q10-999": -0.45})
    write_report(run)
    page, texts = (
        show(report(run)),
        {row["question_id"]: row["question"] for row in rows(tmp_path / "run", "questions")},
    )
    assert "wrote no answers" in page.locator("main").inner_text()
    assert (page.inner_text("#count"), listed(page)[:2]) == ("1–8 of 10,000", ["q3-777", "q9-12"])

    def shows(name, sort, search=""):
        expect(page.locator("#name")).to_have_text(f"Question {name}")
        assert page.inner_text("#asked") == texts[name]
        assert page.locator("#list [aria-current] .id").inner_text() == name
        assert (page.input_value("#sort"), page.input_value("#search")) == (sort, search)
        first = column(rows(tmp_path / "run", BLENDED.rankings, question_id=name), "passage_id")[:3]
        assert page.locator("#after .id").all_inner_texts() == first

    page.locator("#list a").nth(1).click()
    shows("q9-12", "gain")
    page.select_option("#sort", "loss")
    shows("q10-999", "loss")
    page.click("nav >> text=Stages")
    page.locator("#search").press_sequentially("q5-43")
    shows("q5-43", "loss", "q5-43")
    link = page.get_attribute("#link", "href")
    for _ in range(2):
        page.go_back()
        shows("q10-999", "loss")
    page.go_back()
    shows("q9-12", "gain")
    page.goto("about:blank")
    page.go_back()
    shows("q9-12", "gain")

    page.fill("#search", "PÍLOT aground")
    assert (page.inner_text("#count"), listed(page)[0][:3]) == ("1–8 of 1,000", "q5-")
    page.click("#next")
    assert page.inner_text("#count") == "9–16 of 1,000"
    page.fill("#search", "zebra")
    assert (listed(page), page.inner_text("#details")) == ([], "")
    page = show(report(run), fragment=link)
    shows("q5-43", "loss")
    expect(page.locator("#asked")).to_be_in_viewport()


def test_if_not_all_fit_the_page_keeps_the_extremes_and_any_question_that_is_asked_for(show, copy, monkeypatch):
    multiply(copy, 20)
    plant(copy, {BLENDED.name: 0.1}, {"q3-7": 0.45, "q10-19": -0.45})
    monkeypatch.setattr(explorer, "BYTES", 30_000)
    write_report(copy)
    page = show(report(copy))
    questions = page.evaluate("data.questions")
    whole = {question["id"] for question in questions if "orders" in question}
    assert (len(questions), len(whole) < 50, {"q3-7", "q10-19"} <= whole) == (200, True, True)
    assert f"room for the passages of {len(whole)} questions" in page.locator("main").inner_text()
    absent = next(question["id"] for question in questions if question["id"] not in whole)
    page.fill("#search", absent)
    assert shlex.split(page.inner_text("#details .command"))[-1] == f"--question={absent}"

    monkeypatch.setattr(gains, "MOST_LISTED", 1)
    for name in ("q1-0", "q10-0"):
        show_report(str(copy.path), [name])
        assert show(report(copy), fragment=f"#question={name}").locator("#after li").count() == 3
    write_report(copy)
    assert "random sample of 100 questions" in report(copy).read_text()
    with pytest.raises(InputError, match="no question q99"):
        write_report(copy, ["q99"])


def without(small, tmp_path, *columns):
    questions = [json.loads(line) for line in Path(small["questions"]).read_text().splitlines()]
    lines = [json.dumps({key: value for key, value in row.items() if key not in columns}) for row in questions]
    (tmp_path / "q.jsonl").write_text("\n".join(lines) + "\n")
    return small | {"questions": str(tmp_path / "q.jsonl"), "models": small["models"][:1], "arms": []}


def test_without_gold_the_orders_are_compared_by_the_references(show, small, tmp_path):
    run = resume(tmp_path / "run", "reranker", **without(small, tmp_path, "gold"), labels="overlap")
    page = show(report(run))
    assert "Reference nDCG@3" in page.locator(".orders thead").inner_text()
    assert page.locator(".command").inner_text() == f"attrirank serve {run.path}"
    assert (page.locator(".gold").count(), page.locator("#list .change").count()) == (0, 8)


def test_a_run_that_can_check_nothing_says_so_and_names_what_it_set_aside(show, small, tmp_path):
    settings = without(small, tmp_path, "gold", "answer")
    with Path(settings["questions"]).open("a") as file:
        print(json.dumps({"id": "no end & #1", "question": "pilot " * 1500}), file=file)
    page = show(report(resume(tmp_path / "run", **settings)))
    assert ("unverified" in page.inner_text(".verdict"), page.locator(".orders").count()) == (True, 0)
    assert listed(page)[:2] == ["q1", "q2"]
    page.click("main > .warning >> text=no end & #1")
    expect(page.locator("#details .warning")).to_contain_text("Question no end & #1 was set aside: ")


def test_the_page_and_the_cards_say_when_another_model_attributed(show, copy, tiny_folder):
    copy.manifest["models"][str(tiny_folder)] = "served, with the attributor /home/user/local at 0a"
    copy.write_config(copy.config().model_copy(update={"labels": "reference"}))
    write_report(copy)
    assert "local model /home/user/local" in show(report(copy)).inner_text(".advice + .warning")
    card = (report(copy).parent / "rerankers/tiny/final/README.md").read_text()
    assert "tiny only answers. All its attributions and labels are those of the local model local," in card


def test_text_from_a_corpus_or_a_model_stays_text(show, copy, markup):
    rewrite(copy, "questions", lambda row: [row | {"question": markup, "answer": markup}])
    rewrite(copy, "passages", lambda row: [row | {"text": markup, "title": markup}])
    for table in ANSWER_TABLES:
        rewrite(copy, table, lambda row: [row | {"answer": markup}])
    copy.manifest["stages"]["ingest"] |= {"notes": [f"Question {markup} was set aside: so"]}
    copy.manifest["stages"]["ingest"]["counts"]["set_aside"] = 1
    write_report(copy)
    page = show(report(copy))
    for part in (
        "#asked",
        "#list .text",
        "#after .answer",
        "#before li .text",
        "#before strong",
        "td em",
        ".warning a",
    ):
        assert markup in page.locator(part).first.text_content()
    linked = show(report(copy), fragment="#" + urlencode({"question": markup, "search": markup, "order": markup}))
    assert linked.inner_text("#asked") == f"This page has no question {markup}."
    for shown in (page, linked):
        assert (shown.locator("img").count(), shown.title()) == (0, "attrirank report")
