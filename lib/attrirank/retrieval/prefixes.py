"""The words that some encoders were trained to find before a question and before a passage."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attrirank.config.settings import Config

_REPRESENT = "Represent this sentence for searching relevant passages: "
_INSTRUCT = "Instruct: Given a question, retrieve passages that answer the question\nQuery: "
_FAMILIES = {
    r"\be5-.*instruct": (_INSTRUCT, ""),
    r"\be5-(small|base|large)": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en|\bmxbai-embed-large": (_REPRESENT, ""),
    r"\bbge-(small|base|large)-zh": ("为这个句子生成表示以用于检索相关文章：", ""),
    r"\bnomic-embed-text|\bmodernbert-embed": ("search_query: ", "search_document: "),
}


def prefixes(config: Config) -> tuple[str | None, str | None]:
    """For questions and for passages. None leaves it to the prompts that are saved with the encoder."""
    name = config.encoder.lower().replace("_", "-")
    known = next((pair for family, pair in _FAMILIES.items() if re.search(family, name)), (None, None))
    return (
        known[0] if config.query_prefix == "auto" else config.query_prefix,
        known[1] if config.passage_prefix == "auto" else config.passage_prefix,
    )
