"""The server's routes."""

from dataclasses import asdict
from typing import Any
from uuid import uuid4

from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from attrirank.errors import InputError
from attrirank.inference.trained_run import TrainedRun
from attrirank.logs import logger
from attrirank.serving.access import admit
from attrirank.serving.bodies import LARGEST_BODY, RerankBody, SearchBody
from attrirank.serving.scheduler import Scheduler


def make_app(run: TrainedRun, key: str = "") -> Starlette:
    """An ASGI application that re-ranks and searches in the order of `run`, for clients that have the `key`."""
    scheduler = Scheduler(run)

    async def rerank(request: Request) -> Response:
        admit(request, key)
        body = RerankBody.parse(await request.body())
        ranking = await scheduler.rerank(body.query, body.passages(), request.is_disconnected)
        results = [
            {"index": place, "relevance_score": score}
            | ({"document": body.documents[place]} if body.return_documents else {})
            for place, score in ranking[: body.top_n]
        ]
        return _reply(run, results)

    async def search(request: Request) -> Response:
        admit(request, key)
        body = SearchBody.parse(await request.body())
        hits = await scheduler.search(body.query, body.top_n or run.config.top_k, request.is_disconnected)
        return _reply(run, list(map(asdict, hits)))

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    routes = [Route(path, rerank, methods=["POST"]) for path in ("/v1/rerank", "/v2/rerank")]
    routes += [Route("/v1/search", search, methods=["POST"]), Route("/health", health)]
    handlers = dict.fromkeys((HTTPException, InputError, ClientDisconnect), _refusal) | {OSError: _unreadable}
    return Starlette(routes=routes, exception_handlers=handlers, max_body_size=LARGEST_BODY)


def _reply(run: TrainedRun, results: list[dict[str, Any]]) -> Response:
    """A document that is given back may hold a NaN, which Python's clients write and JSON has no word for."""
    body = to_json({"id": str(uuid4()), "model": run.order, "results": results}, inf_nan_mode="null")
    return Response(body, media_type="application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, HTTPException) else HTTPException(400, str(error))
    # Cohere's clients look for the cause under the first key, and Jina's under the second.
    return JSONResponse({"message": refusal.detail, "detail": refusal.detail}, refusal.status_code, refusal.headers)


async def _unreadable(request: Request, error: Exception) -> Response:
    logger.error(f"Error: {error}")
    return await _refusal(request, HTTPException(503, "The run's files have changed or gone. Start the server again."))
