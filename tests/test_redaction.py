import random

import pytest

from attrirank.redaction import REDACTED, format_redacted_traceback, redact_messages, redact_secrets

PASSAGE = "Ms Quillfeather was detained at the northern quay.\nShe wasn't told why, 原告在北码头被拘留."


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"ValueError: bad input {PASSAGE!r}", "ValueError: bad input [redacted]"),
        ("cannot split: quillfeather WAS detained at", "cannot split: [redacted]"),
        ("KeyError: 'Quillfeather'", "KeyError: [redacted]"),
        ("no token for 在北码头", "no token for [redacted]"),
        ("prompt [1, 22, 333, 4, 5, 66, 7, 8, 9] is too long", "prompt [[redacted]] is too long"),
        ("could not convert 'some other phrase'", "could not convert [redacted]"),
    ],
)
def test_user_text_is_redacted(message, expected):
    assert redact_messages([message], [PASSAGE]) == [expected]


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "'NoneType' object has no attribute 'shape'",
        "The worker can't start, and it isn't clear why. Run `./install --gpu`.",
        "shape [4, 512, 384] is invalid",
    ],
)
def test_a_diagnostic_message_is_unchanged(message):
    assert redact_messages([message], [PASSAGE]) == [message]


def test_no_three_consecutive_words_of_a_text_remain():
    generator = random.Random(0)
    words = [f"word{number}" for number in range(60)]
    for _ in range(200):
        start = generator.randrange(len(words) - 3)
        excerpt = words[start : start + generator.randint(3, 20)]
        separator = generator.choice([" ", ", ", "\n", "\\n", "  "])
        [redacted] = redact_messages([f"Error near {separator.join(excerpt)} at offset 7"], [" ".join(words)])
        assert redacted == f"Error near {REDACTED} at offset 7"


def test_keys_are_redacted(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "0123456789abcdef")
    message = f"0123456789abcdef, hf_{'a' * 34}, Bearer abc.def.ghi, http://user:password@host/v1"
    assert redact_secrets(message) == "[redacted], [redacted], Bearer [redacted], http://[redacted]@host/v1"


def test_a_traceback_keeps_its_frames_and_redacts_every_exception_of_its_chain():
    try:
        try:
            raise KeyError(PASSAGE)
        except KeyError as error:
            raise RuntimeError(f"failed on {PASSAGE[3:40]}") from error
    except RuntimeError as error:
        formatted = format_redacted_traceback(error, [PASSAGE])
    assert "raise KeyError(PASSAGE)" in formatted
    assert "RuntimeError: failed on [redacted]" in formatted
    assert "Quillfeather" not in formatted
