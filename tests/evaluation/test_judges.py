"""The real judge and BERTScore models."""

import json

import bert_score
import pytest
import torch
from command import EXAMPLE, attrirank
from numpy.testing import assert_allclose
from planted import KINDS, planted_claims
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

from attrirank import InputError, Passage
from attrirank.commands.evaluate import evaluate_file, print_evaluation
from attrirank.config.settings import Config, MetricSettings
from attrirank.evaluation.bertscore import BertScore
from attrirank.evaluation.response import Reference, Response
from attrirank.evaluation.scorer import Scorer
from attrirank.models.hub import Model
from attrirank.models.nli import Judge

SETTINGS, T5 = MetricSettings(), "google-t5/t5-small"
RULE, CLAIM, DENIAL = (
    "The owner of the tanker must pay for an oil spill.",
    "The owner pays for a spill.",
    "Nobody pays.",
)
INPUTS = {"corpus": str(EXAMPLE / "corpus.jsonl"), "questions": str(EXAMPLE / "questions.jsonl")}


@pytest.fixture(scope="module")
def scorer():
    return Scorer(SETTINGS, {name: Model.find(name) for name in SETTINGS.metric_models()}, "float32")


def probabilities(judge, pairs):
    return judge.probabilities([judge.windows(*pair)[0][0] for pair in pairs])


def test_the_classifier_gives_what_transformers_gives_a_pair_at_a_time(scorer):
    pairs, stock = (
        [(RULE, CLAIM), (RULE * 3, DENIAL)],
        pipeline("text-classification", Model.find(SETTINGS.judge).folder()),
    )
    scores = [{row["label"]: row["score"] for row in stock({"text": a, "text_pair": b}, top_k=None)} for a, b in pairs]
    assert_allclose(probabilities(scorer.judge, pairs), [row["entailment"] for row in scores], atol=1e-4)
    assert scorer.judge.entails(pairs) == [True, False]


def test_a_t5_is_asked_as_trueteacher_is():
    folder, pairs = Model.find(T5).folder(), [(RULE, CLAIM), (RULE * 3, DENIAL)]
    tokenizer, network, expected = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForSeq2SeqLM.from_pretrained(folder),
        [],
    )
    for premise, hypothesis in pairs:
        ids = tokenizer(f"premise: {premise} hypothesis: {hypothesis}", return_tensors="pt").input_ids
        logits = network(ids, decoder_input_ids=torch.tensor([[tokenizer.pad_token_id]])).logits[0, 0]
        expected.append(logits.softmax(0)[tokenizer("1").input_ids[0]].item())
    assert_allclose(probabilities(Judge(Model.find(T5), "float32"), pairs), expected, rtol=1e-3)


@pytest.mark.parametrize("name", [SETTINGS.judge, T5])
def test_a_judge_works_in_bfloat16(name):
    pairs, model = [(RULE, CLAIM), (RULE, "No.")], Model.find(name)
    assert_allclose(*(probabilities(Judge(model, dtype), pairs) for dtype in ("float32", "bfloat16")), atol=0.03)


def test_long_texts_are_read_whole_in_half_overlapping_windows(scorer):
    premise, hypothesis = (" ".join(map(str, range(first, first + 900))) for first in (0, 50))
    windows = scorer.judge.windows(premise, hypothesis)
    for parts, text in (([pair[0] for pair in windows[0]], premise), ([row[0][1] for row in windows], hypothesis)):
        step = len(parts[0]) - len(parts[0]) // 2
        assert [token for part in parts[:-1] for token in part.ids[:step]] + parts[-1].ids == scorer.judge._encode(
            text
        ).ids
    assert all(len(one) + len(other) <= 509 and not one.overflowing for row in windows for one, other in row)


@pytest.mark.parametrize(
    ("grid", "verdict"), [([[0, 1], [1, 0]], True), ([[1, 1], [0, 0.5]], False), ([[0], [1]], False)]
)
def test_some_window_of_the_premise_must_entail_every_window_of_the_hypothesis(scorer, monkeypatch, grid, verdict):
    monkeypatch.setattr(scorer.judge, "parts", lambda *_: [list(row) for row in grid])
    monkeypatch.setattr(scorer.judge, "probabilities", list)
    assert scorer.judge.entails([("", "")]) == [verdict]


@pytest.mark.parametrize(("name", "layer"), [(SETTINGS.bertscore_model, 5), (T5, 4)])
def test_bertscore_equals_its_reference_package(name, layer):
    model, answers = Model.find(name), [CLAIM, DENIAL * 4]
    expected = bert_score.score(
        answers, [RULE] * 2, model_type=model.folder(), num_layers=layer, use_fast_tokenizer=True
    )[2]
    assert_allclose(
        BertScore(model, layer, "float32").f1([(a, RULE) for a in [*answers, ""]]), [*expected, 0], atol=1e-5
    )


def test_a_pair_is_judged_once_across_answers(scorer):
    reference, before = Reference(CLAIM, frozenset("a"), (RULE,)), scorer.judged
    answers = ["The owner pays for a spill [Doc 1].", "The owner pays for a spill [Doc 1]. Nobody pays [Doc 1]."]
    first, second = scorer.score([Response.read(text, [Passage("a", RULE)], reference) for text in answers])
    assert first == pytest.approx(dict.fromkeys([*SETTINGS.metrics, "citing_share"], 1))
    assert (second["faithfulness_recall"], scorer.judged - before) == (0.5, 5)


def test_a_gold_case_is_judged_only_until_it_entails_a_cited_passage(scorer, monkeypatch):
    seen = []
    monkeypatch.setattr(scorer.judge, "entails", lambda pairs: seen.extend(pairs) or [p == h for p, h in pairs])
    passages = [Passage("a", DENIAL), Passage("b", RULE), Passage("c", CLAIM)]
    [found] = scorer.score([Response.read("So [Doc 1-3].", passages, Reference("", frozenset("bx"), (RULE, "Other.")))])
    assert found["citation_nli"] == 0.5
    assert [sum(premise == case for premise, _ in seen) for case in (RULE, "Other.")] == [1, 3]


def test_evaluate_keeps_bad_answers_in_the_mean_and_names_the_judge(tmp_path):
    shown = ["grey-petrel#4", *(f"saltmarsh#{number}" for number in (1, 2))]
    texts = ["", "No citation.", "Wrong [Doc 0] [Doc 11]."]
    rows = [
        {"question_id": f"q{number}", "answer": text, "passages": shown}
        for number, text in zip("134", texts, strict=True)
    ]
    rows.append({"question_id": "q2", "answer": "Only if it is abandoned [Doc 1] [Doc 1].", "passages": shown})
    (tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    metrics = ["--metric=citation_em_f1", "--metric=citation_nli", "--json"]
    outcome = attrirank("evaluate", tmp_path / "answers.jsonl", *(f"--{k}={v}" for k, v in INPUTS.items()), *metrics)
    assert json.loads(outcome.stdout) == {"citation_em_f1": 0.25, "citation_nli": 0.25}
    assert all(part in outcome.stderr for part in ["invalid citations: 2", f"Judge: {SETTINGS.judge}"])


def test_evaluate_leaves_out_a_metric_that_lacks_its_reference(tmp_path):
    (tmp_path / "q.csv").write_text("id,question,answer\n007,Who pays?,The owners pay.\n")
    (tmp_path / "a.csv").write_text("question_id,answer,passages\n007,The owner pays [Doc 1].,[]\n")
    config = Config(**INPUTS | {"questions": str(tmp_path / "q.csv")}, metrics=["rouge_l", "citation_em_f1"])
    assert evaluate_file(tmp_path / "a.csv", config).means == {"rouge_l": 1, "citing_share": 1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question_id": "q99"}, "line 2: there is no question q99"),
        ({"question_id": "q1"}, "answered twice"),
        ({"passages": ["nothing"]}, "nothing is not in the corpus"),
    ],
)
def test_a_bad_answer_is_named_before_any_model_loads(tmp_path, changes, message):
    row = {"question_id": "q1", "answer": "So.", "passages": []}
    (tmp_path / "a.jsonl").write_text(json.dumps(row) + "\n" + json.dumps(row | {"question_id": "q2"} | changes))
    with pytest.raises(InputError, match=message):
        evaluate_file(tmp_path / "a.jsonl", Config(**INPUTS, judge="no/such-model"))


def test_quotations_from_real_paragraphs_are_accepted_and_planted_faults_are_not(scorer, public_data):
    for kind, pairs in planted_claims(public_data, 30, "report").items():
        accepted = sum(scorer.judge.entails(pairs)) / len(pairs)
        assert accepted >= 0.95 if KINDS[kind] else accepted <= 0.1, kind


def test_a_t5_reads_whole_windows_and_builds_no_cache(monkeypatch):
    judge, outputs = Judge(Model.find(T5), "float32"), []
    judge._network.register_forward_hook(lambda _, __, output: outputs.append(output))
    [[(premise, _)]] = judge.parts(f"{RULE} {DENIAL} {RULE}", CLAIM)
    judge.entails([(RULE, CLAIM)])
    assert (premise.ids, outputs[0].past_key_values) == (judge._encode(f"{RULE} {DENIAL} {RULE}").ids, None)


@pytest.mark.parametrize(
    ("answer", "faithful", "f1"),
    [
        ("A claim for pollution lapses after 19 weeks under Fed. R. Civ. P. 12 [Doc 1].", 1, 1),
        ("A claim for pollution never lapses under Fed. R. Civ. P. 12 [Doc 1].", 0, 1),
        ("A claim for pollution lapses after 19 weeks [Source 1].", 1, 1),
        ("A claim for pollution lapses after 19 weeks (Tug v. the Port, § 42).", 1, 1),
        ("A claim for pollution lapses after 19 weeks. (Tug v. the Port, § 7)", 0, 0),
        ("A claim for pollution lapses after 19 weeks, as held at [2].", 0, 0),
    ],
)
def test_answers_are_judged_by_whole_sentences_however_they_cite(scorer, answer, faithful, f1):
    rule = "Tugs are ships. Under Fed. R. Civ. P. 12, a claim for pollution lapses after 19 weeks. Costs follow."
    passages = [Passage("a", rule, "CASE OF TUG v. THE PORT", "42"), Passage("b", "Ferries need no pilot.")]
    [found] = scorer.score([Response.read(answer, passages, Reference("", frozenset("a"), ()))])
    assert (found["faithfulness_recall"], found["citation_em_f1"]) == (faithful, f1)


def test_evaluate_says_when_no_citation_was_understood(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(json.dumps({"question_id": "q1", "answer": "So <cite 1>.", "passages": []}))
    found = evaluate_file(tmp_path / "a.jsonl", Config(**INPUTS, metrics=["citation_em_f1"]))
    print_evaluation(found, ["citation_em_f1"], as_json=True)
    assert "No answer has a citation that was understood" in capsys.readouterr().err
