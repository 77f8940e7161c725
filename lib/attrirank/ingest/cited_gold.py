"""Turns the citations in reference answers into gold passages."""

from collections import Counter
from collections.abc import Iterable, Iterator

from attrirank.retrieval.paragraphs import Paragraphs
from attrirank.schemas import Row


def with_cited_gold(questions: Iterable[Row], paragraphs: Paragraphs, counts: Counter[str]) -> Iterator[Row]:
    """A question that has gold passages keeps them. `counts` gets how many citations there were, and were resolved."""
    for question in questions:
        if question["answer"] and not question["gold"] and (citations := paragraphs.cited_in(question["answer"])):
            counts.update(citations_in_answers=len(citations), citations_resolved=sum(map(bool, citations)))
            question |= {"gold": list(dict.fromkeys(cited.passage_id for found in citations for cited in found))}
        yield question
