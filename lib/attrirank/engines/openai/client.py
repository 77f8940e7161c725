"""Sends requests to a model's server: a few at a time, with retries after transient errors."""

import os
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from multiprocessing.pool import ThreadPool
from threading import Event
from urllib.parse import urlsplit

import requests

from attrirank.addresses import is_loopback
from attrirank.config.settings import ModelSettings
from attrirank.engines.openai.errors import REJECTION_STATUSES, ErrorResponse, Json, RejectedRequestError, ServerError
from attrirank.errors import InputError, RunError

KEY_VARIABLE = "ATTRIRANK_SERVER_KEY"
"""Not OPENAI_API_KEY, which would go to whichever server is named."""

ATTEMPTS = 8
FIRST_PAUSE = 0.5  # seconds; doubled after each attempt
_LONGEST_PAUSE = 600
_TIMEOUTS = (10, 600)  # to connect, and to be answered

PROBE_PROMPT = "Reply with one word."
"""Contains no user text, so the server's error message for it can be shown."""
NEGOTIABLE_PARAMETERS = ("max_tokens", "temperature")
"""OpenAI's reasoning models reject these by name, and most other servers need them."""


class Client:
    """For one model of one server."""

    def __init__(self, model: str, settings: ModelSettings) -> None:
        self._model, self._server, self._at_once = model, settings.server, settings.server_requests
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):  # requests would show it in its own error
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has")
        self._session = requests.Session()
        self._session.trust_env = not is_loopback(urlsplit(self._server).hostname or "")  # a proxy is another machine
        self._session.mount(self._server, requests.adapters.HTTPAdapter(pool_maxsize=self._at_once))
        self._not_before, self._abandoned = 0.0, Event()

    def each[T, R](self, ask: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`ask` for every item, a few at a time. After a failure or an interruption, no further request is sent."""
        failures: list[Exception] = []

        def ask_or_abandon(item: T) -> R:
            try:
                return ask(item)
            except Exception as error:
                failures.append(error)
                self._abandoned.set()
                raise

        self._abandoned.clear()
        with ThreadPool(self._at_once) as threads:  # unlike an executor's, its threads do not hold up a Ctrl-C
            try:
                return threads.map(ask_or_abandon, items, chunksize=1)
            except Exception:
                raise failures[0] from None
            finally:
                self._abandoned.set()

    def post(self, path: str, body: Json, attempts: int | None = None) -> Json:
        """Send `body` and return the response, which has at least one of `choices`.

        Raises:
            RejectedRequestError: The server rejects this prompt, or one of `NEGOTIABLE_PARAMETERS`.
            ServerError: No request can succeed.
        """
        try:
            return self._send_with_retries(path, body, attempts)
        except RejectedRequestError as rejection:
            # Servers use 400 and 403 both for one flagged prompt and for a wrong key. The probe fails for the latter.
            if rejection.parameter not in NEGOTIABLE_PARAMETERS:
                self._send_with_retries(path, _build_probe(body), attempts)
            raise

    def _send_with_retries(self, path: str, body: Json, attempts: int | None) -> Json:
        """A backoff delays all of this client's requests."""
        for attempt in range(attempts or ATTEMPTS):
            self._wait()
            pause, status = FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1), None
            try:
                reply = self._session.post(
                    f"{self._server}/{path}",
                    json={"model": self._model, **body},
                    auth=self._sign,
                    timeout=_TIMEOUTS,
                    allow_redirects=False,  # the text goes only where the user said
                )
            except requests.exceptions.SSLError as error:
                raise self._build_server_error(f"could not be reached securely: {error}") from None
            except requests.RequestException as error:
                cause = f"did not answer ({type(error).__name__})"
            else:
                if not (failure := ErrorResponse.from_response(reply)):
                    return self._parse_response(reply)
                status = failure.status
                cause = self._describe_failure(failure, body)
                if not failure.is_transient:
                    raise self._build_permanent_error(failure, body, cause)
                pause = max(pause, _retry_after(reply))
            if pause > _LONGEST_PAUSE:
                raise self._build_server_error(
                    f"{cause}, and asks for a pause of {pause:,.0f} s. Run this again later.", status
                )
            if attempt + 1 < (attempts or ATTEMPTS):
                self._not_before = max(self._not_before, time.monotonic() + pause)
        raise self._build_server_error(f"{cause}, at each of {attempts or ATTEMPTS} attempts", status)

    def _wait(self) -> None:
        while not self._abandoned.is_set() and (seconds := self._not_before - time.monotonic()) > 0:
            self._abandoned.wait(seconds)
        if self._abandoned.is_set():
            raise RunError("The request was abandoned")

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _parse_response(self, reply: requests.Response) -> Json:
        with suppress(ValueError):
            if isinstance(body := reply.json(), dict) and isinstance(body.get("choices"), list) and body["choices"]:
                return body
        raise self._build_server_error(
            "does not reply in the form of OpenAI's API. Its address usually ends in /v1.", 200
        )

    def _describe_failure(self, failure: ErrorResponse, body: Json) -> str:
        description = failure.describe(body, self._key)
        message = failure.redact_message(self._key) if body == _build_probe(body) else ""
        return f'{description} ("{message}")' if message else description

    def _build_permanent_error(self, failure: ErrorResponse, body: Json, cause: str) -> RunError:
        status = failure.status
        if status == 401:
            return self._build_server_error(
                f"did not accept the key in {KEY_VARIABLE}" + ("" if self._key else ", which is not set")
            )
        if status == 404:
            return self._build_server_error(
                f"{cause} (check the name {self._model}, and that the address ends in /v1)", status
            )
        if status not in REJECTION_STATUSES:
            return self._build_server_error(cause, status)
        parameter = failure.get_parameter(body)
        if body == _build_probe(body) and parameter not in NEGOTIABLE_PARAMETERS:
            advice = f"Check the key in {KEY_VARIABLE}, and that it has access to the model {self._model}."
            return self._build_server_error(f"{cause}, even for a test prompt. {advice}", status)
        rejection = RejectedRequestError(f"The server {self._server} {cause}")
        rejection.parameter = parameter
        return rejection

    def _build_server_error(self, description: str, status: int | None = None) -> ServerError:
        error = ServerError(f"The server {self._server} {description}")
        error.status = status
        return error


def _build_probe(body: Json) -> Json:
    """Return `body` with its prompt replaced by `PROBE_PROMPT`."""
    if "messages" in body:
        return body | {"messages": [{"role": "user", "content": PROBE_PROMPT}]}
    return body | {"prompt": PROBE_PROMPT}


def _retry_after(reply: requests.Response) -> float:
    """The header holds seconds or a date."""
    given = reply.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return float(given)
    with suppress(ValueError):
        return parsedate_to_datetime(given).timestamp() - time.time()
    return 0
