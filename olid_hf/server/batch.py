"""Google's batch protocol: many HTTP requests as the parts of one, answered in the same way."""

import asyncio
import re
import secrets
from collections import deque
from collections.abc import AsyncIterator
from email.message import Message
from http import HTTPStatus
from itertools import islice, pairwise
from math import inf
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException

from olid_hf.server import google_api
from olid_hf.server.perspective import Analyzer, AnalyzeRequest, SuggestRequest, acknowledge
from olid_hf.server.web import (
    MAX_BODY_BYTES,
    MAX_POSTS,
    WrongKey,
    is_authorised,
    logged_failure,
    parse_body,
)

MAX_BATCH_BYTES = 8 * 2**20
# Enough parts to fill the model's batches, and few enough that other clients get their turn.
_PARTS_AT_ONCE = 8
_MAX_HEAD_BYTES = 8192

_END_OF_HEAD = re.compile(rb"(?:\A|\r?\n)\r?\n")
_HEADER = re.compile(rb"^([\w-]+):[ \t]*([^\r\n]*)", re.MULTILINE)
_FOLD = re.compile(rb"\r?\n(?=[ \t])")
_REQUEST_LINE = re.compile(rb"POST (?:https?://[^/\s]+)?(/[^?\s]*)\??(\S*)")


def routes(analyzer: Analyzer, key: str | None) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    async def respond(content: bytes, outer: Request) -> Response:
        head, body = _head_and_body(content)
        if not (line := _REQUEST_LINE.match(head)):
            raise HTTPException(400, "Each part of a batch must be an HTTP POST request.")
        inner = Request({"type": "http", "query_string": line[2], "headers": _headers(head)})
        if not (is_authorised(inner, key) or is_authorised(outer, key)):
            raise WrongKey
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The part is over the limit of {MAX_BODY_BYTES:,} bytes.")
        match unquote(line[1]):
            case google_api.ANALYZE:
                # A batch's parts wait for each other, which is no reason to refuse them.
                analysis = analyzer.analyze(parse_body(body, AnalyzeRequest), google_api.BATCH, inf)
                return JSONResponse(await analysis)
            case google_api.SUGGEST:
                return JSONResponse(acknowledge(parse_body(body, SuggestRequest)))
        raise HTTPException(404, "A batch takes only comments:analyze and comments:suggestscore.")

    async def answer(part: bytes, outer: Request) -> bytes:
        head, content = _head_and_body(part)
        try:
            response = await respond(content, outer)
        except HTTPException as error:
            response = google_api.error_response(error)
        except Exception as error:
            response = google_api.error_response(logged_failure(error))
        return _response_part(dict(_headers(head)).get(b"content-id"), response)

    async def answers(parts: list[bytes], outer: Request, boundary: bytes) -> AsyncIterator[bytes]:
        """Yield each answer when it is ready, so that no client or proxy times out on a batch."""
        unstarted = (asyncio.create_task(answer(part, outer)) for part in parts)
        started = deque(islice(unstarted, _PARTS_AT_ONCE))
        try:
            while started:
                yield b"--%s\r\n%s\r\n" % (boundary, await started.popleft())
                started.extend(islice(unstarted, 1))
        finally:
            for task in started:
                task.cancel()
        yield b"--%s--\r\n" % boundary

    @router.post(google_api.BATCH)
    async def batch(request: Request) -> Response:
        parts = _parts(request.headers.get("content-type", ""), await request.body())
        boundary = f"batch_{secrets.token_hex(16)}"
        return StreamingResponse(
            answers(parts, request, boundary.encode()),
            media_type=f"multipart/mixed; boundary={boundary}",
        )

    return router


def _parts(content_type: str, body: bytes) -> list[bytes]:
    """Split a multipart body. The `email` package would build all parts before we counted them."""
    header = Message()
    header["Content-Type"] = content_type
    boundary = (header.get_boundary() or "").encode(errors="replace")
    if header.get_content_type() != "multipart/mixed" or not 0 < len(boundary) <= 200:
        raise HTTPException(400, "A batch's Content-Type must be multipart/mixed with a boundary.")
    body = b"\n" + body
    lines = re.finditer(rb"\n--%s(--|[ \t]*\r?\n)" % re.escape(boundary), body)
    delimiters = list(islice(lines, MAX_POSTS + 2))
    if len(delimiters) > MAX_POSTS + 1:
        raise HTTPException(400, f"A batch takes at most {MAX_POSTS:,} requests.")
    if len(delimiters) < 2 or delimiters[-1][1] != b"--":
        raise HTTPException(400, "The batch has no parts, or lacks its closing boundary.")
    return [body[before.end() : after.start()] for before, after in pairwise(delimiters)]


def _head_and_body(message: bytes) -> tuple[bytes, bytes]:
    gap = _END_OF_HEAD.search(message, 0, _MAX_HEAD_BYTES)
    return (message[: gap.start()], message[gap.end() :]) if gap else (b"", b"")


def _headers(head: bytes) -> list[tuple[bytes, bytes]]:
    return [(name.lower(), value) for name, value in _HEADER.findall(_FOLD.sub(b"", head))]


def _response_part(content_id: bytes | None, response: Response) -> bytes:
    lines = [b"Content-Type: application/http"]
    if content_id:
        lines.append(b"Content-ID: <response-%s>" % content_id.strip(b"<> \t"))
    status = HTTPStatus(response.status_code)
    lines += [b"", f"HTTP/1.1 {status.value} {status.phrase}".encode()]
    lines += [b"%s: %s" % header for header in response.raw_headers]
    return b"\r\n".join([*lines, b"", response.body])
