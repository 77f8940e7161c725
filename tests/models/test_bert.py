"""The direct path for BERT gives what sentence-transformers gives, on the GPU if there is one."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from command import EXAMPLE
from numpy.testing import assert_allclose
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from tiny_rerankers import update_json
from transformers import BertModel

from attrirank import InputError, Reranker
from attrirank.config.settings import Config
from attrirank.models.backends import bert, bert_torch
from attrirank.models.backends.bert_directory import BertFolder
from attrirank.models.bi_encoder import Encoder
from attrirank.models.hub import Model

PASSAGES = [json.loads(line)["text"] for line in (EXAMPLE / "corpus.jsonl").read_text().splitlines()]
PAIRS = [("When does a claim for pollution lapse?", text) for text in PASSAGES]


def texts(seed, count=20, most_words=200):
    draw, words = random.Random(seed), ["Owner", "pays", "É", "§", "37", "法", "a", "\n", "ferry's"]
    return ["", *(" ".join(draw.choices(words, k=draw.randrange(most_words))) for _ in range(count))]


def saved(folder, pooling="mean", more=(), body=None, **options):
    transformer = Transformer(str(tiny.save_bert(folder / "body")), **body or {})
    pooled = Pooling(16, pooling, include_prompt=options.pop("include_prompt", True))
    SentenceTransformer(modules=[transformer, pooled, *more], **options).save_pretrained(str(folder / "whole"))
    return str(folder / "whole")


@pytest.mark.parametrize(
    ("options", "is_plain"),
    [
        ({}, True),
        ({"pooling": "cls", "more": [Normalize()]}, True),
        ({"body": {"max_seq_length": 20}}, True),
        ({"pooling": "max"}, False),
        ({"pooling": ("cls", "mean")}, False),
        ({"more": [Dense(16, 8)]}, False),
        ({"prompts": {"query": "find: "}}, False),
        ({"prompts": {"query": "find: "}, "include_prompt": False}, False),
        ({"truncate_dim": 8}, False),
        ({"body": {"query_length": 9}}, False),
    ],
)
def test_an_encoder_gives_the_vectors_of_sentence_transformers_however_it_was_saved(tmp_path, options, is_plain):
    folder, asked = saved(tmp_path, **options), texts(len(str(options)))
    assert bool(BertFolder.from_directory(folder, "SentenceTransformer")) == is_plain
    assert_allclose(Encoder(folder).questions(asked), SentenceTransformer(folder).encode_query(asked), atol=1e-4)


def test_a_tokenizer_whose_files_disagree_is_read_as_transformers_reads_it(tmp_path):
    file = tiny.save_bert(tmp_path) / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"do_lower_case": False}))
    expected = SentenceTransformer(str(tmp_path)).encode(["Owner"])
    assert_allclose(Encoder(str(tmp_path)).questions(["Owner"]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("file_name", "changes"),
    [
        ("tokenizer.json", {"post_processor": None}),
        ("config.json", {"is_causal": True}),
        ("sentence_bert_config.json", {"do_lower_case": True}),
        ("config_sentence_transformers.json", {"model_type": "CrossEncoder"}),
    ],
)
def test_an_encoder_with_nonstandard_files_gives_the_reference_vectors(tmp_path, file_name, changes):
    directory = saved(tmp_path, "cls")
    update_json(Path(directory, file_name), **changes)
    questions = texts(0, count=5, most_words=20)
    expected = SentenceTransformer(directory).encode(questions, batch_size=1)
    assert_allclose(Encoder(directory).questions(questions), expected, atol=1e-4)


@pytest.mark.parametrize("weight_format", ["sharded", "pytorch"])
def test_the_fast_path_reads_every_weight_format(tmp_path, weight_format):
    network = BertModel.from_pretrained(tiny.save_bert(tmp_path))
    expected = Encoder(str(tmp_path)).questions(["Owner"])
    if weight_format == "sharded":
        network.save_pretrained(tmp_path, max_shard_size="10KB")
    else:
        torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink(missing_ok=True)
    actual = Encoder(str(tmp_path)).questions(["Owner"])
    assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_cross_encoder_gives_the_scores_of_sentence_transformers(tmp_path, seed):
    folder = str(tiny.save_bert(tmp_path, ["score"]))
    pairs = [("who pays", text) for text in texts(seed, most_words=50)[1:] if text.strip()]
    expected = CrossEncoder(folder, activation_fn=torch.nn.Identity()).predict(pairs)
    assert_allclose(Reranker(folder).score(pairs), expected, atol=1e-4)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("attention", [bert_torch.TextByText, bert_torch.Padded])
def test_torch_gives_the_same_with_the_attention_of_a_cpu_or_a_gpu(tmp_path, monkeypatch, pooling, attention):
    folder, asked = saved(tmp_path, pooling), texts(0, most_words=20)
    expected = SentenceTransformer(folder).encode(asked)
    monkeypatch.setattr(bert, "_runtime", bert_torch.TorchRuntime)
    monkeypatch.setattr(bert_torch, "TextByText", attention)
    assert_allclose(Encoder(folder).questions(asked), expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_that_were_saved_in_16_bits_are_read(tmp_path, dtype):
    SentenceTransformer(saved(tmp_path)).to(dtype).save_pretrained(folder := str(tmp_path / "half"))
    expected = SentenceTransformer(folder, model_kwargs={"dtype": "float32"}).encode(asked := texts(0))
    assert BertFolder.from_directory(folder, "SentenceTransformer")
    assert_allclose(Encoder(folder).questions(asked), expected, atol=1e-4)


def test_the_number_of_threads_changes_no_vector(tmp_path, monkeypatch):
    encoder, found = Encoder(saved(tmp_path)), []
    for threads in ("1", "4"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(encoder.questions(texts(0, 200, 30)))
    assert (found[0] == found[1]).all()


def test_cut_texts_are_counted_and_many_keep_their_order(tmp_path):
    encoder = Encoder(saved(tmp_path, body={"max_seq_length": 6}))
    vectors = encoder.questions(["a b c d", "a b c d e", "z"] * 1000)
    assert (encoder.cut, encoder.tokens) == (1000, 15_000)
    assert_allclose(vectors, np.tile(vectors[[0, 0, 2]], (1000, 1)), atol=1e-5)


def test_on_a_cpu_the_default_models_run_without_torch_and_leave_no_telemetry(tmp_path):
    script = "import os, sys, attrirank; from attrirank.models.bi_encoder import Encoder; "
    script += "Encoder(sys.argv[1]).questions(['Who?']); attrirank.Reranker(sys.argv[2]).rank('Who?', ['So.']); "
    script += "print({'torch', 'transformers'} & set(sys.modules), os.environ['ORT_DISABLE_TELEMETRY'])"
    folders = [Model.find(name).folder() for name in (Config().encoder, Config().reranker)]
    environment = {"HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output([sys.executable, "-c", script, *folders], env=environment) == b"set() 1\n"
    assert not list(tmp_path.iterdir())  # where its telemetry would keep an id of the device


@pytest.mark.skipif(torch.cuda.is_available(), reason="int8 is for CPUs")
def test_int8_stays_near_float32_and_does_not_depend_on_the_batch():
    exact, rounded = (Reranker(Config().reranker, dtype) for dtype in ("float32", "int8"))
    assert_allclose(scores := rounded.score(PAIRS), exact.score(PAIRS), atol=0.5)
    assert_allclose(scores[:6], [rounded.score([pair])[0] for pair in PAIRS[:6]], atol=1e-4)
    folder = Model.find(Config().encoder).folder()
    exact, rounded = (Encoder(folder, dtype).questions(PASSAGES) for dtype in ("float32", "int8"))
    assert (exact * rounded).sum(axis=1).min() > 0.99


def test_int8_is_refused_for_other_models(tmp_path):
    with pytest.raises(InputError, match="plain BERT"):
        Encoder(saved(tmp_path, "max"), "int8")
