"""Verdicts with the real judge, reliance, and the command."""

import json
from pathlib import Path

import pytest
import tiny
from command import EXAMPLE, attrirank
from runs import resume, rows, written

from attrirank import Auditor, InputError, Passage, audit
from attrirank.auditing import reliance
from attrirank.auditing.result import Finding
from attrirank.commands.audit import audit_file, show_example
from attrirank.generation.answer import Answer
from attrirank.types import Question

PASSAGES = [
    "The tanker leaked for a week. A claim for pollution damage lapses two years after the damage was discovered.",
    "Unpaid wages are a charge on the ship, and rank before every mortgage when she is sold.",
    "Every ship longer than forty metres must take a pilot in the inner channel.",
]
LAPSES = "A claim for pollution damage lapses two years after the damage was discovered."


@pytest.fixture(scope="module")
def auditor():
    return Auditor()


@pytest.fixture(scope="module")
def any_judge(tmp_path_factory):
    return str(tiny.save_bert(tmp_path_factory.mktemp("models") / "judge", ["entailment", "neutral", "contradiction"]))


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def logged(folder, *answers):
    passages = [{"id": name, "text": text} for name, text in zip("abc", PASSAGES, strict=True)]
    found = [{"id": f"q{n}", "question": "Why?", "passages": passages, "answer": a} for n, a in enumerate(answers)]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, found)))
    return folder / "in.jsonl"


@pytest.mark.parametrize(
    ("sentence", "verdict", "passage_id"),
    [
        ("A pollution claim expires two years after the damage is found [Doc 1].", "supported", "1"),
        ("A pollution claim expires two years after the damage is found.", "supported", "1"),
        ("A pollution claim expires two years after the damage is found [Doc 2].", "miscited", "1"),
        ("A pollution claim expires two years after the damage is found [Doc 9].", "miscited", "1"),
        ("A pollution claim expires ten years after the damage is found [Doc 1].", "contradicted", "1"),
        ("Unpaid wages rank after every mortgage [Doc 2].", "contradicted", "2"),
        ("Unpaid wages rank after every mortgage [Doc 3].", "contradicted", "2"),
        (
            "Wages are a charge on the ship, and ships over forty metres need a pilot in the inner channel [2][3].",
            "supported",
            "3",
        ),
        ("A pilot earns a double fee at night [Doc 3].", "unsupported", None),
        ("Question: Which ships must take a pilot [Doc 3]?", "unsupported", None),
        ("Zebras yawn.", "unsupported", None),
    ],
)
def test_each_kind_of_sentence_gets_its_verdict(auditor, sentence, verdict, passage_id):
    [finding] = auditor.audit("What are the rules?", PASSAGES, sentence).findings
    assert (finding.verdict, finding.passage_id) == (verdict, passage_id)
    assert all(PASSAGES[int(q.passage_id) - 1][q.start :].startswith(q.text) for q in finding.evidence)
    assert Finding.of(json.loads(json.dumps(finding.row()))) == finding


def test_a_sentence_is_miscited_even_if_what_it_cites_says_otherwise(auditor):
    passages = ["An appeal must be lodged within six months.", "An appeal must be lodged within four months."]
    found = auditor.audit("When?", passages, "An appeal has to be lodged within four months [1].").findings
    assert (found[0].verdict, found[0].passage_id) == ("miscited", "2")


def test_a_sentence_may_name_the_case_that_its_passage_is_from(auditor):
    passage = Passage("p", "The Court holds that calls from work are private.", "Copland v. the United Kingdom", "41")
    answer = "In {}, the Court held that calls from work are private [1]."
    found = [auditor.audit("Why?", [passage], answer.format(case)) for case in (passage.title, "Niemietz v. Germany")]
    assert [one.findings[0].has_support for one in found] == [True, False]


def test_a_text_with_no_full_stop_costs_the_judge_nothing(auditor, monkeypatch):
    monkeypatch.setattr(auditor.judge, "windows", None)
    assert auditor.audit("Why?", PASSAGES, "wages rank " * 20_000).counts["unsupported"] == 1


@pytest.mark.parametrize(
    "arguments", [("Why?", "text", "So."), ("Why?", [], "So."), ("Why?", PASSAGES, " "), ("Why?", PASSAGES, None)]
)
def test_bad_arguments_are_refused(auditor, arguments):
    with pytest.raises(InputError):
        auditor.audit(*arguments)


def test_a_reversed_sentence_relies_on_its_source_too(auditor, smol, monkeypatch):
    monkeypatch.setattr(auditor, "model", smol)
    answer = "Unpaid wages rank after every mortgage. A pollution claim lapses two years after it was discovered."
    reversal, sound = auditor.audit("What are the rules?", PASSAGES, answer).findings
    assert (reversal.verdict, max(reversal.reliance.passages, key=reversal.reliance.passages.get)) == (
        "contradicted",
        "2",
    )
    assert max(sound.reliance.sentences, key=lambda pair: pair[1])[0].text == LAPSES


def test_a_sentences_score_is_the_fall_when_it_is_taken_out_of_the_text(
    any_judge, tiny_folder, tiny_model, monkeypatch
):
    monkeypatch.setattr(reliance, "_MATTERS", -99)
    answer = "It lapses [Doc 1]. Wages come first.\n[Doc 2]"
    found = audit("Why?", PASSAGES[:2], answer, tiny_folder, judge=any_judge, dtype="float32", method="clime").findings

    def log_probabilities(first):
        given = Answer.given(
            tiny_model.prompts, Question("", "Why?", (Passage("", first), Passage("", PASSAGES[1])), answer)
        )
        [scored] = tiny_model.engine.score([given.prompt.tokens()], given.tokens)
        return [scored[tokens].mean() for _, tokens in given.sentences()]

    whole, less = log_probabilities(PASSAGES[0]), log_probabilities(LAPSES)
    by_passage = tiny_model.attribute("Why?", PASSAGES[:2], answer).sentence_scores
    for number, finding in enumerate(found):
        assert finding.reliance.sentences[0][1] == pytest.approx(whole[number] - less[number], abs=1e-4)
        assert list(finding.reliance.passages.values()) == pytest.approx(by_passage[number][1], abs=1e-4)
    assert len(found) == 2


def test_a_notebook_shows_users_text_as_text_and_a_repr_is_short(any_judge, tiny_folder, tiny_model):
    arguments = "Why?", ["The <script>owner</script> pays. " * 20], "The <script>owner</script> pays."
    for result in (audit(*arguments, tiny_folder, judge=any_judge), tiny_model.attribute(*arguments)):
        page = result._repr_html_()
        assert ("<script>" in page, "&lt;script&gt;owner" in page, "background: rgba" in page) == (False, True, True)
        assert len(repr(result)) < 100


def test_the_command_finds_the_examples_planted_faults_and_writes_a_page(tmp_path):
    outcome = attrirank(
        "audit", EXAMPLE / "answers.jsonl", "--out", tmp_path / "a.jsonl", "--html", tmp_path / "a.html"
    )
    assert (outcome.status, outcome.saw("raylet")) == (0, False), outcome.stderr
    assert outcome.stderr.splitlines()[-1].startswith("Sentences: ")
    found = lines(tmp_path / "a.jsonl")
    assert [row["verdict"] for row in found] == ["supported", "miscited", "contradicted", "unsupported"]
    assert list(found[1].items())[:6] == [
        ("question_id", "a1"),
        ("sentence", "It must also hear the licence holder in person [Doc 1]."),
        ("cited", ["lantern-quay#2"]),
        ("verdict", "miscited"),
        ("passage_id", "lantern-quay#3"),
        ("evidence", ["The holder of a licence must be heard in person before the Board decides to withdraw it."]),
    ]
    assert "reliance" not in found[1]
    assert "licence holder in person" in (tmp_path / "a.html").read_text()


def test_it_replaces_only_its_own_files_and_refuses_a_missing_answer_first(tmp_path, any_judge):
    source, out, page = logged(tmp_path, LAPSES), tmp_path / "out.jsonl", tmp_path / "page.html"
    for _ in range(2):
        audit_file(source, out, page, None, {"judge": any_judge})
    (theirs := tmp_path / "theirs.html").write_text("<p>Mine</p>")
    for files in ((source, None), (out, theirs), (out, out)):
        with pytest.raises(InputError, match=r"also an input|did not write it"):
            audit_file(source, *files, None, {})
    with pytest.raises(InputError, match="question q1 has no answer"):
        audit_file(logged(tmp_path, "So.", None), out, None, None, {"judge": "no/such"})
    assert (len(lines(out)), theirs.read_text()) == (1, "<p>Mine</p>")


def test_the_demo_ends_with_verdicts_and_reliance(quick, any_judge, tmp_path, capsys):
    resume(tmp_path / "run", until="ingest", **quick | {"audit_judge": any_judge})
    show_example(EXAMPLE / "answers.jsonl", str(tmp_path / "run"))
    shown = capsys.readouterr().out
    assert (shown.count("Relied most on [Doc"), "Question: What must the Board do" in shown) == (4, True)


def test_passages_may_be_ids_in_a_corpus_and_be_cited_by_their_case(tmp_path, any_judge):
    answer = f"{LAPSES[:-1]} (Saltmarsh Fisheries v. Tanker Halcyon (fictional), § 2)."
    row = {"id": "q", "question": "When?", "passages": ["saltmarsh#2", "saltmarsh#4"], "answer": answer}
    (source := tmp_path / "in.jsonl").write_text(json.dumps(row))
    audit_file(source, tmp_path / "out.jsonl", None, None, {"judge": any_judge}, EXAMPLE / "corpus.jsonl")
    [found] = lines(tmp_path / "out.jsonl")
    assert (found["cited"], found["verdict"], found["passage_id"]) == (["saltmarsh#2"], "miscited", "saltmarsh#4")


def test_it_goes_on_after_an_interruption(tmp_path, any_judge, tiny_folder, monkeypatch):
    source, seen, real = logged(tmp_path, "So.", LAPSES, "Wages rank."), [], Auditor.audit_many

    def run(name):
        audit_file(source, tmp_path / name, None, str(tiny_folder), {"judge": any_judge, "dtype": "float32"})
        return lines(tmp_path / name)

    def interrupted_once(self, questions):
        seen.extend(question.id for question in questions)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return real(self, questions)

    expected = run("whole.jsonl")
    monkeypatch.setattr(Auditor, "audit_many", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run("out.jsonl")
    assert (run("out.jsonl"), seen) == (expected, ["q0", "q1", "q2", "q2"])
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "whole.jsonl", "out.jsonl"}


def test_a_run_audits_as_the_command_does_and_a_new_judge_redoes_only_the_verdicts(
    quick, any_judge, tmp_path, monkeypatch
):
    monkeypatch.setattr(reliance, "_MATTERS", -99)
    source, model = logged(tmp_path, f"{LAPSES} [Doc 2] Zebras yawn.", "Wages rank first [b]."), quick["models"][0]
    given = {"questions": str(source), "corpus": "", "answers": "given", "models": [model], "audit_judge": any_judge}
    resume(run := tmp_path / "run", "attributions", **quick | given)
    audit_file(run, tmp_path / "run.jsonl", tmp_path / "run.html", None, {})
    audit_file(source, tmp_path / "file.jsonl", None, model, {"judge": any_judge, "dtype": "float32"})
    for one, other in zip(lines(tmp_path / "run.jsonl"), lines(tmp_path / "file.jsonl"), strict=True):
        assert one.pop("reliance") == pytest.approx(other.pop("reliance"), abs=1e-4)
        assert one.pop("sentence_reliance") == [pytest.approx(row, abs=1e-4) for row in other.pop("sentence_reliance")]
        assert one == other
    assert [row["verdict"] for row in rows(run, "audits", question_id="q0")] == ["miscited", "unsupported"]

    before = written(run)
    resume(run, "attributions", audit_judge=quick["judge"])
    assert {Path(name).parent.name for name, time in written(run).items() if before[name] != time} == {"audits"}


def test_the_models_own_answers_are_audited_too(quick, any_judge, tmp_path):
    small = quick | {"models": quick["models"][:1], "audit_judge": any_judge, "limit": 4}
    resume(run := tmp_path / "run", "attributions", **small)
    assert {row["question_id"] for row in rows(run, "audits")} == {
        row["question_id"] for row in rows(run, "generations")
    }
    assert all(len(row["reliance"]) == quick["top_k"] for row in rows(run, "audits"))
