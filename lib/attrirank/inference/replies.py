"""What `search` and `ask` give."""

from dataclasses import asdict, dataclass
from typing import Any

from attrirank.auditing.display import as_text
from attrirank.auditing.result import Finding
from attrirank.types import Passage

UNANSWERED = "The sources do not seem to answer this question, so do not rely on what the model wrote:"
ADDED = "The model wrote no citations. Each sentence that a source supports was given one."
NO_HITS = "No passage of the corpus matches this question."
UNSUPPORTED = "No source was found to support this answer, so do not rely on it."


@dataclass(frozen=True)
class Hit:
    """A passage that a search found."""

    rank: int
    """From 1."""
    score: float
    passage_id: str
    reference: str
    """Such as "Case name, § 37"."""
    text: str

    def __str__(self) -> str:
        return f"{self.rank}. {self.reference} ({self.passage_id}, score {self.score:z.3f})\n{self.text}\n"


@dataclass(frozen=True)
class Source:
    """A passage that the model was shown."""

    number: int
    """The n of its [Doc n]."""
    passage_id: str
    reference: str
    text: str
    cited: bool
    reliance: float | None
    """Its attribution score, if that was asked for."""


@dataclass(frozen=True)
class Reply:
    """A cited answer and its sources."""

    question: str
    answer: str
    cited_by: str
    sources: list[Source]
    answered: bool
    """Some source bears on the question, and some source supports a sentence of the answer."""
    note: str
    """What a reader should know of the citations."""
    findings: tuple[Finding, ...]
    """The audit of each sentence of the answer."""

    def __str__(self) -> str:
        """The answer; each of its sentences with a verdict and the source's words; and any scores."""
        passages = [Passage(source.passage_id, source.text, source=source.reference) for source in self.sources]
        listed = []
        for source in self.sources:
            name = f"[Doc {source.number}] {source.reference}"
            if source.reliance is not None:
                listed.append(f"{source.reliance:+z.3f}  {name}{' (cited)' if source.cited else ''}")
            elif source.cited:
                listed.append(name)
        if self.note == UNANSWERED:
            return "\n\n".join(filter(None, [f"{self.note}\n{self.answer}", "\n".join(listed)]))
        return "\n\n".join(filter(None, [self.answer, "\n".join(listed), as_text(self.findings, passages), self.note]))

    def row(self) -> dict[str, Any]:
        """As `ask --json` prints it."""
        return asdict(self) | {"findings": [finding.row() for finding in self.findings]}
