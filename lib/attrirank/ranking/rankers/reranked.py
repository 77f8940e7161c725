from typing import TYPE_CHECKING

from attrirank.ranking.rankers.base import CrossEncoded, Rankers

if TYPE_CHECKING:
    from attrirank.models.cross_encoder.reranker import Reranker


class Reranked(CrossEncoded):
    name = "reranked"
    description = "the order of the trained re-ranker"
    rankings, answers = "reranked", "answers"
    per_model = uses_fits = True

    def reranker(self, rankers: Rankers, fold: int | None) -> Reranker:
        return rankers.fitted(fold)
