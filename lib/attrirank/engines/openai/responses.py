"""Reads the fields of a successful response."""

from attrirank.engines.base import NoAnswerError
from attrirank.engines.openai.errors import Json


def get_message_text(response: Json) -> str:
    """Return the text of a chat response, without its reasoning fields and its non-text content parts.

    Raises:
        NoAnswerError: The response has a `refusal` and no text.
    """
    message = response["choices"][0].get("message") or {}
    content = message.get("content") or ""
    parts = content if isinstance(content, list) else [content]
    text = "".join(map(_get_part_text, parts))
    has_refusal = message.get("refusal") or any(isinstance(part, dict) and part.get("refusal") for part in parts)
    if has_refusal and not text.strip():
        raise NoAnswerError("The model declined to answer: the response has a refusal and no content")
    return text


def has_reasoning_field(response: Json) -> bool:
    """Whether a chat response has reasoning outside its `content`."""
    message = response["choices"][0].get("message") or {}
    return bool(message.get("reasoning") or message.get("reasoning_content"))


def check_content_filter(response: Json) -> None:
    """Raise `NoAnswerError` if the server's content filter withheld all or part of the answer."""
    if str(response["choices"][0].get("finish_reason")).startswith("content_filter"):
        raise NoAnswerError("The server's content filter blocked the answer (finish_reason=content_filter)")


def is_cut_off(response: Json) -> bool:
    """Whether generation stopped at a token limit."""
    return response["choices"][0].get("finish_reason") in ("length", "model_length")


def get_prompt_token_count(response: Json) -> int:
    """Return `usage.prompt_tokens`, or 0 if the server does not report it."""
    return int((response.get("usage") or {}).get("prompt_tokens") or 0)


def _get_part_text(part: Json | str) -> str:
    if isinstance(part, str):
        return part
    return str(part.get("text") or "") if part.get("type", "text") in ("text", "output_text") else ""
