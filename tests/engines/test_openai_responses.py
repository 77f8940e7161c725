import json
import pickle

import pytest
import tiny
from model_server import ANSWER, KEY, error
from starlette.responses import JSONResponse, Response

from attrirank import LanguageModel
from attrirank.config.settings import ModelSettings
from attrirank.engines.base import NoAnswerError
from attrirank.engines.openai.client import KEY_VARIABLE, Client
from attrirank.engines.openai.errors import ServerError

PRIVATE_TEXT = "Zebediah Quill owes secret_amount; the maximum context length is 424242"
REQUEST = {"messages": [{"role": "user", "content": PRIVATE_TEXT}]}
QUESTION = tiny.question(["It lapses after two years."], None)
THINKING_PART = {"type": "thinking", "thinking": [{"type": "text", "text": "See [Doc 2]."}]}


def post_request(server):
    return Client("large", ModelSettings.parse({"server": server.url})).post("chat/completions", REQUEST)


def is_private(body):
    return PRIVATE_TEXT in json.dumps(body)


def generate_answer(server, message, finish_reason="stop"):
    model = LanguageModel("large", server=server.url)
    server.tamper = lambda reply: reply["choices"][0].update(message=message, finish_reason=finish_reason)
    return model.answer([QUESTION])[0].written


@pytest.mark.parametrize(
    "message",
    [
        {"content": f"<think>\nSee [Doc 2].\n</think>\n\n{ANSWER}"},
        {"content": f"See [Doc 2].</think>{ANSWER}"},
        {"content": ANSWER, "reasoning_content": "See [Doc 2]."},
        {"content": ANSWER, "reasoning": "See [Doc 2].", "refusal": None},
        {"content": [THINKING_PART, {"type": "text", "text": ANSWER[:9]}, {"type": "text", "text": ANSWER[9:]}]},
        {"content": [{"type": "reasoning", "text": "See [Doc 2]."}, {"type": "text", "text": ANSWER}]},
    ],
)
def test_only_the_final_answer_is_kept(chatting, message):
    assert generate_answer(chatting, message) == ANSWER


@pytest.mark.parametrize(
    ("message", "finish_reason", "expected"),
    [
        ({"content": "<think>See [Doc 2] and"}, "length", "Raise answer_tokens"),
        ({"content": "<think>See [Doc 2].</think>\n\n"}, "stop", "Raise answer_tokens"),
        ({"content": "\n\n", "reasoning": "See"}, "length", "Raise answer_tokens"),
        ({"content": None, "reasoning_content": "See"}, "stop", "Raise answer_tokens"),
        ({"content": [THINKING_PART]}, "length", "Raise answer_tokens"),
        ({"content": "The claim"}, "content_filter", "content filter"),
        ({"content": None}, "content_filter: PROHIBITED_CONTENT", "content filter"),
        ({"content": None, "refusal": "No."}, "stop", "declined to answer"),
    ],
)
def test_a_response_without_a_final_answer_is_an_error_of_that_prompt(chatting, message, finish_reason, expected):
    with pytest.raises(NoAnswerError, match=expected):
        generate_answer(chatting, message, finish_reason)


def test_a_scoring_servers_completion_is_checked_in_the_same_way(scoring, tiny_folder):
    model = LanguageModel(tiny_folder, server=scoring.url)
    scoring.tamper = lambda reply: reply["choices"][0].update(text=f"<think>See [Doc 2].</think>\n{ANSWER}")
    assert model.answer([QUESTION])[0].written == ANSWER
    scoring.tamper = lambda reply: reply["choices"][0].update(finish_reason="content_filter")
    with pytest.raises(NoAnswerError, match="content filter"):
        model.answer([QUESTION])
    scoring.tamper = lambda reply: reply["usage"].update(prompt_tokens=16)
    with pytest.raises(ServerError, match="read only 16 tokens"):
        model.answer([QUESTION])


@pytest.mark.parametrize(
    "response",
    [
        *(error(status) for status in (520, 521, 522, 523, 524, 530)),
        error(200),
        error(200, code=502),
        error(200, code="429"),
        JSONResponse({"error": "Overloaded"}),
        JSONResponse({"choices": [{"message": {"content": "The"}, "error": {"code": 502}}]}),
        JSONResponse({"choices": [{"message": {"content": "The"}, "finish_reason": "error"}]}),
        Response("\n \n"),
    ],
)
def test_a_transient_error_is_retried(chatting, response):
    chatting.fault = lambda _: response if len(chatting.requests) == 1 else None
    assert post_request(chatting)["choices"][0]["message"]["content"] == ANSWER
    assert len(chatting.requests) == 2


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (error(403, "Your input was flagged"), "403 Forbidden: the server's content filter"),
        (error(200, "Your input was flagged", code=403), "403 Forbidden: the server's content filter"),
        (error(400, "This is too long", code="content_filter"), "content_filter; the server's content filter"),
        (error(400, "The maximum context length is 1024 tokens"), "lower the setting window; the limit is 1024"),
        (Response("<html>Blocked</html>", 403), "403 Forbidden"),
    ],
)
def test_a_rejection_of_one_prompt_is_an_error_of_that_prompt(chatting, response, expected):
    chatting.fault = lambda body: response if is_private(body) else None
    with pytest.raises(NoAnswerError, match=expected) as caught:
        post_request(chatting)
    assert not isinstance(caught.value, OSError)


@pytest.mark.parametrize(
    "response",
    [
        error(403, f"Invalid key {KEY[:4]}***{KEY[-4:]}"),
        error(200, f"Invalid key {KEY}", code=401),
        error(200, code="invalid_api_key"),
        JSONResponse([{"error": {"code": 400, "message": "API key not valid"}}], 400),
    ],
)
def test_a_wrong_key_stops_the_work_with_any_status(chatting, response):
    chatting.fault = lambda _: response
    with pytest.raises(ServerError, match=KEY_VARIABLE) as caught:
        post_request(chatting)
    assert KEY[:4] not in str(caught.value)


def test_one_rejected_prompt_does_not_lose_the_other_answers_of_its_batch(chatting):
    model = LanguageModel("large", server=chatting.url)
    chatting.fault = lambda body: error(403) if is_private(body) else None
    first, rejected, last = model.answer_or_skip([QUESTION, tiny.question([PRIVATE_TEXT], None), QUESTION])
    assert isinstance(rejected, NoAnswerError)
    assert first.written == last.written == ANSWER


def test_a_wrong_key_is_not_recorded_as_a_chat_only_server(scoring):
    scoring.fault = lambda _: error(400, "API key not valid")
    with pytest.raises(ServerError, match="API key not valid"):
        LanguageModel("large", server=scoring.url)


@pytest.mark.parametrize("status", [200, 400, 401, 402, 403, 404, 413, 422, 429, 500, 520])
def test_an_error_quotes_neither_the_prompt_nor_the_key(chatting, status):
    echo = f"Bad input: {PRIVATE_TEXT} {PRIVATE_TEXT.upper()} {KEY}"
    response = error(status, echo, code="secret_amount", type="Zebediah", param=echo)
    chatting.fault = lambda body: response if is_private(body) else None
    with pytest.raises((NoAnswerError, ServerError)) as caught:
        post_request(chatting)
    serialized = pickle.dumps(caught.value).lower()
    assert [word for word in ("zebediah", "secret", "424242", KEY[:9]) if word.encode() in serialized] == []


def build_questions(*word_counts):
    return [tiny.question(["法院 " * count], None) for count in word_counts]


@pytest.mark.parametrize("truncated_count", [512, 256])
def test_a_server_that_truncates_a_prompt_is_refused(chatting, truncated_count):
    model = LanguageModel("large", server=chatting.url)
    chatting.count_tokens = lambda text: len(text) if len(text) <= 512 else truncated_count
    model.answer(build_questions(1))
    with pytest.raises(ServerError, match=f"truncates prompts: it read only {truncated_count} tokens"):
        model.answer(build_questions(1, 150))


def test_a_more_compact_tokenizer_is_not_truncation_and_costs_one_request(chatting):
    model = LanguageModel("large", server=chatting.url)
    chatting.count_tokens = lambda text: 100 + len(text.split())
    chatting.requests.clear()
    for word_counts in ((150, 170, 160), (155, 165)):
        assert {answer.written for answer in model.answer(build_questions(*word_counts))} == {ANSWER}
    assert len(chatting.requests) == 5 + 1


def test_a_server_that_rejects_the_padded_prompt_does_not_truncate(chatting):
    model = LanguageModel("large", server=chatting.url)
    chatting.count_tokens = len
    chatting.fault = lambda body: error(400) if body["messages"][0]["content"].startswith("a a") else None
    assert [model.answer(build_questions(count))[0].written for count in (100, 120)] == [ANSWER] * 2
