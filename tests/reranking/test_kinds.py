"""Unsupported models are refused from their configuration files alone, with the cause."""

import json
import subprocess
import sys
from functools import partial

import pytest
import tiny
from tiny_rerankers import RERANKERS, save_bert, save_decoder, save_modular
from transformers import AutoModelForCausalLM

from attrirank import InputError
from attrirank.config.settings import Config
from attrirank.models.cross_encoder.checks import check_fittable, check_int8_support, check_trained
from attrirank.models.hub import Model
from attrirank.models.revisions import get_output_revision


def find_without_weights(directory):
    for path in directory.rglob("*.safetensors"):
        path.unlink()
    return Model.find(str(directory))


def save_edited_modules(directory, edit):
    path = save_modular(directory) / "modules.json"
    path.write_text(json.dumps(edit(json.loads(path.read_bytes()))))
    return directory


def save_with_file(directory, file_name, text):
    (save_bert(directory) / file_name).write_text(text)
    return directory


@pytest.mark.parametrize(
    ("save_model", "cause"),
    [
        (partial(save_decoder, model_class=AutoModelForCausalLM), "no LogitScore module"),
        (partial(save_decoder, chat_template="{{ messages[0].content }}"), "'document' content does not reach"),
        (partial(save_decoder, kind="llama", pad_token=None), "no pad_token"),
        (partial(save_modular, score_count=3), "gives 3 scores"),
        (partial(save_edited_modules, edit=lambda modules: modules[:-1]), "none of the modules"),
        (partial(save_edited_modules, edit=lambda modules: modules[1:]), "first module is not a Transformer"),
        (partial(save_edited_modules, edit=lambda modules: [modules[0] | {"type": "head.Head"}]), "custom code"),
        (partial(save_bert, model_type="unreleased"), "transformers cannot load"),
        (partial(save_with_file, file_name="preprocessor_config.json", text="{}"), "multimodal"),
        (partial(save_with_file, file_name="modules.json", text="["), "not valid JSON"),
    ],
)
def test_a_model_that_cannot_be_fine_tuned_is_refused_with_the_cause(tmp_path, save_model, cause):
    with pytest.raises(InputError, match=cause):
        check_fittable(find_without_weights(save_model(tmp_path / "model")))


@pytest.mark.parametrize("name", [name for name in RERANKERS if name != "bert"])
def test_a_general_reranker_is_accepted_except_in_int8_and_has_a_new_output_revision(tmp_path, name):
    model = find_without_weights(RERANKERS[name](tmp_path / "model"))
    check_trained(model)
    with pytest.raises(InputError, match="int8 needs a plain BERT"):
        check_int8_support(model)
    assert get_output_revision(model, "CrossEncoder") != model.revision


@pytest.mark.parametrize("kind", tiny.CROSS_ENCODER_KINDS)
def test_a_standard_model_keeps_its_output_revision(tmp_path, kind):
    model = Model.find(str(tiny.save_cross_encoder(tmp_path, kind, layers=1)))
    assert get_output_revision(model, "CrossEncoder") == model.revision
    assert get_output_revision(model, "SentenceTransformer") == model.revision


def test_the_default_models_keep_their_output_revisions():
    encoder, reranker = Model.find(Config().encoder), Model.find(Config().reranker)
    assert get_output_revision(encoder, "SentenceTransformer") == encoder.revision
    assert get_output_revision(encoder, "CrossEncoder") == encoder.revision
    assert get_output_revision(reranker, "CrossEncoder") == reranker.revision


def test_the_int8_check_needs_neither_weights_nor_torch(tmp_path):
    directories = [
        tiny.save_bert(tmp_path / "encoder"),
        save_bert(tmp_path / "reranker"),
        save_modular(tmp_path / "modular"),
    ]
    script = """
import sys
from attrirank import InputError
from attrirank.models.hub import Model
from attrirank.models.cross_encoder.checks import check_int8_support
for name in sys.argv[1:]:
    try:
        print(check_int8_support(Model.find(name)))
    except InputError as error:
        print("model_type modernbert" in str(error))
print("torch" in sys.modules)
"""
    names = [find_without_weights(directory).name for directory in directories]
    output = subprocess.check_output([sys.executable, "-c", script, *names], text=True)
    assert output.split() == ["None", "None", "True", "False"]
