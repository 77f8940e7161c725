"""Removes keys and the text of users' documents from messages that are written to a run's logs."""

import os
import re
import traceback
from collections.abc import Iterable, Sequence

REDACTED = "[redacted]"

_SECRET_VARIABLE = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD)$")
_MIN_SECRET_LENGTH = 8
_CREDENTIAL = re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^\s/@]+(?=@)")
_TOKEN_IDS = re.compile(r"\d+(?:,\s+\d+){7,}")  # a prompt's token ids decode to its text
_QUOTATION = re.compile(r"""(?<!\w)b?(['"])(?P<content>(?:\\.|[^\\\n])*?)\1(?!\w)""")
_ESCAPE_SEQUENCE = re.compile(r"\\[nrt]")
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W_]")  # in scripts without spaces, each character counts as a word
_NGRAM_LENGTH = 3

Ngram = tuple[str, ...]


def redact_secrets(message: str) -> str:
    """Replace the values of environment variables that hold keys, and anything in the form of a credential."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= _MIN_SECRET_LENGTH:
            message = message.replace(value.strip(), REDACTED)
    return _CREDENTIAL.sub(REDACTED, message)


def redact_messages(messages: Sequence[str], user_texts: Iterable[str] = ()) -> list[str]:
    """Replace secrets, token ids, quoted phrases, and whatever `messages` repeat of `user_texts`.

    A repetition is three consecutive words, or a quoted word. `user_texts` is iterated once.
    """
    messages = [_TOKEN_IDS.sub(REDACTED, redact_secrets(message)) for message in messages]
    candidates = {ngram for message in messages for ngram in _find_ngrams(_split_words(message))}
    candidates.update(_split_words(match["content"]) for message in messages for match in _QUOTATION.finditer(message))
    repeated: set[Ngram] = set()
    for text in user_texts:
        words = _split_words(text)
        for length in range(1, _NGRAM_LENGTH + 1):
            repeated |= candidates.intersection(_find_ngrams(words, length))
    return [_redact_ngrams(_redact_quotations(message, repeated), repeated) for message in messages]


def format_redacted_traceback(error: BaseException, user_texts: Iterable[str]) -> str:
    """Format the traceback of `error`, with `redact_messages` applied to everything but its frames."""
    parts = traceback.format_exception(error)
    indices = [index for index, part in enumerate(parts) if not part.startswith(("  File ", "Traceback "))]
    for index, message in zip(indices, redact_messages([parts[index] for index in indices], user_texts), strict=True):
        parts[index] = message
    return "".join(parts).strip()


def _find_words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(_ESCAPE_SEQUENCE.sub("  ", text)))


def _split_words(text: str) -> Ngram:
    return tuple(word.lower() for word in _WORD.findall(_ESCAPE_SEQUENCE.sub("  ", text)))


def _find_ngrams(words: Ngram, length: int = _NGRAM_LENGTH) -> Iterable[Ngram]:
    return zip(*(words[offset:] for offset in range(length)), strict=False)


def _redact_quotations(message: str, repeated: set[Ngram]) -> str:
    def replace(match: re.Match[str]) -> str:
        is_phrase = len(_ESCAPE_SEQUENCE.sub(" ", match["content"]).split()) > 1
        return REDACTED if is_phrase or _split_words(match["content"]) in repeated else match[0]

    return _QUOTATION.sub(replace, message)


def _redact_ngrams(message: str, repeated: set[Ngram]) -> str:
    words = _find_words(message)
    spans: list[tuple[int, int]] = []
    for index, ngram in enumerate(_find_ngrams(_split_words(message))):
        if ngram in repeated:
            start = words[index].start()
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, words[index + _NGRAM_LENGTH - 1].end()))
    for start, end in reversed(spans):
        message = message[:start] + REDACTED + message[end:]
    return message
