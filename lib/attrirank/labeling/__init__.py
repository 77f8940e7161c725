"""The sources of the labels that a re-ranker learns from."""

from attrirank.config.settings import Config, Recipe
from attrirank.labeling.auto import Auto
from attrirank.labeling.base import LabelSource, References
from attrirank.labeling.gold import Gold
from attrirank.labeling.overlap import Overlap
from attrirank.labeling.own import OwnAnswers
from attrirank.labeling.paper import Paper
from attrirank.labeling.reference import ReferenceAnswers
from attrirank.labeling.retrieved import Retrieved
from attrirank.registry import Registry

LABEL_SOURCES = Registry[LabelSource](
    "source of labels", Auto(), Gold(), ReferenceAnswers(), OwnAnswers(), Overlap(), Retrieved(), Paper()
)


def get_label_source(recipe: Recipe) -> LabelSource:
    """The label source that the setting `labels` names."""
    return LABEL_SOURCES[recipe.labels]


def resolve_label_source(config: Config, references: References) -> Config:
    """`config` with `labels=auto` replaced by the source that suits the questions' `references`."""
    return config.model_copy(update={"labels": get_label_source(config).settled(references)})
