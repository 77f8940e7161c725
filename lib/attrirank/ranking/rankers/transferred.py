from typing import TYPE_CHECKING

from attrirank.ranking.rankers.base import Arm
from attrirank.ranking.rankers.reranked import Reranked

if TYPE_CHECKING:
    from attrirank.config.settings import Config


class Transferred(Arm):
    name = "transferred"
    description = "the order of the other language model's re-ranker"

    def applies(self, config: Config) -> bool:
        return len(config.models) > 1

    def source(self, config: Config, model: str) -> tuple[str, str]:
        return Reranked.name, config.other_model(model)
