"""The middleware that checks each request's key and size, counts it, and answers any error."""

from time import perf_counter

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from olid_hf.server import forums, google_api
from olid_hf.server.batch import MAX_BATCH_BYTES
from olid_hf.server.connections import decoded
from olid_hf.server.metrics import Metrics
from olid_hf.server.scorer import OutOfTime
from olid_hf.server.web import MAX_BODY_BYTES, WrongKey, is_authorised, logged_failure

MAX_REQUESTS = 512
MAX_HELD_BYTES = 24 * 2**20
# A body this small is accepted even when the worker holds `MAX_HELD_BYTES`.
_SMALL_BYTES = 2**16
_CLIENT_LEFT = 499  # nginx's status for a client that hung up

# These need no key. A batch is among them since each of its parts is checked for the key.
_OPEN_PATHS = {"/health", "/docs", "/openapi.json", google_api.DISCOVERY, google_api.BATCH}
_MONITORING_PATHS = {"/health", "/metrics"}
_COUNTED_PATHS = {
    *("/", "/v1/predict", *_MONITORING_PATHS),
    *(google_api.ANALYZE, google_api.SUGGEST, google_api.BATCH),
    *(*forums.ANALYZE_PATHS, forums.CORAL_SUGGEST),
}


class Gate:
    def __init__(self, app: ASGIApp, key: str | None, metrics: Metrics) -> None:
        self._app, self._key, self._metrics = app, key, metrics
        self._requests = self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path, start = Request(scope), scope["path"], perf_counter()

        def count(status: int) -> None:
            route = path if path in _COUNTED_PATHS else "other"
            self._metrics.count_request(route, status, perf_counter() - start)

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                count(message["status"])
            await send(message)

        try:
            self._admit(request)
            receive = decoded(receive, request.headers.get("content-encoding", ""))
            return await self._run(scope, receive, count_and_send)
        except ClientDisconnect:
            return count(_CLIENT_LEFT)
        except HTTPException as error:
            response = self._refuse(request, error)
        except Exception as error:
            response = self._refuse(request, logged_failure(error))
        await response(scope, receive, count_and_send)

    def _admit(self, request: Request) -> None:
        path = request.scope["path"]
        if path not in _OPEN_PATHS and not is_authorised(request, self._key):
            raise WrongKey
        if self._requests >= MAX_REQUESTS and path not in _MONITORING_PATHS:
            message = "Too many requests are open. Try again in a second."
            raise HTTPException(503, message, {"Retry-After": "1"})

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Runs the app, and counts the request's bytes as held until the client has its answer."""
        limit = MAX_BATCH_BYTES if scope["path"] == google_api.BATCH else MAX_BODY_BYTES
        _check_size(int(Headers(scope=scope).get("content-length", 0)), limit)
        held = 0

        def hold(message: Message) -> int:
            nonlocal held
            size = len(message.get("body", b""))
            held += size
            self._held_bytes += size
            return size

        async def receive_within_limit() -> Message:
            message = await receive()
            if hold(message) and held > _SMALL_BYTES and self._held_bytes > MAX_HELD_BYTES:
                advice = "Too many large requests are open. Try again in a second."
                raise HTTPException(429, advice, {"Retry-After": "1"})
            _check_size(held, limit)
            return message

        async def send_and_wait(message: Message) -> None:
            if not message.get("more_body") and hold(message) > _SMALL_BYTES:
                # Uvicorn waits for a slow reader only before a further chunk, so send an empty one.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        self._requests += 1
        try:
            await self._app(scope, receive_within_limit, send_and_wait)
        finally:
            self._requests -= 1
            self._held_bytes -= held

    def _refuse(self, request: Request, error: HTTPException) -> Response:
        """The error in the form that the route's clients expect."""
        path = request.scope["path"]
        if isinstance(error, OutOfTime):
            self._metrics.count_timeouts(path)
        is_from_forum = path in forums.ANALYZE_PATHS and request.method == "POST"
        if is_from_forum and not isinstance(error, WrongKey):
            return forums.hold(request, error, self._metrics)
        if f"/{google_api.VERSION}/" in path or path == google_api.BATCH:
            return google_api.error_response(error)
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        message = f"The request is over the limit of {limit:,} bytes. Send less at a time."
        raise HTTPException(413, message)


async def leave_to_gate(_: Request, error: HTTPException) -> Response:
    """Takes the place of FastAPI's handler, so that `Gate` answers every error."""
    raise error
