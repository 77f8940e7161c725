"""C-LIME: no passage removed, each one, and each pair. Past 19 passages, the pairs are a seeded sample."""

import random
from itertools import combinations

from attrirank.attribution.estimators.base import Subset
from attrirank.attribution.estimators.loo import LeaveOneOut

_PAIRS_A_PASSAGE = 9


class CLime(LeaveOneOut):
    name = "clime"

    def subsets(self, passages: int, seed: int = 0) -> list[Subset]:
        pairs: list[Subset] = list(combinations(range(passages), 2))
        if len(pairs) > _PAIRS_A_PASSAGE * passages:
            pairs = sorted(random.Random(seed).sample(pairs, _PAIRS_A_PASSAGE * passages))
        return super().subsets(passages) + pairs
