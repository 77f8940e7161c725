"""Labels a passage by the words that it shares with the reference answer."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrirank.citations.removal import without_sources
from attrirank.errors import InputError
from attrirank.labeling.base import LabelSource, References, label_rows
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.config.settings import Config


class Overlap(LabelSource):
    name = "overlap"
    description = "how many of its rarer words and phrases a passage shares with the reference answer"
    version = 2

    def is_trusted(self, references: References) -> bool:
        return True

    def check(self, references: References) -> None:
        if not references.count:
            raise InputError("labels=overlap needs reference answers, and no question has one")

    def needs_answers(self, references: References) -> bool:
        return False

    def label(
        self, model: object, pools: Sequence[Question], answers: Mapping[str, str], config: Config
    ) -> list[dict[str, Any]]:
        rows = []
        for pool in pools:
            target, scores = self.scores(pool)
            rows += label_rows(pool, [passage.text for passage in pool.passages[: config.labelled]], scores, target)
        return rows

    def scores(self, pool: Question) -> tuple[str, list[float]]:
        """What the labels go by, and a label for each passage or for none."""
        texts = [passage.text for passage in pool.passages]
        return "overlap", reference_overlap(pool.answer, texts) if pool.answer else []


def reference_overlap(reference: str, texts: Sequence[str]) -> list[float]:
    """How much each text repeats of a reference answer, less the names of its sources."""
    from attrirank.text.overlap import overlap

    return overlap(without_sources(reference), texts)
