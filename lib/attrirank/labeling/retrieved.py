"""Labels a passage by its rank in the pool, which needs neither an answer nor a language model."""

from math import log

from attrirank.labeling.base import References
from attrirank.labeling.overlap import Overlap
from attrirank.types import Question


class Retrieved(Overlap):
    name = "retrieved"
    description = "how early the retriever put a passage"
    reads = ("question",)
    teaches_nothing_new = True
    version = 1

    def is_trusted(self, references: References) -> bool:
        return False

    def check(self, references: References) -> None:
        """Every question has a pool."""

    def scores(self, pool: Question) -> tuple[str, list[float]]:
        return "rank", [-log(rank) for rank in range(1, len(pool.passages) + 1)]
