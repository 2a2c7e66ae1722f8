"""Reads gzipped bodies, as Google's Java client sends them."""

import zlib

from fastapi import HTTPException
from starlette.types import Message, Receive

_CHUNK_BYTES = 2**16


def decoded(receive: Receive, content_encoding: str) -> Receive:
    """The body comes out a chunk at a time, so that a limit on its size stops a bomb early."""
    encoding = content_encoding.strip().lower()
    if encoding in ("", "identity"):
        return receive
    if encoding not in ("gzip", "x-gzip"):
        raise HTTPException(415, "Content-Encoding must be gzip, or left out.")
    inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    is_more_coming, is_more_inside = True, False

    async def receive_inflated() -> Message:
        nonlocal is_more_coming, is_more_inside
        if is_more_inside:
            packed = inflater.unconsumed_tail
        elif (message := await receive())["type"] == "http.request":
            packed, is_more_coming = message.get("body", b""), message.get("more_body", False)
        else:
            return message
        try:
            body = inflater.decompress(packed, _CHUNK_BYTES)
        except zlib.error:
            raise HTTPException(400, "The body is not gzip, as Content-Encoding says.") from None
        is_more_inside = len(body) == _CHUNK_BYTES and not inflater.eof
        more_body = is_more_coming or is_more_inside
        if inflater.unused_data or not (more_body or inflater.eof):
            raise HTTPException(400, "The gzipped body is cut short, or has more after its end.")
        return {"type": "http.request", "body": body, "more_body": more_body}

    return receive_inflated
