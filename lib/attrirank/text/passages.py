"""The text of a passage as retrievers see it."""

from attrirank.schemas import Row


def labelled(passage: Row) -> str:
    """A passage as a retriever sees it, and as AQuAECHR embeds it: `Case name; § 37: text`."""
    label = "; ".join(filter(None, [passage["title"], passage["paragraph"] and f"§ {passage['paragraph']}"]))
    return f"{label}: {passage['text']}" if label else passage["text"]
