"""The words by which texts are matched: English stems, less stop words."""

import re
import unicodedata

import Stemmer

# Chinese, Japanese and Thai put no spaces between words, so each of their characters is a term.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_LUCENE_STOPWORDS = (
    "a an and are as at be but by for if in into is it no not of on or such that the their then there these they this "
    "to was will with"
)
_STOPWORDS = frozenset(_LUCENE_STOPWORDS.split())
_stemmer = Stemmer.Stemmer("english")


def terms(text: str) -> list[str]:
    """In order, with repeats."""
    words = _TERM.findall(unicodedata.normalize("NFKC", text).casefold())
    return list(_stemmer.stemWords([word for word in words if word not in _STOPWORDS]))
