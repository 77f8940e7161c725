import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from attrirank import InputError
from attrirank.config.settings import Config
from attrirank.models.hub import Model

ENCODER_WEIGHT_BYTES = 90_868_376


def test_a_model_is_found_however_long_the_hubs_timeouts_are(tmp_path):
    timeouts = dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], "1500000000")
    script = "import sys; from attrirank.models.hub import Model; print(Model.find(sys.argv[1]).config()['model_type'])"
    environment = os.environ | timeouts | {"HF_HUB_CACHE": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script, Config().encoder], env=environment) == b"bert\n"


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty Hub cache."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def encoder(hub_cache):
    """The default encoder, with only config.json in the cache."""
    return Model.find(Config().encoder)


@pytest.fixture
def offline_encoder(tmp_path, monkeypatch):
    """The default encoder and its snapshot directory, in a private offline cache that links to the usual one."""
    model = Model.find(Config().encoder)
    repository = Path(model.folder()).parents[1]
    shutil.copytree(repository, tmp_path / repository.name, copy_function=os.symlink)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return model, tmp_path / repository.name / "snapshots" / model.revision


def test_weight_bytes_comes_from_hub_metadata_and_is_cached(encoder, hub_cache, monkeypatch):
    assert encoder.weight_bytes() == ENCODER_WEIGHT_BYTES
    assert not list(hub_cache.rglob("*.safetensors"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert encoder.weight_bytes() == ENCODER_WEIGHT_BYTES


def test_weight_bytes_offline_without_a_file_listing_comes_from_the_snapshot(offline_encoder):
    model, snapshot = offline_encoder
    shutil.rmtree(snapshot.parents[1] / "trees")
    assert model.weight_bytes() == ENCODER_WEIGHT_BYTES


def test_weight_bytes_counts_one_format(tmp_path):
    sizes = {"config.json": 1, "model-1.safetensors": 20, "model-2.safetensors": 300, "pytorch_model.bin": 4000}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(bytes(size))
    assert Model.find(str(tmp_path)).weight_bytes() == 320


def test_a_missing_unused_file_is_ignored_offline(offline_encoder):
    model, snapshot = offline_encoder
    (snapshot / "vocab.txt").unlink()
    assert model.folder() == model.tokenizer_folder() == str(snapshot)


@pytest.mark.parametrize("file_name", ["model.safetensors", "tokenizer.json", "modules.json", "1_Pooling/config.json"])
def test_a_missing_required_file_is_named_offline(offline_encoder, file_name):
    model, snapshot = offline_encoder
    (snapshot / file_name).unlink()
    with pytest.raises(InputError, match=f"{model.name} lacks {file_name}, .* HF_HUB_OFFLINE"):
        model.folder()


def test_an_uncached_model_is_named_offline(hub_cache, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"{Config().encoder} .* not cached"):
        Model(Config().encoder, "0" * 40).folder()
