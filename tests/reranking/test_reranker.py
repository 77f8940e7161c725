import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
from command import EXAMPLE, ROOT
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder
from tiny import CROSS_ENCODER
from transformers import AutoTokenizer

from attrirank import InputError, Reranker
from attrirank.config.settings import Config
from attrirank.storage.location import Location
from attrirank.storage.progress import read_progress
from attrirank.training import checkpoints
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable

TOKENIZER = AutoTokenizer.from_pretrained(CROSS_ENCODER)
QUESTION = "When does a claim for pollution lapse?"
EVIDENCE = "A claim for pollution lapses two years after the damage was discovered."
OTHERS = [json.loads(line)["text"] for line in (EXAMPLE / "corpus.jsonl").read_text().splitlines()]
FILLER = " ".join([text for text in OTHERS if "pollution" not in text] * 2)[:2800] + ". "  # about 600 tokens


def words(window):
    return TOKENIZER.convert_ids_to_tokens(window.ids)


@pytest.fixture(scope="module")
def untrained():
    return Reranker(CROSS_ENCODER)


def test_a_plain_cross_encoder_in_a_new_process_predicts_what_training_saw(tmp_path):
    pairs = [(QUESTION, EVIDENCE), (QUESTION, "Ferries need no pilot."), ("Who pays?", "The owner pays.")]
    labels = [-2.0, 3.0, 0.5]  # against what the model knew, and outside a sigmoid's range
    reranker = Fittable(CROSS_ENCODER)
    fit(reranker, tiny.examples(pairs, labels), Config(loss="mse", epochs=40, learning_rate=1e-4))
    assert_allclose(reranker.score(pairs), labels, atol=0.5)
    reranker.encoder.save(tmp_path)
    script = "import sys, json, sentence_transformers as st; "
    script += "print(st.CrossEncoder(sys.argv[1]).predict(json.loads(sys.argv[2])).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path, json.dumps(pairs)])
    assert_allclose(json.loads(printed), reranker.score(pairs), atol=1e-4)


def test_evidence_at_the_end_of_a_long_passage_counts(untrained):
    (first, best), (_, other) = untrained.rank(QUESTION, [FILLER, FILLER + EVIDENCE])
    assert "discovered" not in words(untrained.windows([(QUESTION, FILLER + EVIDENCE)])[0][0])
    assert first == 1
    assert best > other + 1


def test_every_window_holds_the_question_and_together_they_hold_the_passage(untrained):
    [windows] = untrained.windows([(QUESTION, FILLER * 3 + "zebra")])
    assert all(len(window) <= 512 and words(window)[:3] == ["[CLS]", "when", "does"] for window in windows)
    assert all(window.type_ids[0] == 0 and window.type_ids[-2] == 1 for window in windows)
    assert words(windows[-1])[-2:] == ["zebra", "[SEP]"]


def test_a_huge_question_leaves_room_for_the_passage(untrained):
    [[window]] = untrained.windows([("why " * 2000, "zebra [SEP]")])
    assert (len(window), words(window).count("[SEP]")) == (512, 2)
    assert "zebra" in words(window)


def test_a_score_does_not_depend_on_the_batch_and_ties_keep_their_order(untrained):
    ranking = untrained.rank(QUESTION, ["Ferries.", EVIDENCE, "Ferries.", ""])
    assert ranking[0] == (1, pytest.approx(untrained.score([(QUESTION, EVIDENCE)])[0], abs=1e-4))
    assert [place for place, _ in ranking if place in (0, 2)] == [0, 2]
    assert untrained.rank(QUESTION, []) == []


def test_a_long_passage_is_trained_through_its_best_window():
    reranker, pairs = Fittable(CROSS_ENCODER), [(QUESTION, FILLER + EVIDENCE)]
    [before] = reranker.score(pairs)
    fit(reranker, tiny.examples(pairs, [before - 5]), Config(loss="mse", epochs=1))
    assert reranker.score(pairs)[0] < before - 0.1


def test_a_short_fit_to_small_labels_follows_them():
    pairs, labels = [(QUESTION, text) for text in OTHERS[:4]], [0.02, 0.0, 0.01, 0.0]
    predictions = []
    for targets in (labels, labels[::-1]):
        fit(reranker := Fittable(CROSS_ENCODER), tiny.examples(pairs, targets), Config(loss="mse", epochs=8))
        predictions.append(reranker.score(pairs))
    assert_allclose(predictions, [labels, labels[::-1]], atol=0.01)
    assert predictions[0][0] > predictions[1][0] + 0.01


def test_a_listwise_fit_puts_the_labelled_passage_first_on_the_scale_that_it_began_with(untrained):
    pairs = [(QUESTION, text) for text in OTHERS[:4]]
    before = untrained.score(pairs)
    labels = [score == min(before) for score in before]
    fit(reranker := Fittable(CROSS_ENCODER), tiny.examples(pairs, labels, "listwise"), Config(epochs=10))
    after = reranker.score(pairs)
    assert np.argmax(after) == np.argmin(before)
    assert np.mean(after) == pytest.approx(np.mean(before), abs=3)


@pytest.mark.parametrize("kind", tiny.CROSS_ENCODER_KINDS)
def test_the_saved_scores_are_the_fitted_ones_whatever_the_architecture(tmp_path, kind):
    tiny.save_cross_encoder(tmp_path / "start", kind, layers=2)
    pairs, labels = [("who pays", text) for text in ("the owner", "nobody at all", "a tug")], [5.0, 7.0, 9.0]
    fit(
        reranker := Fittable(tmp_path / "start"),
        tiny.examples(pairs, labels),
        Config(loss="mse", epochs=80, learning_rate=3e-3),
    )
    reranker.encoder.save(tmp_path / "fitted")
    assert_allclose(reranker.score(pairs), labels, atol=0.5)
    assert_allclose(CrossEncoder(str(tmp_path / "fitted")).predict(pairs), reranker.score(pairs), atol=1e-4)
    assert_allclose(Reranker(tmp_path / "fitted").score(pairs), reranker.score(pairs), atol=1e-4)


def test_a_model_that_is_no_cross_encoder_is_refused(tiny_folder, tmp_path):
    with pytest.raises(InputError, match="no trained head"):
        Reranker(Config().encoder)
    with pytest.raises(InputError, match="writes text"):
        Fittable(tiny_folder)
    with pytest.raises(InputError, match="gives 2 scores"):
        Reranker(tiny.save_bert(tmp_path / "judge", ["yes", "no"]))
    assert Fittable(tiny.save_bert(tmp_path / "plain")).encoder.head.out_features == 1


@pytest.mark.parametrize(
    "passages", ["text", b"text", {"a": "text"}, {"text"}, [{"text": "So."}], [None], 3, np.eye(2)]
)
def test_what_is_no_sequence_of_texts_is_refused(untrained, passages):
    with pytest.raises(InputError, match="must be"):
        untrained.rank(QUESTION, passages)


def test_an_array_of_texts_is_ranked_as_a_list_is(untrained):
    assert untrained.rank(QUESTION, np.array(OTHERS[:3])) == untrained.rank(QUESTION, OTHERS[:3])


def test_a_fit_that_is_killed_goes_on_from_its_checkpoint_to_the_same_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "REPORT_SECONDS", 0)
    start, kept = tiny.save_bert(tmp_path / "start", ["score"]), Location.of(tmp_path / "kept")
    pairs, config, steps = [("why", text[:40]) for text in OTHERS], Config(loss="mse", epochs=6, batch_size=4), []
    examples, real = tiny.examples(pairs, range(len(pairs))), Fittable.trainable_scores
    losses = fit(whole := Fittable(start), examples, config)

    def killed_once(self, batch):
        steps.append(batch)
        if len(steps) == 25:
            raise KeyboardInterrupt
        return real(self, batch)

    monkeypatch.setattr(Fittable, "trainable_scores", killed_once)
    with pytest.raises(KeyboardInterrupt):
        fit(Fittable(start), examples, config, kept)
    assert read_progress(kept) == {"share": 20 / 36, "loss": losses[1]}
    assert fit(resumed := Fittable(start), examples, config, kept) == losses
    assert (len(steps), resumed.score(pairs)) == (25 + 16, whole.score(pairs))


@pytest.fixture(scope="module")
def zero_result(tiny_reranker, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("zero")
    command = [sys.executable, Path(__file__).with_name("zero_worker.py"), tiny_reranker, tmp_path]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen([*command, "1"], env=environment, stdout=subprocess.DEVNULL):
        printed = subprocess.check_output([*command, "0"], env=environment, timeout=600)
    return json.loads(printed.splitlines()[-1])


def test_a_fit_that_two_workers_share_also_goes_on_from_its_checkpoint(zero_result):
    assert zero_result["step_count"] == 24 - 10
    assert zero_result["resumed"] == pytest.approx(zero_result["whole"], abs=1e-5)


def test_two_workers_each_score_half_of_one_listwise_question_and_learn_what_one_does(zero_result):
    assert zero_result["listwise_pair_counts"] == [6] * 4
    # The listwise loss ignores a shift of all scores, so Adam amplifies rounding in that direction.
    alone, shared = (np.array(zero_result[name]) for name in ("listwise_alone", "listwise_shared"))
    assert shared - shared.mean() == pytest.approx(alone - alone.mean(), abs=0.01 * alone.std())
