from collections.abc import Mapping
from typing import TYPE_CHECKING

from attrirank.ranking.rankers.base import Arm, Pool, Rankers
from attrirank.retrieval.matches import weighted

if TYPE_CHECKING:
    from attrirank.config.settings import Config


class Plain(Arm):
    """What retrieval gives with no training and no context. It is a baseline for rankings, and has no answers."""

    answers = None
    deployable = True

    def __init__(self, name: str, description: str, weights: Mapping[str, float]) -> None:
        self.name, self.description, self._weights = name, description, weights

    def applies(self, config: Config) -> bool:
        return config.retriever == "hybrid"

    def needs(self, rankers: Rankers) -> set[str]:
        return set(self._weights)

    def score(self, pool: Pool, rankers: Rankers) -> list[float]:
        return list(weighted(pool.signals, self._weights).tolist())
