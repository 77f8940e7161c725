"""`ask` checks its answer as an audit does. The run has only an index, and the model's words are given."""

import pytest
from command import EXAMPLE
from runs import resume

from attrirank import InputError, LanguageModel, TrainedRun

QUESTION = "When does a claim for pollution lapse?"
SOUND = "A pollution claim expires two years after the damage is found"


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("runs") / "index"
    settings = {"retriever": "bm25", "models": [str(tiny_folder)], "top_k": 3, "answer_tokens": 4}
    resume(folder, until="index", corpus=str(EXAMPLE / "corpus.jsonl"), **settings)
    return TrainedRun(folder)


@pytest.fixture
def reply_to(run, monkeypatch):
    def ask(text):
        monkeypatch.setattr(LanguageModel, "_write", lambda model, _: [model.prompts.answer(text)])
        return run.ask(QUESTION)

    return ask


def test_only_a_sentence_with_support_is_given_a_citation_and_its_source_is_quoted(reply_to):
    reply = reply_to(f"{SOUND}. The claim for pollution damage lapses after ten years.")
    assert reply.answer == f"{SOUND} [Doc 1]. The claim for pollution damage lapses after ten years."
    assert [finding["verdict"] for finding in reply.row()["findings"]] == ["supported", "contradicted"]
    assert (reply.answered, reply.cited_by, [s.cited for s in reply.sources]) == (
        True,
        "evidence",
        [True, False, False],
    )
    assert "(fictional), § 4: “A claim for pollution damage lapses two years after" in str(reply)


def test_the_models_own_citations_stay_and_are_checked(reply_to):
    reply = reply_to(f"{SOUND} [Doc 3].")
    assert (reply.answer, reply.cited_by, reply.findings[0].verdict) == (f"{SOUND} [Doc 3].", "model", "miscited")


@pytest.mark.parametrize("text", ["The Guild pays a pension [Doc 1].", ""])
def test_an_answer_that_cites_but_has_no_support_is_not_an_answer(reply_to, text):
    reply = reply_to(text)
    assert (reply.answered, str(reply).endswith("do not rely on it.")) == (False, True)


def test_another_model_and_other_settings_can_answer(run, settings):
    other = settings["models"][1]
    reply = run.asker(models=[other], top_k="2", answer_tokens="9", judge=settings["judge"]).ask(QUESTION)
    own = run.asker(top_k="2", answer_tokens="9", judge=settings["judge"]).ask(QUESTION)
    assert (len(reply.sources), reply.answer != own.answer) == (2, True)
    with pytest.raises(InputError, match="Setting epochs: there is no such setting"):
        run.asker(epochs="3")
