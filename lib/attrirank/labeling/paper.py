"""The paper's labels: the attributions of the model's own answer to the prompt that it answered."""

from attrirank.labeling.base import LabelSource


class Paper(LabelSource):
    name = "paper"
    description = "a passage's attribution score for the language model's own answer"
    table = "attributions"
    keeps_harmful_fit = True
