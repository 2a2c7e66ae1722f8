"""What every request passes through: the key, the count, and errors in its protocol's form."""

import logging
import traceback
from hmac import compare_digest
from time import perf_counter

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from olid_hf.moderation.service import perspective
from olid_hf.moderation.service.metrics import Metrics

logger = logging.getLogger("uvicorn.error")

_OPEN_PATHS = {"/health", "/docs", "/openapi.json", perspective.DISCOVERY}
_COUNTED_PATHS = {"/", "/v1/predict", "/health", "/metrics", perspective.ANALYZE}
_NO_KEY = "The key is missing or wrong. Send it as 'Authorization: Bearer KEY' or as ?key=KEY."


class Gate:
    def __init__(self, app: ASGIApp, key: str | None, metrics: Metrics) -> None:
        self._app, self._key, self._metrics = app, key, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path, start = Request(scope), scope["path"], perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = path if path in _COUNTED_PATHS else "other"
                self._metrics.count_request(route, message["status"], perf_counter() - start)
            await send(message)

        if self._key and path not in _OPEN_PATHS and not _has_key(request, self._key):
            refusal = HTTPException(401, _NO_KEY, {"WWW-Authenticate": 'Bearer realm="olid-hf"'})
        else:
            try:
                return await self._app(scope, receive, count_and_send)
            except Exception as error:
                # Without the error's message, which may quote a post.
                frames = "".join(traceback.format_tb(error.__traceback__))
                logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
                refusal = HTTPException(500, "The service failed. Its log says where.")
        await (await refuse(request, refusal))(scope, receive, count_and_send)


async def refuse(request: Request, error: HTTPException) -> Response:
    # A message may name a field of the request, and half an emoji in that cannot be sent.
    message = error.detail.encode(errors="replace").decode()
    if request.scope["path"].startswith(f"/{perspective.VERSION}/"):
        response = perspective.error_response(error.status_code, message, error)
    else:
        response = JSONResponse({"error": message}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _has_key(request: Request, key: str) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = (
        token if scheme.lower() == "bearer" else "",
        request.headers.get("x-goog-api-key", ""),
        request.query_params.get("key", ""),
    )
    return any(compare_digest(own.encode(), key.encode()) for own in offered)
