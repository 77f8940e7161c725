"""The engine for a server that takes token ids, and gives the log-probabilities of a prompt."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from attrirank.engines.base import Engine, LogProbs, Scoring
from attrirank.engines.openai.client import Client
from attrirank.engines.openai.errors import Json, RejectedRequestError, ServerError
from attrirank.engines.openai.responses import check_content_filter, get_prompt_token_count, is_cut_off
from attrirank.engines.openai.truncation import build_truncation_error
from attrirank.errors import InputError
from attrirank.types import Tokens

if TYPE_CHECKING:
    from attrirank.config.settings import ModelSettings
    from attrirank.models.hub import Model

SCORING = {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
SAMPLE = "The court dismissed the appeal on 4 May 2021."
_INSTEAD = "Set attributor to a local model, which then scores in its place."


class CompletionsEngine(Engine):
    """Sends the token ids that any other engine would get, and trusts no reply that it has not checked."""

    shares_prefixes = False

    def __init__(self, model: Model, settings: ModelSettings) -> None:
        from attrirank.models.tokenizer import PieceTokenizer, load_tokenizer

        super().__init__()
        self._client, self._tokenizer = Client(model.name, settings), PieceTokenizer(load_tokenizer(model))
        try:
            reply = self._client.post("completions", SCORING | {"prompt": self._tokenizer.text(SAMPLE)})
        except RejectedRequestError as rejection:
            raise InputError(f"Token ids of {model.name} could not be scored. {_INSTEAD} {rejection}") from None
        if len(echoed_logprobs(reply)) <= 2:
            raise InputError(f"The server gives no log-probabilities for a prompt to {model.name}. {_INSTEAD}")
        if SAMPLE not in _text(reply):
            raise InputError(
                f"The server reads other words in the token ids that {model.name} was sent. "
                "Set tokenizer to the name or folder of the model that is served."
            )

    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        """The server knows the model's stop tokens. It replies with text, which is tokenised again."""
        request = {"max_tokens": max_tokens, "temperature": 0}
        replies = self._client.each(lambda ids: self._client.post("completions", request | {"prompt": ids}), prompts)
        for prompt, reply in zip(prompts, replies, strict=True):
            if 0 < (token_count := get_prompt_token_count(reply)) < len(prompt):
                raise build_truncation_error(token_count)
            check_content_filter(reply)
        self.counts["answers_cut"] += sum(map(is_cut_off, replies))
        return [self._tokenizer.text(_text(reply))[:max_tokens] for reply in replies]

    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        return self.score_many([(prompts, answer)])[0]

    def score_many(self, scorings: Sequence[Scoring]) -> list[LogProbs]:
        pairs = [(prompt, answer) for prompts, answer in scorings for prompt in prompts]
        rows = iter(self._client.each(lambda pair: self._score(*pair), pairs))
        for prompts, answer in scorings:
            self._count(prompts, answer, 0)
        return [np.array([next(rows) for _ in prompts], dtype=np.float32) for prompts, _ in scorings]

    def _score(self, prompt: Tokens, answer: Tokens) -> list[float]:
        sent = len(prompt) + len(answer)
        reply = self._client.post("completions", SCORING | {"prompt": prompt + answer})
        logprobs = echoed_logprobs(reply)
        values = logprobs[len(prompt) : sent]
        # A server that added or dropped a token would shift every row.
        if (reply.get("usage") or {}).get("prompt_tokens", sent) != sent or len(logprobs) not in (sent, sent + 1):
            raise ServerError(f"The server did not score exactly the {sent:,} tokens that it was sent. {_INSTEAD}")
        if not all(isinstance(value, int | float) for value in values):
            raise ServerError(f"The server left out log-probabilities of the answer. {_INSTEAD}")
        return values


def echoed_logprobs(reply: Json) -> list[Any]:
    """One for each token of the prompt, if the server echoes it, and then one for each that was written."""
    return list((reply["choices"][0].get("logprobs") or {}).get("token_logprobs") or [])


def _text(reply: Json) -> str:
    return str(reply["choices"][0].get("text") or "")
