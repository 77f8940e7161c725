"""Leave one out: the whole prompt, and the prompt without each passage."""

from attrirank.attribution.estimators.base import Estimator, Subset


class LeaveOneOut(Estimator):
    name = "loo"

    def subsets(self, passages: int, seed: int = 0) -> list[Subset]:
        return [(), *((position,) for position in range(passages))]
