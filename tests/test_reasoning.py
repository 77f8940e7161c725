"""The chat templates are model-written, and reproduce the structure of each named model's template."""

import json
import shutil
import subprocess
import sys

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoTokenizer

from attrirank import LanguageModel
from attrirank.config.settings import ModelSettings
from attrirank.engines.base import NoAnswerError
from attrirank.generation.prompt import PromptBuilder, window_of
from attrirank.generation.versions import get_prompt_version
from attrirank.models.hub import Model
from attrirank.text.reasoning import REASONING_DELIMITERS, strip_reasoning

ANSWER = "It lapses after two years [Doc 1]."
SETTINGS = ModelSettings.parse({"template": "{passages}{question}"})
MESSAGE = "[Doc 1]: One.\nWhy?"


def build_template(generation_markup="", answer_markup="", system_markup="", answer_end="<|im_end|>"):
    return (
        system_markup + "{% for m in messages %}{% if m.role == 'user' %}<U>{{ m.content }}"
        "{% else %}<A>" + answer_markup + "{{ m.content }}" + answer_end + "{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<A>" + generation_markup + "{% endif %}"
    )


EMPTY_BLOCK = "<think>\n\n</think>\n\n"
THINKING_SWITCH = "{% if enable_thinking is false %}" + EMPTY_BLOCK + "{% else %}<think>\n{% endif %}"
FINAL_CHANNEL = "<|channel|>final<|message|>"
INSTRUCTION = "Reason in [THINK]...[/THINK]."
DATE_IN_MACRO = "{% macro system() %}{{ 'Date: ' + strftime_now('%Y-%m-%d') }}{% endmacro %}{{ system() }}"
OPTIONAL_DATE = "{% if date_string is not defined %}{% set date_string = strftime_now('%d %b %Y') %}{% endif %}"
# name: (chat template, expected text before the user message, expected text after it, expected prompt version)
TEMPLATES = {
    "plain": (build_template(), "", "", 1),
    "qwen3": (build_template(THINKING_SWITCH, EMPTY_BLOCK), "", EMPTY_BLOCK, 1),
    "gemma4": (build_template("<|channel>thought\n<channel|>"), "", "<|channel>thought\n<channel|>", 1),
    "llama3.2": (build_template(system_markup=OPTIONAL_DATE + "{{ date_string }}"), "26 Jul 2024", "", 1),
    "indented": (build_template(system_markup="  {% set unused = 1 %}\n\nHello"), "\nHello", "", 1),
    "gpt-oss": (build_template("", FINAL_CHANNEL, DATE_IN_MACRO), "Date: 2024-07-26", FINAL_CHANNEL, 2),
    "deepseek-r1": (build_template("<think>\n"), "", EMPTY_BLOCK, 2),
    "qwen3-thinking": (build_template("<think>\n", EMPTY_BLOCK), "", EMPTY_BLOCK, 2),
    "glm-z1": (build_template("<think>"), "", "<think></think>", 2),
    "magistral": (build_template(system_markup=INSTRUCTION), INSTRUCTION, "[THINK][/THINK]", 2),
    "granite": (build_template(system_markup="{{ strftime_now('%B %-d, %Y') }}"), "July 26, 2024", "", 2),
}


@pytest.fixture
def model_directory(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def render_prompt(model_directory, model_settings=SETTINGS):
    builder = PromptBuilder.of(Model.find(str(model_directory)), model_settings)
    tokens = builder.build(tiny.question(["One."], text="Why?"), 8).tokens()
    return builder.tokenizer.decode_with_special_tokens(tokens)


@pytest.mark.parametrize("name", TEMPLATES)
def test_prompt_has_a_fixed_date_and_ends_where_the_final_answer_starts(model_directory, name):
    template, expected_start, expected_end, _ = TEMPLATES[name]
    (model_directory / "chat_template.jinja").write_text(template)
    assert render_prompt(model_directory) == f"{expected_start}<U>{MESSAGE}<A>{expected_end}"


@pytest.mark.parametrize("name", TEMPLATES)
def test_prompt_version_changes_only_for_adjusted_templates(model_directory, name):
    template, _, _, version = TEMPLATES[name]
    (model_directory / "chat_template.jinja").write_text(template)
    expected = {} if version == 1 else {"prompt_version": version}
    assert get_prompt_version(Model.find(str(model_directory)), SETTINGS) == expected


def test_prompt_version_of_a_real_template_is_computed_without_torch(tiny_folder):
    program = (
        "import sys; from attrirank.generation.versions import Model, ModelSettings, get_prompt_version;"
        "print(get_prompt_version(Model.find(sys.argv[1]), ModelSettings()), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tiny_folder], text=True) == "{} False\n"


def test_delimiters_in_the_users_template_do_not_change_the_chat_markup(model_directory):
    (model_directory / "chat_template.jinja").write_text(build_template())
    model_settings = ModelSettings.parse({"template": "No <think></think>.\n{passages}{question} <think>"})
    assert render_prompt(model_directory, model_settings).endswith("Why? <think><A>")


def test_a_processors_chat_template_is_used_if_the_tokenizer_has_none(model_directory):
    (model_directory / "chat_template.jinja").unlink()
    (model_directory / "chat_template.json").write_text(json.dumps({"chat_template": build_template()}))
    assert render_prompt(model_directory) == f"<U>{MESSAGE}<A>"


def test_window_is_read_from_text_config(model_directory):
    AutoConfig.for_model("gemma3", text_config={"max_position_embeddings": 300}).save_pretrained(model_directory)
    model = Model.find(str(model_directory))
    assert window_of(model, SETTINGS) == 300
    assert get_prompt_version(model, SETTINGS) == {"prompt_version": 2}


@pytest.mark.parametrize(
    "text",
    [
        f"<think>\nSee [Doc 2].\n</think>\n\n{ANSWER}",
        f"See [Doc 2].\n</think>\n\n{ANSWER}",
        f"<think>One.</think><think>Two.</think>{ANSWER}",
        f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{FINAL_CHANNEL}{ANSWER}<|return|>",
        f"analysisWe need Doc 2.assistantfinal{ANSWER}",
    ],
)
def test_reasoning_is_stripped(text):
    assert strip_reasoning(text) == ANSWER


@pytest.mark.parametrize("text", [f" {ANSWER}\n", "I think so.", "analysis of Doc 1 shows it.", "Doc 1 bans <think>."])
def test_text_without_reasoning_is_unchanged(text):
    assert strip_reasoning(text) == text


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(REASONING_DELIMITERS.items())), st.text("ab <>/[]\n法"), st.data())
def test_output_cut_off_at_any_index_never_yields_reasoning(delimiters, reasoning, data):
    opening, closing = delimiters
    block = opening + reasoning + closing
    index = data.draw(st.integers(len(opening), len(block + ANSWER)))
    assert strip_reasoning((block + ANSWER)[:index]) == (block + ANSWER)[len(block) : index].strip()


def load_model_with_output(model_directory, output, special, monkeypatch):
    """Load a model whose engine generates `output`, with <think> and </think> as added tokens."""
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=special)
    tokenizer.save_pretrained(model_directory)
    model = LanguageModel(model_directory, engine="torch", dtype="float32", answer_tokens=40)
    tokens = tokenizer.encode(output, add_special_tokens=False)
    monkeypatch.setattr(model.engine, "generate", lambda *_: [tokens])
    return model


@pytest.mark.parametrize("special", [False, True])
def test_only_a_local_models_final_answer_is_attributed(model_directory, special, monkeypatch):
    output = f"<think>See [Doc 2].</think>\n\n{ANSWER}<|im_start|>"
    model = load_model_with_output(model_directory, output, special, monkeypatch)
    attribution = model.attribute("When?", ["One.", "Two."])
    assert attribution.answer.written == ANSWER
    assert attribution.answer.tokens == model.prompts.answer(ANSWER)


@pytest.mark.parametrize("special", [False, True])
def test_a_local_model_cut_off_inside_its_reasoning_has_no_answer(model_directory, special, monkeypatch):
    model = load_model_with_output(model_directory, "<think>See [Doc 2] and", special, monkeypatch)
    with pytest.raises(NoAnswerError, match=r"within 40 tokens\. Raise answer_tokens"):
        model.answer([tiny.question(["One."], None)])


def test_generation_stops_at_the_token_that_closes_the_answer_section(model_directory, monkeypatch):
    template = build_template(answer_markup="<issue_start>", answer_end="<issue_closed><|im_end|>")
    (model_directory / "chat_template.jinja").write_text(template)
    model = LanguageModel(model_directory, engine="torch", dtype="float32")
    stop_tokens = set()
    monkeypatch.setattr(model.engine, "generate", lambda _, __, stop: stop_tokens.update(stop) or [[100]])
    model.answer([tiny.question(["One."], None)])
    assert tiny.smol_tokenizer().convert_tokens_to_ids("<issue_closed>") in stop_tokens
