"""Labels each gold passage with its relevance grade, and goes by the reference answer where a pool has none of them."""

from attrirank.errors import InputError
from attrirank.labeling.base import References
from attrirank.labeling.overlap import Overlap
from attrirank.types import Question, get_grades


class Gold(Overlap):
    name = "gold"
    description = "which passages are gold and their grades, or where a pool has none which repeat the reference answer"
    reads = ("answer", "gold")
    optional_reads = ("grades",)

    def check(self, references: References) -> None:
        if not references.count and not references.gold:
            raise InputError("labels=gold needs gold passages or reference answers, and no question has any")

    def scores(self, pool: Question) -> tuple[str, list[float]]:
        grades = get_grades(pool.gold)
        scores = [grades.get(passage.id, 0.0) for passage in pool.passages]
        return ("gold", scores) if any(scores) else super().scores(pool)
