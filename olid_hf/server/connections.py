"""Times out slow clients, notices those that hang up, and decompresses gzipped bodies."""

import asyncio
import zlib
from collections.abc import Coroutine
from typing import Any, TypeVar

import h11
from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive
from uvicorn.protocols.http.h11_impl import H11Protocol

Result = TypeVar("Result")

CLIENT_TIMEOUT = 20.0
# Discourse reuses a connection for 60 seconds, and does not retry if it has been closed.
KEEP_ALIVE_SECONDS = 75
MAX_CONNECTIONS = 900  # under the usual limit of 1,024 open files


class TimeoutProtocol(H11Protocol):
    """Gives a client a fixed time to send a whole request, or to read a response.

    Uvicorn itself times only the silence after a response, and any byte stops its timer. Here that
    silence may last for uvicorn's keep-alive time as well.
    """

    _timer: asyncio.TimerHandle | None = None
    _timed_since = 0.0
    _is_between_requests = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._update_timer()
        if len(self.connections) > MAX_CONNECTIONS:
            timed = {
                other: other._timed_since
                for other in self.connections
                if isinstance(other, TimeoutProtocol) and other._timer
            }
            min(timed, key=timed.__getitem__, default=self)._hang_up()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._update_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._stop_timer()
        self._update_timer()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._update_timer()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._update_timer()

    def _update_timer(self) -> None:
        """Keep a timer running for as long as the server is waiting for the client."""
        state, is_writing = self.conn.their_state, self.flow.write_paused
        is_stalling = state is h11.SEND_BODY or is_writing or self.transport.is_closing()
        is_between_requests = bool(
            self.cycle and state is h11.IDLE and not (is_stalling or self.conn.trailing_data[0])
        )
        if is_between_requests != self._is_between_requests:
            self._is_between_requests = is_between_requests
            self._stop_timer()
        if not (is_stalling or state is h11.IDLE):
            self._stop_timer()
        elif self._timer is None:
            seconds = CLIENT_TIMEOUT + self.timeout_keep_alive * is_between_requests
            self._timer = self.loop.call_later(seconds, self._hang_up)
            self._timed_since = self.loop.time()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _hang_up(self) -> None:
        self._stop_timer()
        if metrics := self.app_state.get("metrics"):
            metrics.count_dropped_connection()
        self.transport.abort()


async def unless_client_leaves(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Await `work`, and cancel it if the client hangs up. The body must have been read."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


_CHUNK_BYTES = 2**16


def decoded(receive: Receive, content_encoding: str) -> Receive:
    """Decompress the body a chunk at a time, so that the size limit stops a gzip bomb early."""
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
