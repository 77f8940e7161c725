"""The small records that every part of the library shares."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass

from attrirank.errors import InputError

Tokens = list[int]
GoldPassages = Collection[str]
"""The ids of a question's gold passages, or a mapping from each id to its relevance grade, which is above 0."""
DEFAULT_GRADE = 1.0
"""The relevance grade of a gold passage that is listed without one."""


@dataclass(frozen=True)
class Passage:
    """A citable piece of text."""

    id: str
    text: str
    title: str = ""
    paragraph: str = ""
    source: str = ""
    """How it is cited, such as "Case name, § 37". A prompt shows it before the text."""


@dataclass(frozen=True)
class Question:
    """A question with its passages in prompt order, and the answer to attribute if there is one already."""

    id: str
    text: str
    passages: tuple[Passage, ...]
    answer: str | None = None
    gold: GoldPassages = ()
    """The passages that it should cite."""

    def __post_init__(self) -> None:
        if not self.passages:
            raise InputError(f"Question {self.id} has no passages")
        if self.answer is not None and not self.answer.strip():
            raise InputError(f"Question {self.id} has an empty answer. Leave it out to have the model write one.")


def get_grades(gold: GoldPassages) -> Mapping[str, float]:
    """Return the relevance grade of each passage in `gold`, by id."""
    return gold if isinstance(gold, Mapping) else dict.fromkeys(gold, DEFAULT_GRADE)


def checked_question(question: object) -> str:
    """A question as a caller gave it, or an `InputError`."""
    if not isinstance(question, str):
        raise InputError(f"The question must be text, not a {type(question).__name__}")
    if not question.strip():
        raise InputError("The question is empty")
    return str(question)


def checked_texts(passages: object) -> list[str]:
    """Any sequence of texts, such as a list or an array, as a list. Anything else is an `InputError`."""
    if (
        isinstance(passages, str | bytes | Mapping | Set)
        or not isinstance(passages, Iterable)
        or hasattr(passages, "columns")
    ):
        raise InputError(f"passages must be a list of texts, not a {type(passages).__name__}")
    texts = list(passages)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Each passage must be text, not a {type(text).__name__}")
    return list(map(str, texts))


def best_first(scores: Iterable[float]) -> list[tuple[int, float]]:
    """Each score with its index. Ties keep their order."""
    return sorted(enumerate(scores), key=lambda hit: -hit[1])
