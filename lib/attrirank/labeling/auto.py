"""Stands for the best source that a run's questions allow, until they have been read."""

from attrirank.labeling.base import ENOUGH_REFERENCES, LabelSource, References
from attrirank.labeling.gold import Gold
from attrirank.labeling.overlap import Overlap
from attrirank.labeling.reference import ReferenceAnswers
from attrirank.labeling.retrieved import Retrieved


class Auto(LabelSource):
    name = "auto"
    description = "the best that the questions allow"

    def settled(self, references: References) -> str:
        """Never a model's own answers, which can teach a re-ranker to be worse with nothing to show that."""
        if max(references.count, references.gold) < ENOUGH_REFERENCES:
            return ReferenceAnswers.name if references.count == references.questions else Retrieved.name
        return Gold.name if references.gold else Overlap.name
