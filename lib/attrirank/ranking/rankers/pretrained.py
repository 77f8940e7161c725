from typing import TYPE_CHECKING

from attrirank.ranking.rankers.base import CrossEncoded, Rankers

if TYPE_CHECKING:
    from attrirank.config.settings import Config
    from attrirank.models.cross_encoder.reranker import Reranker


class Stock(CrossEncoded):
    """Any cross-encoder, by its name on the Hub or its folder."""

    description = "the order of that cross-encoder"

    def __init__(self, name: str) -> None:
        self.name = name

    def cross_encoder(self, config: Config) -> str:
        return self.name

    def reranker(self, rankers: Rankers, fold: int | None) -> Reranker:
        return rankers.stock(self.name)


class Untrained(Stock):
    description = "the order of the cross-encoder that training started from"

    def __init__(self) -> None:
        super().__init__("untrained")

    def cross_encoder(self, config: Config) -> str:
        return config.reranker
