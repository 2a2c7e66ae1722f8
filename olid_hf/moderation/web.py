"""What the service and the page share: an app that keeps nothing, and reading its requests."""

import json
import socket
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from olid_hf import __version__
from olid_hf.errors import OlidError

Body = TypeVar("Body", bound=BaseModel)


def private_app(**settings: Any) -> FastAPI:
    # FastAPI's own telemetry would record addresses and errors, which can hold keys and posts.
    silent: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    return FastAPI(
        title="olid-hf", version=__version__, telemetry=silent, redoc_url=None, **settings
    )


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = error.strerror or str(error)
        raise OlidError(
            f"Cannot listen on {host}, port {port}: {cause.partition(' (')[0]}. "
            "Give another address or --port."
        ) from error
    # Otherwise each answer's body waits about 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def body_chunks(request: Request, most_bytes: int, advice: str) -> AsyncIterator[bytes]:
    """The body as it arrives. One that is too large is refused as soon as that is known."""
    refusal = f"The request is over the limit of {most_bytes:,} bytes. {advice}"
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise HTTPException(413, refusal)
    size = 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most_bytes:
                raise HTTPException(413, refusal)
            yield chunk
    except ClientDisconnect:
        raise HTTPException(400, "The request broke off.") from None


async def read_body(request: Request, shape: type[Body], most_bytes: int | None = None) -> Body:
    """The JSON body, whatever type its header gives. Without `most_bytes`, the app limits it."""
    if most_bytes is None:
        return parse_body(await request.body(), shape)
    chunks = body_chunks(request, most_bytes, "Send less at a time.")
    return parse_body(b"".join([chunk async for chunk in chunks]), shape)


def parse_body(body: bytes, shape: type[Body]) -> Body:
    """Unlike FastAPI's, no error repeats the body."""
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(content, dict):
        raise HTTPException(422, "The body must be a JSON object.")
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise HTTPException(422, f"{place:.100}: {first['msg']}.") from None
