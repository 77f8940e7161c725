from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank import InputError
from attrirank.attribution.estimators import ESTIMATORS
from attrirank.config import choices
from attrirank.config.files import config_text, load_config, parse_assignments
from attrirank.config.presets import PRESETS
from attrirank.config.settings import Config, Recipe
from attrirank.engines import ENGINES
from attrirank.hashing import fingerprint
from attrirank.labeling import LABEL_SOURCES, get_label_source
from attrirank.ranking.rankers import ARMS, get_compared_rankers


@pytest.mark.parametrize("preset", PRESETS)
def test_a_written_config_explains_every_setting_and_reads_back(tmp_path, preset):
    config = load_config(preset=preset)
    (tmp_path / "a.toml").write_text("\ufeff" + config_text(config), newline="\r\n")
    assert fingerprint(load_config(tmp_path / "a.toml").model_dump()) == fingerprint(
        config.model_dump()
    )  # 0 is not 0.0
    assert all(
        f"# {field.description}\n{name} = " in config_text(config) for name, field in Config.model_fields.items()
    )


def test_any_template_reads_back(tmp_path):
    @settings(derandomize=True, deadline=None)
    @given(st.text("a\"'\\\n\r\t法"), st.text("a\"'\\\n\r\t法"))
    def check(before, after):
        config = Config(template=before + "{passages}\n{question}" + after)
        (tmp_path / "a.toml").write_text(config_text(config), encoding="utf-8")
        assert load_config(tmp_path / "a.toml") == config

    check()


def test_options_override_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "a.toml").write_text('corpus = "c.csv"\npool = 30\ntop_k = 7')
    overrides = parse_assignments(["top-k=5", "models=a/b, c/d", "questions=q.csv", "allow_missing_gold=true"])
    config = load_config(tmp_path / "a.toml", "paper", overrides)
    assert (config.answer_tokens, config.pool, config.top_k, config.models) == (1024, 30, 5, ("a/b", "c/d"))
    assert (config.corpus, config.questions) == (str(tmp_path / "c.csv"), str(Path.cwd() / "q.csv"))
    assert config.allow_missing_gold


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("topk=5", "topk: there is no such setting"),
        ("top_k=many", "top_k: .*integer"),
        ("top_k=51", "larger than pool"),
        ("learning_rate=nan", "learning_rate"),
        ("dtype=float16", "'float32' or 'bfloat16'"),
        ("template={question}", "exactly once"),
        ("models=a/b,a/b", "named twice"),
        ("label_passages=51", "between top_k"),
        ("method=lime", r"no method lime \(there are: clime, loo, masked\)"),
        ("labels=golden", "no source of labels golden"),
        ("engine=onnx", "no engine onnx"),
        ("stage_workers=embed=2", "no stage embed"),
        ("top_k", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        load_config(overrides=parse_assignments([assignment]))


def test_the_paper_preset_names_the_papers_whole_recipe():
    config = load_config(preset="paper")
    assert (get_label_source(config).table, config.method, config.scaling, config.labelled) == (
        "attributions",
        "clime",
        "all",
        10,
    )
    assert "blended" not in [arm.name for arm in get_compared_rankers(config)]
    with pytest.raises(InputError, match="takes no label_passages"):
        load_config(preset="paper", overrides={"label_passages": 20})


@pytest.mark.parametrize(
    ("registry", "names"),
    [
        (ENGINES, choices.ENGINE_NAMES),
        (ESTIMATORS, choices.METHOD_NAMES),
        (LABEL_SOURCES, choices.LABEL_SOURCE_NAMES),
        (ARMS, choices.RANKER_NAMES),
    ],
)
def test_the_settings_accept_exactly_the_implemented_names(registry, names):
    assert registry.names == names


def test_the_paper_small_preset_is_the_papers_recipe_on_the_default_models():
    small = load_config(preset="paper-small")
    recipe = {*Recipe.model_fields, "retriever", "method", "arms", "show_sources"}
    assert small.model_dump(include=recipe) == load_config(preset="paper").model_dump(include=recipe)
    assert (small.models, small.encoder, small.judge) == (Config().models, Config().encoder, Config().judge)
