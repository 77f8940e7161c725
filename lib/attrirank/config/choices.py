"""The names that settings accept. Each package that implements them keeps a registry with the same names."""

from collections.abc import Sequence

from pydantic import AfterValidator

from attrirank.registry import check_name

ENGINE_NAMES = ("vllm", "torch", "openai")
METHOD_NAMES = ("clime", "loo", "masked")
LABEL_SOURCE_NAMES = ("auto", "gold", "reference", "own", "overlap", "retrieved", "paper")
MODEL_FREE_LABEL_SOURCE_NAMES = ("auto", "gold", "overlap", "retrieved")
"""The label sources that run no language model."""
RANKER_NAMES = ("similarity", "reranked", "dense", "bm25", "hybrid", "random", "untrained", "transferred", "blended")
"""Any other name in the setting `arms` is that of a cross-encoder."""


def create_name_validator(kind: str, names: Sequence[str]) -> AfterValidator:
    """A pydantic validator that accepts only `names`, and whose error calls them `kind`."""
    return AfterValidator(lambda name: check_name(name, kind, names))
