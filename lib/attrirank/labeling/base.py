"""What a source of labels needs, and what it gives."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from attrirank.config.choices import MODEL_FREE_LABEL_SOURCE_NAMES
from attrirank.types import Question

if TYPE_CHECKING:
    from attrirank.config.settings import Config
    from attrirank.language_model import LanguageModel

ENOUGH_REFERENCES = 16


@dataclass(frozen=True)
class References:
    """How many of a run's questions have a reference answer, and how many `gold` passages.

    This settles, once, what all of its fits learn from.
    """

    count: int
    questions: int
    gold: int = 0

    @property
    def are_enough(self) -> bool:
        """Whether to learn from the answers alone. Beside references, a small model's own answers can do harm."""
        return self.count >= ENOUGH_REFERENCES


class LabelSource:
    """Unless it says otherwise, a language model labels the passages, with the help of its own answers."""

    name: str
    description: str
    """For a model card: what a label is."""
    table = "labels"
    keeps_harmful_fit = False
    teaches_nothing_new = False
    """The labels only repeat the retriever's order, so the blend keeps its starting weights."""
    version = 1
    """If it runs no model, raise this with any change to its labels."""
    reads: tuple[str, ...] = ("answer",)
    """The columns of the questions that it goes by."""
    optional_reads: tuple[str, ...] = ()
    """Further input columns, which only some runs have."""

    @property
    def runs_model(self) -> bool:
        """Whether computing the labels needs a language model."""
        return self.name not in MODEL_FREE_LABEL_SOURCE_NAMES

    def select_columns(self, available_columns: Container[str]) -> list[str]:
        """Return the columns of a questions shard that the labels' fingerprint must cover."""
        return [*self.reads, *(column for column in self.optional_reads if column in available_columns)]

    def settled(self, references: References) -> str:
        """The name of the source that labels such questions."""
        return self.name

    def is_trusted(self, references: References) -> bool:
        """Whether the labels come from what people wrote, so that the blend may learn its weights from them."""
        return False

    def check(self, references: References) -> None:
        """Refuse questions that it cannot label."""

    def needs_answers(self, references: References) -> bool:
        """Whether the language model must answer the questions first."""
        return True

    def label(
        self, model: LanguageModel, pools: Sequence[Question], answers: Mapping[str, str], config: Config
    ) -> list[dict[str, Any]]:
        """A row for each labelled passage. A question with nothing to go by gets none.

        A pool's `answer` is its reference, and `answers` has the model's own by question, if they are needed.
        """
        raise NotImplementedError(f"The labels of {self.name} are the table {self.table}")


def label_rows(pool: Question, texts: Sequence[str], scores: Sequence[float], target: str) -> list[dict[str, Any]]:
    """The rows of the first passages of a pool."""
    return [
        {"question_id": pool.id, "passage_id": passage.id, "question": pool.text, "text": text}
        | {"score": score, "target": target}
        for passage, text, score in zip(pool.passages, texts, scores, strict=False)
    ]
