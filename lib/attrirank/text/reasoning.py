"""Separates a reasoning model's final answer from the reasoning that precedes it."""

import re

REASONING_DELIMITERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
"""The closing delimiter for each opening delimiter."""

# A server that drops special tokens reduces gpt-oss's channel headers to "analysis" and "assistantfinal".
_REASONING_START = re.compile("|".join([*map(re.escape, REASONING_DELIMITERS), "analysis(?=[A-Z])"]))
_REASONING_END = re.compile("|".join([*map(re.escape, REASONING_DELIMITERS.values()), "assistantfinal"]))


def has_reasoning(text: str) -> bool:
    """Whether `text` starts with reasoning. The opening delimiter is absent if it was part of the prompt."""
    return bool(_REASONING_START.match(text.lstrip()) or _REASONING_END.search(text))


def strip_reasoning(text: str) -> str:
    """Return the final answer in `text`, or an empty string if `text` ends inside the reasoning.

    Text without reasoning is returned unchanged.
    """
    if not has_reasoning(text):
        return text
    answer = _REASONING_END.split(text)[-1].strip()
    return "" if _REASONING_START.match(answer) else answer.removesuffix("<|return|>").removesuffix("<|end|>")
