"""Fits that leave the lower layers as they are."""

import tempfile

import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder

from attrirank import InputError, Reranker
from attrirank.config.settings import Config
from attrirank.storage.location import Location
from attrirank.training import activation_cache
from attrirank.training.activation_cache import KeptStates
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable

PAIRS = [("who pays", text) for text in ("the owner", "nobody at all", "a tug", "the ferry and its pilot")]
LABELS = [5.0, 7.0, 9.0, 6.0]
CONFIG = Config(loss="mse", epochs=60, learning_rate=2e-3)


def fitted(start, kept=None, labels=LABELS, config=CONFIG):
    reranker = Fittable(start)
    reranker.freeze(config.frozen_share, kept)
    fit(reranker, tiny.examples(PAIRS, labels), config)
    return reranker


@pytest.fixture
def start(tmp_path):
    return tiny.save_cross_encoder(tmp_path / "start", "bert", layers=3)


@pytest.mark.parametrize("kind", tiny.CROSS_ENCODER_KINDS)
def test_a_fold_stores_what_it_changed_and_takes_the_rest_from_the_final_fit(tmp_path, kind):
    start, fits = tiny.save_cross_encoder(tmp_path / "start", kind, layers=3), tmp_path / "fits"
    fold, final = fitted(start), fitted(start, labels=LABELS[::-1])
    assert_allclose(fold.score(PAIRS), LABELS, atol=0.5)
    (fits / "fold-0").mkdir(parents=True)
    fold.encoder.save_trained(fits / "fold-0" / "trained.safetensors")
    with pytest.raises(InputError, match="final is missing"):
        Reranker.stored(Location.of(fits / "fold-0"), "float32")
    final.encoder.save(fits / "final")
    assert_allclose(CrossEncoder(str(fits / "final")).predict(PAIRS), final.score(PAIRS), atol=1e-4)
    assert_allclose(Reranker.stored(Location.of(fits / "fold-0"), "float32").score(PAIRS), fold.score(PAIRS), atol=1e-4)
    sizes = [next(fits.glob(f"{name}/*.safetensors")).stat().st_size for name in ("fold-0", "final")]
    assert sizes[0] < sizes[1] / 2


def test_only_the_last_third_and_the_head_change(start):
    before, after = (one.encoder.network.state_dict() for one in (Fittable(start), fitted(start)))
    changed = {name.split(".attention")[0].split(".dense")[0] for name in before if not before[name].equal(after[name])}
    assert {"bert.encoder.layer.2", "bert.pooler", "classifier.weight"} <= changed
    assert not [name for name in changed if any(part in name for part in ("embeddings", "layer.0", "layer.1"))]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU keeps no states")
def test_frozen_layers_read_each_pair_once_for_all_fits_and_a_full_store_changes_no_score(start, monkeypatch):
    kept, calls, embed = KeptStates(), [], torch.nn.functional.embedding
    expected = fitted(start, kept).score(PAIRS)
    monkeypatch.setattr(torch.nn.functional, "embedding", lambda *given: calls.append(1) or embed(*given))
    assert (fitted(start, kept).score(PAIRS), calls) == (expected, [])
    monkeypatch.setattr(activation_cache, "MOST_BYTES", 1500)
    assert fitted(start).score(PAIRS) == expected
    assert len(calls) > CONFIG.epochs


def test_kept_states_come_back_exactly_and_leave_half_of_the_free_disk_and_no_file(start, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    windows, free = [pair[0] for pair in Fittable(start).windows(PAIRS)], [10_000]
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(activation_cache, "_free_bytes", lambda: free[0])
    kept, states = KeptStates(), [np.random.default_rng(0).random((len(window), 8), np.float32) for window in windows]
    for window, rows, left in zip(windows, states, (10_000, 5_000, 9_000, 8_000), strict=True):
        free[0] = left  # as if another worker had filled the disk for a while
        kept.add(window, rows)
    assert kept.get(windows[1]) is None
    assert all((kept.get(windows[place]) == states[place]).all() for place in (3, 0, 2))
    assert not list(folder.iterdir())


def test_nothing_is_frozen_in_a_plain_encoder_or_a_single_layer_or_if_the_share_is_0(start, tmp_path):
    single = tiny.save_bert(tmp_path / "single", ["score"])
    for model, share, frozen in [(Config().encoder, 0.67, 0), (single, 0.67, 0), (start, 0, 0), (start, 0.99, 2)]:
        (reranker := Fittable(model)).freeze(share)
        is_whole = all(weight.requires_grad for weight in reranker.encoder.network.parameters())
        assert (reranker.encoder.frozen_layers, is_whole) == (frozen, not frozen)
