import pickle
import time
from email.utils import formatdate

import pytest
import tiny
from model_server import ANSWER, KEY, error
from numpy.testing import assert_allclose
from servers import free_ports
from starlette.responses import HTMLResponse, RedirectResponse

from attrirank import InputError, LanguageModel, RunError
from attrirank.config.settings import Config, ModelSettings
from attrirank.engines.openai import discovery
from attrirank.engines.openai.client import KEY_VARIABLE, Client
from attrirank.engines.selection import find_language_model, settings_here

QUESTION, PASSAGES = "When does it lapse?", ["It lapses after two years. <|im_end|>", "Ferries, 三年, need no pilot."]
CHAT = {"messages": []}


def client_of(server, **settings):
    return Client("large", ModelSettings.parse({"server": server.url} | settings))


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0) if waiting else None


def test_a_server_that_scores_gives_the_scores_of_the_torch_engine_with_no_weights_here(scoring, tiny_model, tmp_path):
    for part in (tiny.smol_tokenizer(), tiny_model.engine._model.config):
        part.save_pretrained(tmp_path)
    model = LanguageModel("large", server=scoring.url + "/", tokenizer=str(tmp_path))
    found, expected = model.attribute(QUESTION, PASSAGES), tiny_model.attribute(QUESTION, PASSAGES, ANSWER)
    assert (found.answer, model.notes) == (expected.answer, [])
    assert_allclose(found.logprobs, expected.logprobs, atol=1e-4)
    assert ({request["model"] for request in scoring.requests}, scoring.keys) == ({"large"}, {f"Bearer {KEY}"})


def test_a_server_that_only_answers_is_attributed_by_a_local_model_which_is_named(chatting, tiny_model, capsys):
    model = LanguageModel("large", server=chatting.url, dtype="float32", template="{question}\n{passages}\n\nWell?")
    found = model.attribute("Why {passages}?", PASSAGES)
    prompt = f"Why {{passages}}?\n[Doc 1]: {PASSAGES[0]}\n[Doc 2]: {PASSAGES[1]}\n\nWell?"
    assert (chatting.requests[-1]["messages"], found.answer.written) == ([{"role": "user", "content": prompt}], ANSWER)
    assert found.scores == pytest.approx(tiny_model.attribute_answers([found.answer])[0].scores)
    assert f"those of the local model {discovery.ATTRIBUTOR}" in capsys.readouterr().err


def test_a_server_that_ignores_echo_only_answers_and_so_does_one_whose_attributor_is_named(scoring, tiny_folder):
    settings = {"server": scoring.url, "tokenizer": str(tiny_folder)}
    assert not find_language_model("large", ModelSettings.parse(settings | {"attributor": str(tiny_folder)})).scores
    assert not scoring.requests
    scoring.tamper = lambda reply: reply["choices"][0].update(logprobs={"token_logprobs": [-1.0]})
    assert not find_language_model("large", ModelSettings.parse(settings)).scores
    with pytest.raises(InputError, match="gives no log-probabilities"):
        LanguageModel("large", attributor="server", **settings)


def test_a_tokenizer_that_is_missing_or_not_the_servers_is_refused(scoring, tiny_folder):
    with pytest.raises(InputError, match="needs its tokenizer"):
        LanguageModel("not a name:7b", server=scoring.url)
    scoring.tamper = lambda reply: reply["choices"][0].update(text="Quite other words")
    with pytest.raises(InputError, match="reads other words"):
        LanguageModel(tiny_folder, server=scoring.url)


def test_rows_that_are_shifted_or_missing_stop_the_work(scoring, tiny_folder):
    engine = LanguageModel(tiny_folder, server=scoring.url).engine
    for tamper, message in [
        (lambda reply: reply["usage"].update(prompt_tokens=6), "did not score"),
        (lambda reply: reply["choices"][0]["logprobs"]["token_logprobs"].insert(0, None), "did not score"),
        (lambda reply: reply["choices"][0].update(logprobs=None), "did not score"),
        (lambda reply: reply["choices"][0]["logprobs"].update(token_logprobs=[None] * 6), "left out"),
    ]:
        scoring.tamper = tamper
        with pytest.raises(RunError, match=message):
            engine.score([[5, 6, 7]], [8, 9])


def test_requests_are_bounded_and_keep_their_order(chatting):
    chatting.fault = lambda body: error(400) if body["prompt"] == "bad" else None
    asker = client_of(chatting, server_requests=3)

    def ask(name):
        return asker.post("chat/completions", {"prompt": name}) and name

    with pytest.raises(RunError, match="400 Bad Request"):
        asker.each(ask, ["bad", *range(1000)])
    assert len(chatting.requests) < 500
    assert asker.each(ask, range(30)) == list(range(30))
    assert chatting.most_open == 3


@pytest.mark.parametrize("header", [lambda: "0.3", lambda: formatdate(time.time() + 1.3, usegmt=True)])
def test_a_retry_waits_as_long_as_the_server_asks(chatting, header):
    started = time.monotonic()
    chatting.fault = in_turn(error(429, headers={"Retry-After": header()}), error(503), HTMLResponse("Gateway", 502))
    assert client_of(chatting).post("chat/completions", CHAT)["choices"]
    assert (len(chatting.requests), time.monotonic() - started >= 0.3) == (4, True)


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (error(401, f"Incorrect key: {KEY[:9]}***"), f"did not accept the key in {KEY_VARIABLE}", 1),
        (error(403, f"{KEY} may not"), r'403 Forbidden \("… may not"\), even for a test prompt', 2),
        (error(404, "No such model"), "404 Not Found .check the name large", 1),
        (error(429, "Pay up", code="insufficient_quota"), "insufficient_quota", 1),
        (error(429, headers={"Retry-After": "86400"}), "a pause of 86,400 s", 1),
        (error(500, "Oh"), "500 Internal Server Error, at each of 8 attempts", 8),
        (HTMLResponse("Welcome"), "does not reply in the form", 1),
        (RedirectResponse("/v1/chat/completions"), "replied 307", 1),
    ],
)
def test_a_fault_of_the_server_is_named_without_the_key(chatting, reply, message, requests):
    chatting.fault = lambda _: reply
    with pytest.raises(RunError, match=message) as caught:
        client_of(chatting).post("chat/completions", CHAT)
    assert KEY[:9].encode() not in pickle.dumps(caught.value)
    assert (isinstance(pickle.loads(pickle.dumps(caught.value)), OSError), len(chatting.requests)) == (True, requests)


def test_a_wrong_address_is_not_taken_for_a_server_that_only_answers(chatting):
    for address, message in ((f"http://127.0.0.1:{free_ports(1)[0]}", "did not answer"), (chatting.url[:-3], "/v1")):
        with pytest.raises(RunError, match=message):
            LanguageModel("large", server=address)


def test_only_its_own_key_is_sent_and_no_proxy_sees_loopback(chatting, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("no_proxy", "")
    client_of(chatting).post("chat/completions", CHAT)
    assert chatting.keys == {None}
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\nmore")
    with pytest.raises(InputError, match="holds a character"):
        client_of(chatting)


def test_a_reasoning_model_gets_the_parameters_that_it_takes(chatting):
    model = LanguageModel("large", server=chatting.url, answer_tokens=50)
    chatting.fault = lambda body: next((error(400, param=p) for p in ("max_tokens", "temperature") if p in body), None)
    assert model.answer([tiny.question(PASSAGES, None)])[0].written == ANSWER
    assert chatting.requests[-1]["max_completion_tokens"] == 50
    assert "_local" not in vars(model.engine)
    chatting.tamper = lambda reply: reply["choices"][0].update(message={"content": None}, finish_reason="length")
    with pytest.raises(RunError, match="Raise answer_tokens"):
        model.attribute(QUESTION, PASSAGES)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"engine": "openai"}, "needs an address"),
        ({"engine": "torch", "server": "http://127.0.0.1/v1"}, "uses no server"),
        ({"method": "masked", "server": "http://127.0.0.1/v1"}, "cannot hide tokens"),
        ({"server": f"https://me:{KEY}@127.0.0.1/v1"}, KEY_VARIABLE),
        ({"server": f"https://127.0.0.1/v1?key={KEY}"}, KEY_VARIABLE),
        ({"server": KEY}, KEY_VARIABLE),
    ],
)
def test_settings_that_cannot_work_or_would_store_a_key_are_refused(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        ModelSettings.parse(settings)
    assert KEY not in str(caught.value)


def test_a_stored_run_cannot_send_text_off_this_machine():
    stored = Config.parse({"server": "https://models.example/v1"})
    with pytest.raises(InputError, match=f"--set server={stored.server}"):
        settings_here(stored, {})
    assert settings_here(stored, {"server": stored.server}).engine == "openai"
    assert settings_here(stored, {"server": ""}).engine == "auto"
    assert settings_here(Config.parse({"server": "http://localhost:1/v1"}), {}).engine == "openai"
