"""ROUGE-L in any script. On Latin text it equals the reference package, whose tokenizer it uses."""

from functools import lru_cache

import regex
from rapidfuzz.distance import LCSseq
from rouge_score.tokenizers import DefaultTokenizer

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}--[\p{{Latin}}\p{{Common}}{_UNSPACED}]]"
_OTHER_WORD = regex.compile(rf"([{_UNSPACED}]|{_LETTER}(?:{_LETTER}|\p{{M}})*)", regex.VERSION1)
_latin = DefaultTokenizer(use_stemmer=True)


def rouge_l(reference: str, answer: str) -> float:
    """F1 of the longest common subsequence of words, in memory that grows only with the texts' length."""
    expected, found = _words(reference), _words(answer)
    return 2 * LCSseq.similarity(expected, found) / (len(expected) + len(found) or 1)


@lru_cache(256)  # stemming is the slow part, and every arm has the same reference
def _words(text: str) -> list[str]:
    words: list[str] = []
    for place, part in enumerate(_OTHER_WORD.split(text)):
        words += [part.casefold()] if place % 2 else _latin.tokenize(part)
    return words
