"""Classifies a server's error responses.

A server's message can quote the prompt or the key, so a description is built from its status and codes instead.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses
from typing import Any, Self

import requests

from attrirank.engines.base import NoAnswerError
from attrirank.errors import RunError

Json = dict[str, Any]

REJECTION_STATUSES = (400, 403, 413, 422)
"""The cause is either one prompt or the configuration (key, model name, parameters)."""

_TRANSIENT_STATUSES = {200, 408, 409, 425, 429, *range(500, 600)} - {501, 505}
_STATUS_BY_CODE = {
    "invalid_api_key": 401,
    "model_not_found": 404,
    "content_filter": 400,
    "content_policy_violation": 400,
    "context_length_exceeded": 400,
}
_FAILED_FINISH_REASONS = ("error", "abort", "insufficient_system_resource")
_IDENTIFIER = re.compile(r"[a-z]{1,20}(_[a-z]{1,20}){1,5}")
_CONTEXT_LENGTH = re.compile(r"maximum (?:context|model) length (?:is|of) (\d{1,8})\b")
_CAUSES = {
    re.compile(r"context.(length|size|window)|model length|too long", re.IGNORECASE): (
        "the prompt exceeds the server's context length, so lower the setting window"
    ),
    re.compile(r"moderation|flagged|content.(filter|policy|management)|guardrail", re.IGNORECASE): (
        "the server's content filter blocked the prompt"
    ),
}
_KEY_FRAGMENT_LENGTH = 4  # servers show the first or last 4 characters of a masked key
_MAX_MESSAGE_LENGTH = 300


class ServerError(RunError, OSError):
    """No request can succeed. As with any `OSError`, a run stops and skips no question."""

    status: int | None = None


class RejectedRequestError(NoAnswerError):
    """The server rejects this request, but may accept others."""

    parameter: str | None = None
    """The request parameter that the server names as the cause."""


@dataclass(frozen=True)
class ErrorResponse:
    """A response that reports a failure, in its HTTP status or in the body of an HTTP 200."""

    http_status: int
    fields: Json
    """The body's error object."""

    @classmethod
    def from_response(cls, response: requests.Response) -> Self | None:
        """Return the failure that `response` reports, or None if it reports none."""
        body = _parse_body(response)
        choices = body.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        error = body.get("error") or choice.get("error")
        if error:
            return cls(response.status_code, error if isinstance(error, dict) else {"message": error})
        is_incomplete = choice.get("finish_reason") in _FAILED_FINISH_REASONS or not response.content.strip()
        if response.status_code != 200 or body.get("object") == "error" or is_incomplete:
            return cls(response.status_code, body)
        return None

    @property
    def status(self) -> int:
        """The HTTP status, or for an HTTP 200 the status that the error's code stands for."""
        if self.http_status != 200:
            return self.http_status
        code = str(self.fields.get("code"))
        return int(code) if re.fullmatch(r"[45]\d\d", code) else _STATUS_BY_CODE.get(code, 200)

    @property
    def is_transient(self) -> bool:
        """Whether a retry may succeed."""
        return self.status in _TRANSIENT_STATUSES and self.fields.get("code") != "insufficient_quota"

    def get_parameter(self, request: Json) -> str | None:
        """Return the parameter of `request` that the error names, if any."""
        return next((name for name in request if name == self.fields.get("param")), None)

    def describe(self, request: Json, key: str) -> str:
        """Return the status, codes and recognized cause, with no text from `request` or `key`."""
        private_text = f"{json.dumps(request)} {key}".lower()
        codes = dict.fromkeys(str(self.fields.get(name)) for name in ("code", "type"))
        details = [code for code in codes if _IDENTIFIER.fullmatch(code) and code not in private_text]
        if parameter := self.get_parameter(request):
            details.append(f"parameter {parameter}")
        message = str(self.fields.get("message"))
        if self.status in REJECTION_STATUSES:
            texts = [*codes, message]
            details += [cause for text in texts for pattern, cause in _CAUSES.items() if pattern.search(text)][:1]
            if (match := _CONTEXT_LENGTH.search(message)) and match[0] not in private_text:
                details.append(f"the limit is {match[1]} tokens")
        phrase = "with an error or an incomplete body" if self.status == 200 else responses.get(self.status, "")
        summary = f"replied {self.status} {phrase}".strip()
        return f"{summary}: {'; '.join(details)}" if details else summary

    def redact_message(self, key: str) -> str:
        """Return the server's message without any word that contains a fragment of `key`.

        Call this only for a request that contains no user text.
        """
        starts = range(max(1, len(key) - _KEY_FRAGMENT_LENGTH + 1)) if key else ()
        fragments = {key[start : start + _KEY_FRAGMENT_LENGTH] for start in starts}
        words = str(self.fields.get("message") or "").split()
        redacted = ("…" if any(fragment in word for fragment in fragments) else word for word in words)
        return " ".join(redacted)[:_MAX_MESSAGE_LENGTH]


def _parse_body(response: requests.Response) -> Json:
    with suppress(ValueError):
        body = response.json()
        if isinstance(body, list) and body:  # Gemini wraps an error in a list
            body = body[0]
        if isinstance(body, dict):
            return body
    return {}
