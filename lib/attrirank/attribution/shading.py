"""Shaded text for a notebook. The colours are translucent, so that they suit a light or a dark theme."""

from collections.abc import Iterable
from html import escape

SHADE_MEANS = "Blue is reliance, in nats a token. It is not support: a false sentence also relies on its source."
_BLUE = (40, 120, 230)
_DARKEST = 0.55
_HALF_SHADE = 0.5  # nats a token


def shaded(text: str, colour: tuple[int, int, int], opacity: float) -> str:
    """`text`, escaped, on that colour."""
    return f'<span style="background: rgba({", ".join(map(str, colour))}, {opacity:.2f})">{escape(text)}</span>'


def by_reliance(text: str, score: float) -> str:
    """One scale serves every answer, so that a small score never looks large."""
    score = max(0.0, score)
    return shaded(text, _BLUE, _DARKEST * score / (score + _HALF_SHADE))


def small(text: str) -> str:
    """`text`, escaped, as a side note."""
    return f'<small style="opacity: 0.75">{escape(text)}</small>'


def block(paragraphs: Iterable[str]) -> str:
    """Paragraphs of markup. The classes keep a notebook from reading what stands between dollar signs as a formula."""
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width: 50em; line-height: 1.6">{body}</div>'
