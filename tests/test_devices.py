"""The encoder models in bfloat16, on the GPU if there is one."""

import ctypes
from pathlib import Path
from unittest.mock import Mock

import pytest
import tiny
import torch
from numpy.testing import assert_allclose

from attrirank import Reranker
from attrirank.config.settings import Config
from attrirank.evaluation.bertscore import BertScore
from attrirank.models import hardware
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model
from attrirank.models.nli import Judge
from attrirank.training.fit import fit
from attrirank.training.trainable import Fittable

PAIRS = [("who pays", "the owner pays " * times) for times in (1, 30, 3)] + [("when", "never")]


def judged(folder, dtype):
    judge = Judge(Model.find(str(tiny.save_bert(folder, ["entailment", "other"]))), dtype)
    return judge.probabilities([judge.windows(*pair)[0][0] for pair in PAIRS])


def bertscores(folder, dtype):
    return BertScore(Model.find(str(tiny.save_bert(folder))), 1, dtype).f1(PAIRS)


def embedded(folder, dtype):
    return Encoder(str(tiny.save_bert(folder)), dtype).questions([text for _, text in PAIRS])


def ranked(folder, dtype):
    return Reranker(tiny.save_bert(folder, ["score"]), dtype).score(PAIRS)


def fitted(folder, dtype):
    reranker = Fittable(tiny.save_bert(folder, ["score"]), dtype)
    fit(
        reranker,
        tiny.examples(PAIRS, [0.0, 0.1, 0.2, 0.3]),
        Config(loss="mse", epochs=60, learning_rate=3e-3),
    )
    assert_allclose(scores := reranker.score(PAIRS), [0.0, 0.1, 0.2, 0.3], atol=0.04)
    return scores


@pytest.mark.parametrize("work", [judged, bertscores, embedded, ranked, fitted])
def test_bfloat16_stays_near_float32(tmp_path, work):
    assert_allclose(work(tmp_path / "half", "bfloat16"), work(tmp_path / "whole", "float32"), atol=0.05)


@pytest.mark.parametrize(
    ("vendor", "flags", "expected"),
    [
        ("AuthenticAMD", "avx2 avx512_bf16", "bfloat16"),
        ("AuthenticAMD", "avx2", "float32"),
        ("GenuineIntel", "avx512_bf16 amx_bf16", "bfloat16"),
        ("GenuineIntel", "avx512_bf16", "float32"),
    ],
)
def test_auto_takes_bfloat16_only_on_a_cpu_where_it_is_faster(monkeypatch, tmp_path, vendor, flags, expected):
    (tmp_path / "cpuinfo").write_text(f"vendor_id\t: {vendor}\nflags\t\t: fpu {flags}\n")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
    assert hardware.resolve_dtype("auto") == expected


@pytest.mark.parametrize(
    ("driver", "visible_devices", "is_available", "expected"),
    [
        ("libcuda.so.1", None, True, "cuda"),
        ("libcuda.so.1", "0", True, "cuda"),
        ("/dev/kfd", None, True, "cuda"),
        ("libcuda.so.1", None, False, "cpu"),
        ("libcuda.so.1", "", True, "cpu"),
        (None, None, True, "cpu"),
    ],
)
def test_a_gpu_needs_a_driver_a_visible_device_and_torch(monkeypatch, driver, visible_devices, is_available, expected):
    def load_library(name):
        if name != driver:
            raise OSError(f"{name}: cannot open shared object file")

    with monkeypatch.context() as patch:
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible_devices is not None:
            patch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
        patch.setattr(ctypes, "CDLL", load_library)
        patch.setattr(Path, "exists", lambda path: str(path) == driver)
        patch.setattr(torch.cuda, "is_available", Mock(return_value=is_available))
        patch.setattr(hardware, "_has_gpu_driver", hardware._has_gpu_driver.__wrapped__)
        device = hardware.device()
    assert device == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
def test_a_real_gpu_is_found():
    assert hardware.device() == "cuda"
