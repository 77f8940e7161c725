"""The engine for a server that only answers. A local model scores."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

from attrirank.config.settings import ModelSettings
from attrirank.engines import ENGINES
from attrirank.engines.base import Engine, LogProbs, NoAnswerError, Scoring
from attrirank.engines.openai.client import NEGOTIABLE_PARAMETERS, Client
from attrirank.engines.openai.errors import Json, RejectedRequestError
from attrirank.engines.openai.responses import check_content_filter, get_message_text, has_reasoning_field, is_cut_off
from attrirank.engines.openai.truncation import TruncationCheck
from attrirank.engines.selection import resolve
from attrirank.models.hub import Model
from attrirank.text.reasoning import has_reasoning, strip_reasoning
from attrirank.types import Tokens


class ChatEngine(Engine):
    """Token ids are the attributor's, which is loaded only if something is to be scored."""

    chats = True

    def __init__(self, name: str, attributor: Model, settings: ModelSettings, window: int) -> None:
        super().__init__()
        self._client, self._attributor, self._window = Client(name, settings), attributor, window
        self._settings = settings.model_copy(update={"engine": "auto", "server": ""})
        self._rejected_parameters: set[str] = set()
        self._truncation_check = TruncationCheck()

    def chat(self, prompts: Sequence[str], max_tokens: int) -> list[str]:
        send_prompts = partial(self._client.each, partial(self._send_prompt, max_tokens=max_tokens))
        responses = send_prompts(prompts)
        self._truncation_check.check_responses(prompts, responses, send_prompts)
        answers = [_get_final_answer(response, max_tokens) for response in responses]
        self.counts["answers_cut"] += sum(map(is_cut_off, responses))
        return answers

    def generate(self, prompts: Sequence[Tokens], max_tokens: int, stop: Collection[int]) -> list[Tokens]:
        raise NotImplementedError("The server takes no token ids: use `chat`")

    def score(self, prompts: Sequence[Tokens], answer: Tokens) -> LogProbs:
        return self._local.score(prompts, answer)

    def score_many(self, scorings: Sequence[Scoring]) -> list[LogProbs]:
        return self._local.score_many(scorings) if scorings else []

    def _send_prompt(self, prompt: str, max_tokens: int) -> Json:
        limit_name = "max_completion_tokens" if "max_tokens" in self._rejected_parameters else "max_tokens"
        options = {limit_name: max_tokens} | ({} if "temperature" in self._rejected_parameters else {"temperature": 0})
        try:
            return self._client.post("chat/completions", {"messages": [{"role": "user", "content": prompt}], **options})
        except RejectedRequestError as rejection:
            if rejection.parameter not in NEGOTIABLE_PARAMETERS:
                raise
            self._rejected_parameters.add(rejection.parameter)
            return self._send_prompt(prompt, max_tokens)

    @cached_property
    def _local(self) -> Engine:
        settings = resolve(self._settings)
        engine = ENGINES[settings.engine].load(self._attributor, settings, self._window)
        engine.counts = self.counts
        return engine


def _get_final_answer(response: Json, max_tokens: int) -> str:
    check_content_filter(response)
    text = get_message_text(response)
    answer = strip_reasoning(text)
    if not answer.strip() and (is_cut_off(response) or has_reasoning(text) or has_reasoning_field(response)):
        raise NoAnswerError.from_unfinished_reasoning(max_tokens)
    return answer
