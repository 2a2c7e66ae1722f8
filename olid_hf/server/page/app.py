"""The page's server and routes. The browser keeps the work, and can rebuild a queue from it."""

import json
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

import uvicorn
from fastapi import Depends, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, NonNegativeInt
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from olid_hf.errors import OlidError, Remedy
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import Policy, Thresholds
from olid_hf.inference.prediction import Prediction
from olid_hf.server.page.corrections import Correction
from olid_hf.server.page.downloads import save_corrections, save_labelled
from olid_hf.server.page.marking import read_and_mark
from olid_hf.server.page.queue import Queue
from olid_hf.server.page.uploads import MAX_BYTES, ReadOptions, Upload, columns_to_offer, read_posts
from olid_hf.server.page.views import model_view, post_view, queue_view
from olid_hf.server.web import listen, private_app, read_body

_MAX_QUEUES = 4
_MAX_STATE_BYTES = 20_000_000


class Rules(BaseModel):
    """The part of the policy that a moderator can move."""

    offensive: Thresholds
    categories: dict[str, Thresholds]
    tolerate: list[str]

    def applied_to(self, policy: Policy) -> Policy:
        return replace(
            policy,
            offensive=_in_order(self.offensive),
            categories={name: _in_order(pair) for name, pair in self.categories.items()},
            tolerate=self.tolerate,
        )


class State(BaseModel):
    """The moderator's settings and corrections, which the browser sends with each request."""

    rules: Rules
    text: Any = ""  # not `str`, which refuses half an emoji
    shown: Literal["queue", "allow", "review", "remove", "judged"] = "queue"
    page: NonNegativeInt = 0
    corrections: dict[str, Correction] = {}
    last: str | None = None


class KeptScores(BaseModel):
    """Predictions that the browser stores, by the digest of each post's text."""

    scores: dict[str, Prediction]


def create_page(classifier: Classifier, scratch: Path) -> FastAPI:
    """The page's routes.

    `classifier` has the starting policy. The folder `scratch` holds a file only while it is in use.
    """
    first_policy = classifier.policy or Policy(Thresholds())
    about_model = model_view(classifier, first_policy)
    # Beside each queue are the columns and the warnings that reading its file gave.
    queues: dict[str, tuple[Queue, dict[str, Any]]] = {}

    async def check_setup(if_match: Annotated[str | None, Header()] = None) -> None:
        if if_match not in (None, about_model["setup"]):
            raise HTTPException(412, "The model or the policy has changed. Reload this page.")

    app = private_app(openapi_url=None, dependencies=[Depends(check_setup)])
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_MAX_STATE_BYTES)
    # Otherwise another site could reach the page by DNS rebinding.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))
    app.add_exception_handler(OlidError, lambda _, error: _json({"detail": str(error)}, 400))

    async def state_of(request: Request) -> tuple[State, Policy]:
        state = await read_body(request, State)
        return state, state.rules.applied_to(first_policy)

    def queue_of(name: str, is_scored: bool = False) -> Queue:
        queue = queues[name][0] if name in queues else None
        if not queue or (is_scored and queue.scored < len(queue.posts)):
            raise HTTPException(404, "The file is no longer loaded. Reload this page.")
        return queue

    def read(path: Path, reading: ReadOptions) -> tuple[Queue | None, dict[str, Any]]:
        with _caught_warnings(path) as warnings:
            report: dict[str, Any] = {"warnings": warnings}
            try:
                rows = reading.open(path)
                report["columns"] = columns_to_offer(rows)
                column = rows.text_column(reading.text_column)
                upload = Upload(path.name, rows, column, read_posts(rows, column))
            except OlidError as error:
                return None, report | {"error": _reworded(error, path)}
            return Queue(classifier, upload), report | {"column": column}

    @app.get("/model")
    async def model() -> Response:
        return _json(about_model)

    @app.post("/post")
    async def one_post(request: Request) -> Response:
        state, policy = await state_of(request)
        if len(text := str(state.text)) > MAX_CHARACTERS:
            raise OlidError(f"The post has over {MAX_CHARACTERS:,} characters. Give it in parts.")
        prediction, parts = await run_in_threadpool(
            lambda: read_and_mark(classifier.with_policy(policy), text)
        )
        return _json(post_view(classifier, prediction, policy.decide(prediction), parts))

    @app.post("/policy")
    async def policy_file(request: Request) -> Response:
        _, policy = await state_of(request)
        return _attachment("policy.toml", policy.to_toml().encode())

    @app.put("/queues/{name}", max_body_size=MAX_BYTES)
    async def upload(
        name: str, reading: Annotated[ReadOptions, Query()], request: Request
    ) -> Response:
        queues.pop(name, None)
        with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            path = Path(folder, Path(reading.name).name)
            try:
                with path.open("wb") as file:
                    async for chunk in request.stream():
                        file.write(chunk)
            except (OSError, ValueError) as error:
                raise OlidError(_reworded(f"Cannot take the file: {error}.", path)) from error
            queue, report = await run_in_threadpool(read, path, reading)
        if not queue:
            return _json(report)
        queues[name] = queue, report
        if len(queues) > _MAX_QUEUES:
            del queues[next(iter(queues))]
        return await describe(name)

    @app.get("/queues/{name}")
    async def describe(name: str) -> Response:
        queue = queue_of(name)
        in_file = {key: own and own.model_dump() for key, own in queue.in_file.by_key.items()}
        posts = {"keys": list(queue.indexes), "corrections": in_file, "scored": queue.scored}
        return _json(queues[name][1] | posts)

    @app.delete("/queues", status_code=204)
    async def forget_all() -> None:
        queues.clear()

    @app.delete("/queues/{name}", status_code=204)
    async def forget(name: str) -> None:
        queues.pop(name, None)

    @app.put("/queues/{name}/scores", status_code=204)
    async def restore_scores(name: str, request: Request) -> None:
        queue_of(name).add_predictions((await read_body(request, KeptScores)).scores)

    # The tab asks for each step, so nothing is scored for one that was closed.
    @app.post("/queues/{name}/scores")
    def score_more(name: str) -> Response:
        queue = queue_of(name)
        new = KeptScores(scores=queue.score_more())
        return _json(new.model_dump() | {"scored": queue.scored})

    @app.post("/queues/{name}/{kind}")
    async def from_queue(
        name: str, kind: Literal["posts", "labelled", "corrections"], request: Request
    ) -> Response:
        (state, policy), queue = await state_of(request), queue_of(name, is_scored=True)

        def answer() -> Response:
            corrections = queue.corrections(state.corrections)
            if kind == "posts":
                place = state.shown, state.page, state.last
                return _json(queue_view(queue, policy, corrections, *place))
            with TemporaryDirectory(dir=scratch) as folder:
                if kind == "labelled":
                    path = save_labelled(queue, policy, corrections, Path(folder))
                else:
                    path = save_corrections(queue, corrections, Path(folder))
                return _attachment(path.name, path.read_bytes())

        return await run_in_threadpool(answer)

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _in_order(pair: Thresholds) -> Thresholds:
    """Lower the review threshold to the remove one if it is above it, which sliders allow."""
    if pair.review is None or pair.remove is None:
        return pair
    return Thresholds(min(pair.review, pair.remove), pair.remove)


def _json(content: Any, status: int = 200) -> Response:
    # In ASCII, since a post may hold half an emoji.
    return Response(json.dumps(content), status, media_type="application/json")


def _attachment(name: str, content: bytes) -> Response:
    return Response(
        content, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    )


_MAX_WARNINGS = 20
# How to change each of the file reader's settings on the page.
_CONTROLS = {
    "encoding": "set “Encoding”",
    "input_format": "end its name with .{}",
    "no_header": "tick “No header row”",
    "quotes": "set “Quotes”",
    "sheet": "clear “Sheet”",
    "skip_bad_rows": "tick “Leave out bad rows”",
    "skip_rows": "set “Rows to skip”",
    "text_column": "set “Text column”",
}


def _as_control(remedy: Remedy) -> str | None:
    words = _CONTROLS.get(remedy.setting)
    if remedy.setting in ("text_column", "quotes") and remedy.value:
        return f"{words} to {remedy.value!r}"
    return words and words.format(remedy.value)


def _reworded(message: OlidError | str, path: Path) -> str:
    """A reader's message, naming the page's controls, and the file without its folder."""
    text = message.worded(_as_control) if isinstance(message, OlidError) else message
    return text.replace(str(path), path.name)


@contextmanager
def _caught_warnings(path: Path) -> Iterator[list[str]]:
    """Collect the warnings that the package logs in this thread, for the page to show."""
    logger, collector = logging.getLogger("olid_hf"), _WarningCollector(path)
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
    if collector.count > _MAX_WARNINGS:
        collector.messages.append(f"And {collector.count - _MAX_WARNINGS:,} more.")


class _WarningCollector(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__(logging.WARNING)
        self._path, self._thread = path, threading.get_ident()
        self.messages: list[str] = []
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.count += 1
            if self.count <= _MAX_WARNINGS:
                message = record.msg if isinstance(record.msg, OlidError) else record.getMessage()
                self.messages.append(_reworded(message, self._path))


_HOST = "127.0.0.1"
_USUAL_PORTS = range(7860, 7960)
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:"),
    # The browser's cache would outlast "Forget my work", and an upgrade of the page's scripts.
    ("Cache-Control", "no-store"),
]
_STOP_SIGNALS = [found for found in signal.Signals if found.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def run_page(classifier: Classifier, port: int | None, announce: Callable[[str], None]) -> None:
    with _socket(port) as listener, TemporaryDirectory(prefix="olid-hf-demo-") as scratch:
        app = create_page(classifier, Path(scratch))
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", ws="none", headers=_HEADERS)
        )
        # However it is stopped, even by closing the terminal, it first deletes any upload.
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        announce(f"http://{_HOST}:{listener.getsockname()[1]}")
        server.run([listener])


def _socket(port: int | None) -> socket.socket:
    """Listen on the given port, or else on the first free one."""
    for candidate in _USUAL_PORTS if port is None else ():
        with suppress(OlidError):
            return listen(_HOST, candidate)
    return listen(_HOST, port or 0)
