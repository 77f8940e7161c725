"""Detects a chat server that silently truncates prompts, as Ollama does at its context length."""

from collections.abc import Callable, Sequence

from attrirank.engines.openai.errors import Json, RejectedRequestError, ServerError
from attrirank.engines.openai.responses import get_prompt_token_count

SendPrompts = Callable[[Sequence[str]], list[Json]]

_PADDING_TOKENS = 128
_PADDING = "a " * _PADDING_TOKENS  # at least one token per word in any tokenizer
_MIN_CONTEXT_TOKENS = 250  # no server truncates to fewer


class TruncationCheck:
    """Checks that `usage.prompt_tokens` grows when a prompt is padded.

    The server's tokenizer is unknown, and two tokenizers can differ by a factor of 3 outside English, so a comparison
    with a local token count would be unreliable. Only a prompt longer than all verified ones costs a request.
    """

    def __init__(self) -> None:
        self._verified_bytes = 0
        self._verified_tokens = _MIN_CONTEXT_TOKENS

    def check_responses(self, prompts: Sequence[str], responses: Sequence[Json], send_prompts: SendPrompts) -> None:
        """Raise `ServerError` if the server truncated one of `prompts`."""
        pairs = zip(prompts, map(get_prompt_token_count, responses), strict=True)
        for prompt, token_count in sorted(pairs, key=lambda pair: pair[1], reverse=True):
            byte_count = len(prompt.encode())
            is_verified = byte_count <= self._verified_bytes and token_count <= self._verified_tokens
            if token_count >= _MIN_CONTEXT_TOKENS and not is_verified:
                _check_prompt(prompt, token_count, send_prompts)
                self._verified_bytes = max(self._verified_bytes, byte_count)
                self._verified_tokens = max(self._verified_tokens, token_count)


def _check_prompt(prompt: str, token_count: int, send_prompts: SendPrompts) -> None:
    try:
        # Leading padding bypasses the prefix cache, whose tokens some servers omit from the count.
        [response] = send_prompts([_PADDING + prompt])
    except RejectedRequestError:
        return  # a server that rejects a longer prompt does not truncate
    padded_count = get_prompt_token_count(response)
    # The margin allows for a router whose providers use different chat templates.
    if 0 < padded_count < token_count + _PADDING_TOKENS // 2:
        raise build_truncation_error(padded_count)


def build_truncation_error(token_count: int) -> ServerError:
    """Return the error for a server that read only `token_count` tokens of a longer prompt."""
    return ServerError(
        f"The server truncates prompts: it read only {token_count:,} tokens of a longer one (usage.prompt_tokens). "
        "Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or lower the setting window to it."
    )
