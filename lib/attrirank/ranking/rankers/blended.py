from attrirank.ranking.fusion import PARTS, blend
from attrirank.ranking.rankers.base import Arm, Pool, Rankers


class Blended(Arm):
    name = "blended"
    description = "a learnt sum of the cross-encoders' scores, the retrievers', and the passage's context"
    rankings, gold_scores = "blended", "blended_gold"
    parts = PARTS
    per_model = deployable = True

    def needs(self, rankers: Rankers) -> set[str]:
        return {name for weights in rankers.weights.values() for name, weight in weights.items() if weight}

    def score(self, pool: Pool, rankers: Rankers) -> list[float]:
        return blend(pool, rankers.weights[pool.fold])
