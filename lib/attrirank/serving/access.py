"""Decides who may use the server."""

import re
from secrets import compare_digest

from starlette.exceptions import HTTPException
from starlette.requests import Request

from attrirank.addresses import is_loopback

KEY_VARIABLE = "ATTRIRANK_API_KEY"


def admit(request: Request, key: str) -> None:
    """With a `key`, refuse a request that lacks it. With none, refuse one that a web page made.

    Any page can have its visitor's browser post to loopback, and the browser then names the page in Origin. A page
    can also point its own name at loopback, which lets it read the reply, and that name is then in Host.
    """
    if key:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not compare_digest(given.strip().encode("latin-1"), key.encode()):
            message = "Send the server's key in the header Authorization: Bearer KEY"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    elif "origin" in request.headers or not is_loopback(_without_port(request.headers.get("host", ""))):
        message = f"Without {KEY_VARIABLE}, the server answers no web page, and only as localhost or a loopback address"
        raise HTTPException(403, message)


def _without_port(host: str) -> str:
    """`request.url` will not do: for a name that it cannot parse, it gives the server's own address."""
    return re.sub(r":\d+$", "", host).strip("[]")
