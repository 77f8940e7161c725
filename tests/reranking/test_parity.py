"""Every accepted re-ranker gives the scores of sentence-transformers, before and after fine-tuning."""

import os
import random
import stat

import pytest
import tiny
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file
from sentence_transformers import CrossEncoder
from tiny_rerankers import MAX_LENGTH, RERANKERS, resave, save_bert, save_decoder

from attrirank import InputError, Reranker
from attrirank.config.settings import Config
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.cross_encoder.checks import check_int8_support
from attrirank.models.hub import Model
from attrirank.storage.location import Location
from attrirank.storage.shards import Output, Shard
from attrirank.training.copying import copy_fit
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable
from attrirank.training.trainable_backend import TrainableBackend

PAIRS = [("Who pays?", "The owner pays."), ("Who pays?", "a tug"), ("When", "É § 37, the ferry's pilot"), ("Why", "")]
LABELS = [15.0, 17.0, 19.0, 16.0]


def predict(directory, pairs=PAIRS):
    """Return the reference scores. With one pair per batch, they do not depend on padding."""
    model = CrossEncoder(str(directory), activation_fn=torch.nn.Identity())
    return model.predict(pairs, batch_size=1)


def fine_tune(directory, labels=LABELS, frozen_share=0.67, epochs=3):
    reranker = Fittable(directory)
    reranker.freeze(frozen_share)
    fit(reranker, tiny.examples(PAIRS, labels), Config(loss="mse", epochs=epochs, learning_rate=1e-3))
    return reranker


@pytest.fixture(scope="module", params=RERANKERS)
def model_directory(request, tmp_path_factory):
    return RERANKERS[request.param](tmp_path_factory.mktemp(request.param) / "model")


def test_inference_and_fine_tuning_start_from_the_reference_scores(model_directory):
    expected = predict(model_directory)
    assert_allclose(Reranker(model_directory).score(PAIRS), expected, atol=1e-4)
    trainable = Fittable(model_directory)
    trainable.freeze(0.67)
    assert trainable.encoder.frozen_layers == 2
    assert_allclose(trainable.trainable_scores(PAIRS).detach().cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("frozen_share", [0, 0.67])
def test_a_fine_tuned_model_has_the_same_scores_in_cross_encoder(model_directory, tmp_path, frozen_share):
    reranker = fine_tune(model_directory, frozen_share=frozen_share)
    reranker.encoder.save(tmp_path)
    expected = reranker.score(PAIRS)
    assert expected != pytest.approx(predict(model_directory), abs=1)
    assert_allclose(CrossEncoder(str(tmp_path)).predict(PAIRS, batch_size=1), expected, atol=1e-3)
    assert_allclose(Reranker(tmp_path).score(PAIRS), expected, atol=1e-3)
    assert (
        Fittable(tmp_path).encoder.trained_weights().keys()
        == Fittable(model_directory).encoder.trained_weights().keys()
    )


def test_partial_weights_of_a_fold_load_over_a_rolled_back_final_model(model_directory, tmp_path):
    TrainableBackend(str(model_directory), "float32").save(tmp_path / "final")
    assert_allclose(predict(tmp_path / "final"), predict(model_directory), atol=1e-4)
    fold = fine_tune(model_directory)
    (tmp_path / "fold-0").mkdir()
    fold.encoder.save_trained(tmp_path / "fold-0" / "trained.safetensors")
    expected = fold.score(PAIRS)
    assert_allclose(Reranker.stored(Location.of(tmp_path / "fold-0"), "float32").score(PAIRS), expected, atol=1e-3)

    model = CrossEncoder(str(tmp_path / "final"))
    network = model if len(model) > 1 else model.model
    network.load_state_dict(load_file(tmp_path / "fold-0" / "trained.safetensors"), strict=False)
    assert_allclose(model.predict(PAIRS, batch_size=1), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["decoder-chat-template", "modular-ettin", "yes-no"])
def test_fine_tuning_learns_the_labels(tmp_path, name):
    assert_allclose(fine_tune(RERANKERS[name](tmp_path / "model"), epochs=60).score(PAIRS), LABELS, atol=0.5)


@pytest.mark.parametrize("name", ["decoder-chat-template", "modular-ettin", "yes-no"])
def test_bfloat16_scores_keep_float32_resolution(tmp_path, name):
    directory = RERANKERS[name](tmp_path / "model")
    scores = torch.tensor(Fittable(directory, "bfloat16").score(PAIRS))
    assert_allclose(scores, predict(directory), atol=0.3)
    assert (scores != scores.bfloat16()).all()


@pytest.mark.parametrize("name", ["bert-default-prompt", "bert-processing-kwargs", "yes-no"])
def test_windows_cover_a_long_passage_and_fit_with_the_template(tmp_path, name):
    directory = RERANKERS[name](tmp_path / "model")
    reranker = Reranker(directory)
    generator = random.Random(0)
    max_length = 100 if name == "bert-processing-kwargs" else MAX_LENGTH
    for question_length in (1, 5, 200):
        words = [f"{generator.choice('wé')}{index}x" for index in range(generator.randrange(40, 90))]
        pair = ("why " * question_length, " ".join(words))
        [windows] = reranker.windows([pair])
        assert len(windows) > 1
        assert max(map(len, windows)) <= max_length
        assert {word for window in windows for word in window.pair[1].split()} >= set(words)
        expected = predict(directory, [window.pair for window in windows]).max()
        assert reranker.score([pair]) == [pytest.approx(expected, abs=1e-4)]


def test_a_templated_pair_is_split_only_if_it_exceeds_the_sequence_length(tmp_path):
    reranker = Reranker(save_decoder(tmp_path))
    [[empty]] = reranker.windows([("why", "")])
    passage = "x" * (MAX_LENGTH - len(empty))
    assert [len(windows) for windows in reranker.windows([("why", passage), ("why", passage + "x")])] == [1, 2]
    assert [len(windows) for windows in reranker.windows([("why " * 200, "")])] == [1]


def test_a_prompt_that_fills_the_sequence_length_is_refused(tmp_path):
    resave(save_decoder(tmp_path), prompts={"rank": "x" * MAX_LENGTH}, default_prompt_name="rank")
    with pytest.raises(InputError, match="too few of its 128 tokens"):
        Reranker(tmp_path)


BERT_PROCESSING = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
ADDED_TOKEN = {"content": "zebra", "lstrip": False, "rstrip": False, "normalized": True, "special": False}


@pytest.mark.parametrize(
    ("file_name", "changes", "is_fast"),
    [
        ("config.json", {}, True),
        ("config.json", {"is_causal": False}, True),
        ("config.json", {"is_decoder": True}, False),
        ("config.json", {"hidden_act": "relu"}, False),
        ("config.json", {"unknown_option": 1}, False),
        ("tokenizer.json", {"post_processor": BERT_PROCESSING}, True),
        ("tokenizer.json", {"post_processor": BERT_PROCESSING | {"cls": ["[MASK]", 4]}}, False),
        ("tokenizer.json", {"pre_tokenizer": {"type": "WhitespaceSplit"}}, False),
        ("tokenizer_config.json", {"cls_token": "[MASK]"}, False),
        ("tokenizer_config.json", {"padding_side": "left"}, False),
        ("tokenizer_config.json", {"model_input_names": ["input_ids", "attention_mask"]}, False),
        ("tokenizer_config.json", {"added_tokens_decoder": {"77": ADDED_TOKEN}}, False),
    ],
)
def test_the_fast_path_takes_only_berts_that_it_computes_exactly(tmp_path, file_name, changes, is_fast):
    save_bert(tmp_path, file_name, **changes)
    assert bool(BertFolder.from_directory(str(tmp_path), "CrossEncoder")) == is_fast
    assert_allclose(Reranker(tmp_path).score(PAIRS), predict(tmp_path), atol=1e-4)


@pytest.mark.parametrize("name", [Config().reranker, "google-bert/bert-base-cased"])
def test_published_berts_take_the_fast_path(name):
    assert BertFolder.from_directory(Model.find(name).tokenizer_folder(), "CrossEncoder")


@pytest.mark.parametrize("name", [Config().reranker, Config().encoder])
def test_a_model_that_passes_the_int8_check_takes_the_fast_path_after_saving(tmp_path, name):
    check_int8_support(Model.find(name))
    Fittable(name).encoder.save(tmp_path)
    assert BertFolder.from_directory(str(tmp_path), "CrossEncoder")


@pytest.mark.parametrize("umask", [0o022, 0o002, 0o077])
def test_saved_files_get_the_mode_of_the_umask(tmp_path, umask):
    backend = TrainableBackend(str(RERANKERS["modular-ettin"](tmp_path / "model")), "float32")

    def save(directory):
        backend.save(directory)
        backend.save_trained(directory / "trained.safetensors")

    original, copy = (Shard(Location.of(tmp_path / "fits" / name), name) for name in ("original", "copy"))
    previous_umask = os.umask(umask)
    try:
        original.write(Output(save))
        copy.write(copy_fit(None, original))
    finally:
        os.umask(previous_umask)
    files = [path for path in (tmp_path / "fits").rglob("*") if path.is_file()]
    assert sum(path.suffix == ".safetensors" for path in files) == 10
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o666 & ~umask}
