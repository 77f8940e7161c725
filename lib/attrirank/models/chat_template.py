"""Renders a chat template so that the prompt is independent of the date and ends where the final answer starts."""

import json
import string
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from attrirank.text.reasoning import REASONING_DELIMITERS

PROMPT_DATE = datetime(2024, 7, 26, tzinfo=UTC)
TEMPLATE_VARIABLES = {"enable_thinking": False, "date_string": "26 Jul 2024"}

# transformers passes only JSON values to a template, so a macro, and not a Python function, shadows `strftime_now`.
_FIXED_DATE_MACRO = (
    "{% macro strftime_now(format) %}{% set date = namespace(text=format) %}"
    "{% for directive, value in date_directives.items() %}"
    "{% set date.text = date.text.replace(directive, value) %}"
    "{% endfor %}{{ date.text }}{% endmacro %}\n"
)
_DATE_DIRECTIVES = {
    directive: PROMPT_DATE.strftime(directive)
    for directive in (f"%{flag}{letter}" for flag in ("", "-") for letter in string.ascii_letters)
}


class Renderer(Protocol):
    """Renders `messages` to text, as a tokenizer's `apply_chat_template` does."""

    def __call__(self, messages: list[dict[str, str]], /, **options: Any) -> str: ...


@dataclass(frozen=True)
class ChatMarkup:
    """One user message in a model's chat format."""

    prompt: str
    answer_prefix: str = ""
    """The whitespace that the model generates before an answer."""
    answer_suffix: str = ""
    """The markup after an answer, if `prompt` opens a section for the answer that the model will close."""


def render_chat_markup(render: Renderer, chat_template: str, message: str) -> ChatMarkup:
    """Render the user's `message`, followed by all markup that precedes the final answer.

    Reasoning is skipped: it restates the passages, so an answer scored after it would not depend on any of them.
    """
    options = TEMPLATE_VARIABLES | {
        "chat_template": _FIXED_DATE_MACRO + chat_template,
        "date_directives": _DATE_DIRECTIVES,
    }
    user_turn = {"role": "user", "content": message}
    prompt = render([user_turn], add_generation_prompt=True, **options)
    conversation = render([user_turn, {"role": "assistant", "content": "{answer}"}], **options)
    before_answer, _, after_answer = conversation.rpartition("{answer}")
    header = before_answer.removeprefix(prompt) if before_answer.startswith(prompt) else ""
    if header.strip():  # such as gpt-oss's header of the final channel
        markup = header.rstrip(" ")
        return ChatMarkup(prompt + markup, header.removeprefix(markup), after_answer)
    if reasoning := _build_empty_reasoning(prompt, message):
        return ChatMarkup(prompt + reasoning)
    return ChatMarkup(prompt, header)


def read_chat_template(model_directory: str) -> str | None:
    """Return the model's default chat template without loading its tokenizer, or None if it has none."""
    if (path := Path(model_directory, "chat_template.jinja")).is_file():
        return path.read_text(encoding="utf-8")
    # Some multimodal checkpoints store the template only in their processor's chat_template.json.
    for name in ("tokenizer_config.json", "chat_template.json"):
        path = Path(model_directory, name)
        template = json.loads(path.read_bytes()).get("chat_template") if path.is_file() else None
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        if template:
            return str(template)
    return None


def _build_empty_reasoning(prompt: str, message: str) -> str:
    """Return the markup that completes an empty reasoning block, if `prompt` opens a block or instructs one."""
    system_markup, _, generation_markup = prompt.partition(message.strip())
    for opening, closing in REASONING_DELIMITERS.items():
        if generation_markup.rstrip().endswith(opening):  # DeepSeek-R1, QwQ
            return f"\n{closing}\n\n" if prompt.endswith("\n") else closing
        if opening in system_markup and closing in system_markup and closing not in generation_markup:  # Magistral
            return opening + closing
    return ""
