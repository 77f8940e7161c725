"""Measure which passages a language model relies on, and train a re-ranker on that."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from attrirank.errors import InputError, RunError
from attrirank.types import Passage, Question

if TYPE_CHECKING:
    from attrirank.attribution.result import Attribution
    from attrirank.auditing.auditor import Auditor, audit
    from attrirank.auditing.result import Audit
    from attrirank.inference.trained_run import TrainedRun
    from attrirank.language_model import LanguageModel
    from attrirank.models.cross_encoder.reranker import Reranker

# By default, transformers and sentence-transformers download compiled kernels from the Hub when a model moves to a GPU.
# Every process that loads a model imports this package first, and both libraries read the variable at load time.
os.environ["USE_HUB_KERNELS"] = "0"

__all__ = [
    "Attribution",
    "Audit",
    "Auditor",
    "InputError",
    "LanguageModel",
    "Passage",
    "Question",
    "Reranker",
    "RunError",
    "TrainedRun",
    "audit",
]

# These import large libraries, which take time that `attrirank --help` must not pay.
_LAZY = {
    "Attribution": "attribution.result",
    "Audit": "auditing.result",
    "Auditor": "auditing.auditor",
    "audit": "auditing.auditor",
    "LanguageModel": "language_model",
    "Reranker": "models.cross_encoder.reranker",
    "TrainedRun": "inference.trained_run",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'attrirank' has no attribute {name!r}")
    return getattr(import_module(f"attrirank.{_LAZY[name]}"), name)
