"""Tools for the service and the page: making an app, listening, and checking requests."""

import json
import logging
import socket
import traceback
from hmac import compare_digest
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Request
from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from starlette.exceptions import HTTPException

from olid_hf import __version__
from olid_hf.errors import OlidError
from olid_hf.inference.backend import replace_surrogates
from olid_hf.inference.classifier import MAX_CHARACTERS

logger = logging.getLogger("uvicorn.error")

Body = TypeVar("Body", bound=BaseModel)

MAX_BODY_BYTES = 2**20
MAX_POSTS = 1000


def private_app(**settings: Any) -> FastAPI:
    """An app without FastAPI's telemetry, whose addresses and errors could hold keys and posts."""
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


async def read_body(request: Request, shape: type[Body]) -> Body:
    """Read and validate the request's body as JSON, whatever its Content-Type says."""
    return parse_body(await request.body(), shape)


def parse_body(body: bytes, shape: type[Body]) -> Body:
    """Validate a JSON body. Unlike FastAPI's errors, these do not quote the body."""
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
        place = replace_surrogates(".".join(map(str, first["loc"])))
        raise HTTPException(422, f"{place:.100}: {first['msg']}.") from None


def _valid_unicode(value: Any) -> Any:
    return replace_surrogates(value) if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Post = Annotated[str, Field(max_length=MAX_CHARACTERS), BeforeValidator(_valid_unicode)]
_Posts = Annotated[list[_Post], Field(max_length=MAX_POSTS)]

Text = Annotated[str, BeforeValidator(_valid_unicode)]
Texts = Annotated[_Posts, BeforeValidator(_as_list, json_schema_input_type=_Posts | _Post)]
_LanguageCode = Annotated[str, Field(max_length=100), BeforeValidator(_valid_unicode)]
Languages = Annotated[list[_LanguageCode], BeforeValidator(_as_list)]


class WrongKey(HTTPException):
    def __init__(self) -> None:
        super().__init__(
            401,
            "The key is missing or wrong. Send it as 'Authorization: Bearer KEY' or as ?key=KEY.",
            {"WWW-Authenticate": 'Bearer realm="olid-hf"'},
        )


def is_authorised(request: Request, key: str | None) -> bool:
    if not key:
        return True
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = (
        token if scheme.lower() == "bearer" else "",
        request.headers.get("x-goog-api-key", ""),
        request.query_params.get("key", ""),
    )
    return any(compare_digest(own.encode(), key.encode()) for own in offered)


def logged_failure(error: Exception) -> HTTPException:
    """Log the traceback without the error's message, which may quote a post, and return a 500."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return HTTPException(500, "The service failed. Its log says where.")
