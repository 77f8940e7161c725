import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose
from transformers import AutoModelForCausalLM

from attrirank import InputError, LanguageModel, RunError
from attrirank.attribution.solver import fit
from attrirank.citations.markers import read_citations
from attrirank.generation.answer import Answer
from attrirank.models import hardware
from attrirank.models.hub import Model

PASSAGES = [
    "Ferries need no pilot.",
    "A claim for pollution lapses after nineteen weeks.",
    "Unpaid wages rank before every mortgage on the ship.",
]
ANSWER = "A claim for pollution lapses after nineteen weeks. Unpaid wages rank before every mortgage."


@pytest.mark.parametrize("method", ["clime", "loo", "masked"])
def test_the_planted_passage_wins_each_sentence(smol, method, monkeypatch):
    monkeypatch.setattr(smol, "settings", smol.settings.model_copy(update={"method": method}))
    attribution = smol.attribute("What are the rules?", PASSAGES, ANSWER)
    assert np.argmin(attribution.scores) == 0
    winners = [(sentence[:7], np.argmax(scores)) for sentence, scores in attribution.sentence_scores]
    assert winners == [("A claim", 1), ("Unpaid ", 2)]


def test_a_real_model_scores_as_its_plain_forward_passes_do(smol):
    attribution = smol.attribute("When?", PASSAGES[:2], "After nineteen weeks.")
    plain = AutoModelForCausalLM.from_pretrained(Model.find(tiny.SMOL).folder(), dtype="float32")
    prompts = [attribution.answer.prompt.tokens(subset) for subset in attribution.subsets]
    assert_allclose(attribution.logprobs, tiny.plain_scores(plain, prompts, attribution.answer.tokens), atol=1e-4)


def test_scores_equal_those_of_56_plain_forward_passes(tiny_model, tiny_folder):
    attribution = tiny_model.attribute("Why?", [*PASSAGES * 3, PASSAGES[0]], ANSWER)
    prompts = [attribution.answer.prompt.tokens(subset) for subset in attribution.subsets]
    plain = tiny.plain_scores(AutoModelForCausalLM.from_pretrained(tiny_folder), prompts, attribution.answer.tokens)
    assert len(plain) == 56
    assert_allclose(
        attribution.scores, fit(attribution.subsets, plain.mean(axis=1, keepdims=True), 10)[:, 0], atol=1e-5
    )


@pytest.mark.parametrize("answer", [" space", "\nnewline", "法院认为。第二句。", "😀 emoji", "x"])
def test_every_subset_ends_in_the_same_answer_tokens(tiny_model, answer):
    attribution = tiny_model.attribute("Why?", PASSAGES, answer)
    tokens = tiny.smol_tokenizer().encode(answer, add_special_tokens=False)
    assert (attribution.answer.tokens, attribution.answer.written) == (tokens, answer)
    assert attribution.logprobs.shape == (7, len(tokens))


def test_sentences_share_out_the_tokens_of_characters_that_span_several(tiny_model):
    answer = tiny_model.attribute("Why?", PASSAGES[:1], "法院认为。第二句。").answer
    (_, first), (_, second) = answer.sentences()
    assert (first.start, first.stop, second.stop) == (0, second.start, len(answer.tokens))
    assert tiny.smol_tokenizer().decode(answer.tokens[second]) == "第二句。"


@pytest.mark.parametrize("answer", ["", " \n"])
def test_an_empty_answer_is_refused_and_never_scored(tiny_model, answer):
    with pytest.raises(InputError, match="empty answer"):
        tiny_model.attribute("Why?", PASSAGES, answer)


def test_a_model_that_writes_nothing_is_not_scored(tiny_model):
    with pytest.raises(RunError, match="empty"):
        tiny_model.attribute_answers([Answer(tiny_model.prompt_for(tiny.question(PASSAGES)), [], [])])


def test_a_question_is_answered_alike_alone_and_among_others(tiny_model):
    questions = [tiny.question(PASSAGES[:count], None) for count in (1, 3, 2)]
    questions.insert(1, tiny.question(PASSAGES))
    assert tiny_model.answer(questions) == [tiny_model.answer([question])[0] for question in questions]


def test_a_small_models_own_answer_carries_valid_citations(smol):
    [answer] = smol.answer([tiny.question(PASSAGES, None, "When does a claim for pollution lapse?")])
    citations = read_citations(smol.cite([answer])[0].text, 3)
    assert 1 in citations.positions
    assert not citations.invalid


@pytest.mark.parametrize(
    ("written", "shown", "cited_by"),
    [
        (ANSWER, ANSWER.replace("weeks.", "weeks [Doc 2].").replace("gage.", "gage [Doc 3]."), "likelihood"),
        ("Ferries need no pilot [Doc 9].", "Ferries need no pilot [Doc 1].", "likelihood"),
        ("Ferries need no pilot [Doc 3].", "Ferries need no pilot [Doc 3].", "model"),
        ("A Japanese patent lasts for twenty years.",) * 2 + ("none",),
        ("Ferries need no pilot. Tokyo is large.", "Ferries need no pilot [Doc 1]. Tokyo is large.", "likelihood"),
    ],
)
def test_citations_are_added_only_where_the_model_wrote_no_valid_one_and_a_passage_supports_it(
    smol, written, shown, cited_by
):
    [cited] = smol.cite(smol.answer([tiny.question(PASSAGES, written)]))
    assert (cited.text, cited.cited_by) == (shown, cited_by)


def test_citations_can_be_left_to_the_model(tiny_folder):
    model = LanguageModel(tiny_folder, engine="torch", citations="model")
    [cited] = model.cite(model.answer([tiny.question(PASSAGES, ANSWER)]))
    assert (cited.text, cited.cited_by) == (ANSWER, "none")


def test_any_sequence_of_texts_is_taken(tiny_model):
    expected = tiny_model.attribute("Why?", PASSAGES, "So.").scores
    for passages in (tuple(PASSAGES), np.array(PASSAGES), np.array(PASSAGES, dtype=object)):
        assert tiny_model.attribute("Why?", passages, "So.").scores == expected


def test_a_worker_that_cannot_use_its_gpu_names_the_cause(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nMore")

    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(RunError, match="built for CPUs only"):
        hardware.require_gpu()
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "zeros", too_old)
    with pytest.raises(RunError, match=r"too old\. .* driver 580"):
        hardware.require_gpu()
