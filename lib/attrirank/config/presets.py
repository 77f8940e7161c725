"""Settings to start from."""

from typing import Any

from attrirank.config.settings import Config
from attrirank.errors import InputError

PAPER_RECIPE = {
    "labels": "paper",
    "method": "clime",
    "loss": "mse",
    "scaling": "all",
    "epochs": 2,
    "frozen_share": 0,
    "resolve_citations": False,
    "arms": ("random", "untrained", "transferred"),
}
_PAPER = {
    **PAPER_RECIPE,
    "models": ("mistralai/Mistral-7B-Instruct-v0.2", "meta-llama/Meta-Llama-3-8B-Instruct"),
    "retriever": "dense",
    "show_sources": False,
    "encoder": "sentence-transformers/gtr-t5-xl",
    "citations": "model",
    "answer_tokens": 1024,
    "judge": "google/t5_11b_trueteacher_and_anli",
    "bertscore_model": "google-t5/t5-large",
    "bertscore_layer": 19,
}
_CPU = Config.parse({}).model_dump(include=set(_PAPER))
_PAPER_SMALL = _CPU | PAPER_RECIPE | {"retriever": "dense", "show_sources": False}
PRESETS: dict[str, dict[str, Any]] = {"cpu": _CPU, "paper-small": _PAPER_SMALL, "paper": _PAPER}
"""Each names the same settings, so that one replaces the other in a run."""


def preset_settings(name: str | None) -> dict[str, Any]:
    """The settings of a preset, or of none."""
    if name is not None and name not in PRESETS:
        raise InputError(f"There is no preset {name} (there are: {', '.join(PRESETS)})")
    return dict(PRESETS[name]) if name else {}
