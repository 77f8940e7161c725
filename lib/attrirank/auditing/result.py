"""The audit of one answer."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, get_args

from attrirank.types import Passage

Verdict = Literal["supported", "miscited", "contradicted", "unsupported"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MEANINGS: dict[Verdict, str] = {
    "supported": "A passage that it cites supports it. If it cites nothing, some passage does.",
    "miscited": "Only a passage that it does not cite supports it.",
    "contradicted": "A passage says otherwise.",
    "unsupported": "No passage was found to support it.",
}


@dataclass(frozen=True)
class Quote:
    """A sentence of a passage."""

    passage_id: str
    start: int
    """Where it begins in the passage's text."""
    text: str


@dataclass(frozen=True)
class Reliance:
    """How much less likely a sentence of the answer is without a part of the prompt, in nats a token."""

    passages: dict[str, float]
    """By id, for every passage, in prompt order."""
    sentences: tuple[tuple[Quote, float], ...] = ()
    """For each sentence of the passages that matter, in their order."""

    def row(self) -> dict[str, Any]:
        """Its part of a finding's row."""
        sentences = [asdict(quote) | {"score": score} for quote, score in self.sentences]
        return {"reliance": self.passages, "sentence_reliance": sentences}

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """The reliance that `row` gave."""
        sentences = [(Quote(s["passage_id"], s["start"], s["text"]), s["score"]) for s in row["sentence_reliance"]]
        return cls(dict(row["reliance"]), tuple(sentences))


@dataclass(frozen=True)
class Finding:
    """What the audit found for one sentence of an answer."""

    sentence: str
    """As it was written, with its citations."""
    cited: tuple[str, ...]
    """The ids of the passages that it cites."""
    verdict: Verdict
    evidence: tuple[Quote, ...] = ()
    """The sentences that decide the verdict. An unsupported sentence has none."""
    nearest: Quote | None = None
    """For an unsupported sentence, the source's sentence that comes closest to it, if any shares its words."""
    invalid_citations: int = 0
    """How many of its citations name no passage."""
    reliance: Reliance | None = None
    """Present if a language model was named. Reliance is not support: a false sentence also relies on its source."""

    @property
    def passage_id(self) -> str | None:
        """The passage that supports or contradicts the sentence."""
        return self.evidence[0].passage_id if self.evidence else None

    @property
    def has_support(self) -> bool:
        """Whether some passage supports the sentence, cited or not."""
        return self.verdict in ("supported", "miscited")

    def row(self) -> dict[str, Any]:
        """As it stands in the output of `audit`, and in a run's table."""
        row = {
            "sentence": self.sentence,
            "cited": list(self.cited),
            "verdict": self.verdict,
            "passage_id": self.passage_id,
            "evidence": [quote.text for quote in self.evidence],
            "evidence_at": [{"passage_id": quote.passage_id, "start": quote.start} for quote in self.evidence],
            "nearest": self.nearest and asdict(self.nearest),
            "invalid_citations": self.invalid_citations,
        }
        return row | self.reliance.row() if self.reliance else row

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """The finding that `row` gave."""
        evidence = tuple(Quote(**at, text=text) for at, text in zip(row["evidence_at"], row["evidence"], strict=True))
        nearest = row["nearest"] and Quote(**row["nearest"])
        reliance = Reliance.of(row) if row.get("reliance") else None
        cited = tuple(row["cited"])
        return cls(row["sentence"], cited, row["verdict"], evidence, nearest, row["invalid_citations"], reliance)


@dataclass(frozen=True)
class Audit:
    """An answer, its passages in prompt order, and a finding for each of its sentences."""

    question_id: str
    question: str
    answer: str
    passages: tuple[Passage, ...]
    findings: tuple[Finding, ...]
    judge: str
    """The name of the model that gave the verdicts."""
    model: str | None = None
    """The name of the language model whose reliance was measured."""

    @property
    def counts(self) -> dict[Verdict, int]:
        """How many sentences have each verdict."""
        found = Counter(finding.verdict for finding in self.findings)
        return {verdict: found[verdict] for verdict in VERDICTS}

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items() if count)
        return f"<Audit: {counts or 'no sentences'}>"

    def __str__(self) -> str:
        from attrirank.auditing.display import as_text

        return as_text(self.findings, self.passages)

    def _repr_html_(self) -> str:
        from attrirank.auditing.display import as_html

        return as_html(self)
