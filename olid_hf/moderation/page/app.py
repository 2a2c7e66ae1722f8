"""The page's routes. A queue lives in memory, under a name that its browser tab made up."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, NonNegativeInt

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import Policy
from olid_hf.moderation.counts import Counts, summary
from olid_hf.moderation.page.advice import caught_warnings, reworded
from olid_hf.moderation.page.downloads import Correction, save_corrections, save_labelled
from olid_hf.moderation.page.queue import MAX_BYTES, TOO_LARGE, Queue, Reading, verdict_of
from olid_hf.moderation.page.views import model_view, post_view, queue_view
from olid_hf.moderation.web import body_chunks, private_app, read_body

_MOST_QUEUES = 4
_MOST_STATE_BYTES = 20_000_000


class Rules(BaseModel):
    """The part of the policy that a moderator can move."""

    offensive: dict[str, float | None]
    categories: dict[str, dict[str, float | None]]
    tolerate: list[str]


class State(BaseModel):
    """The tab keeps what the moderator has done, and sends what each request needs of it."""

    rules: Rules
    text: Any = ""  # not `str`, which refuses half an emoji
    action: Literal["allow", "review", "remove"] | None = None
    page: NonNegativeInt = 0
    corrections: dict[NonNegativeInt, Correction] = {}


def create_page(classifier: Classifier, scratch: Path, is_stopping: Callable[[], bool]) -> FastAPI:
    """`classifier` has the policy to start from. Files are in `scratch` only while in use."""
    first_policy = classifier.policy or Policy()
    queues: dict[str, Queue] = {}
    app = private_app(openapi_url=None)
    # Or another site could reach it, through a name of its own that points here.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_exception_handler(OlidError, lambda _, error: _json({"detail": str(error)}, 400))

    async def state_of(request: Request) -> tuple[State, Policy]:
        state = await read_body(request, State, _MOST_STATE_BYTES)
        return state, replace(first_policy, **state.rules.model_dump())

    def finished(name: str) -> Queue:
        if name not in queues or not queues[name].labelling:
            raise HTTPException(404, "The file is no longer loaded. Choose “Read again”.")
        return queues[name]

    def fill(name: str, queue: Queue, path: Path, reading: Reading) -> Response:
        with caught_warnings(path) as warnings:
            answer: dict[str, Any] = {"warnings": warnings}
            try:
                for _ in queue.fill(classifier, path, reading):
                    if is_stopping() or queues.get(name) is not queue:
                        raise OlidError("Reading was stopped. Choose “Read again”.")
            except OlidError as error:
                queue.posts = []
                answer["error"] = reworded(str(error), path)
        if queue.labelling:
            # The actions are left out, since they move with the thresholds.
            counts = Counts(queue.labelling.counts)
            counts.bad_rows = queue.labelling.counts.bad_rows
            answer |= {"summary": summary(counts), "column": queue.labelling.text_column}
        return _json(answer | {"columns": queue.columns})

    @app.get("/model")
    async def model() -> Response:
        return _json(model_view(classifier, first_policy))

    @app.post("/post")
    async def one_post(request: Request) -> Response:
        state, policy = await state_of(request)
        if len(text := str(state.text)) > MAX_CHARACTERS:
            raise OlidError(f"The post has over {MAX_CHARACTERS:,} characters. Give it in parts.")
        [prediction] = await run_in_threadpool(classifier.predict, [text])
        verdict = verdict_of(policy, prediction)
        return _json(await run_in_threadpool(post_view, classifier, text, prediction, verdict))

    @app.post("/policy")
    async def policy_file(request: Request) -> Response:
        _, policy = await state_of(request)
        return _attachment("policy.toml", policy.to_toml().encode())

    @app.put("/queues/{name}")
    async def upload(name: str, reading: Annotated[Reading, Query()], request: Request) -> Response:
        queues.pop(name, None)
        queue = queues[name] = Queue()
        if len(queues) > _MOST_QUEUES:
            del queues[next(iter(queues))]
        with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            path = Path(folder, Path(reading.name).name)
            try:
                with path.open("wb") as file:
                    async for chunk in body_chunks(request, MAX_BYTES, TOO_LARGE):
                        file.write(chunk)
            except (OSError, ValueError) as error:
                raise OlidError(reworded(f"Cannot take the file: {error}.", path)) from error
            return await run_in_threadpool(fill, name, queue, path, reading)

    @app.get("/queues/{name}/progress")
    async def progress(name: str) -> Response:
        return _json(len(queues.get(name, Queue()).posts))

    @app.post("/queues/{name}/posts")
    async def posts(name: str, request: Request) -> Response:
        state, policy = await state_of(request)
        arguments = finished(name), policy, state.action, state.page
        return _json(await run_in_threadpool(queue_view, *arguments))

    @app.post("/queues/{name}/{kind}")
    async def download(
        name: str, kind: Literal["labelled", "corrections"], request: Request
    ) -> Response:
        (state, policy), queue = await state_of(request), finished(name)
        if max(state.corrections, default=-1) >= len(queue.posts):
            raise OlidError("The corrections are for another file.")

        def write() -> Response:
            with TemporaryDirectory(dir=scratch) as folder:
                if kind == "labelled":
                    path = save_labelled(queue, policy, state.corrections, Path(folder))
                else:
                    path = save_corrections(queue, state.corrections, Path(folder))
                return _attachment(path.name, path.read_bytes())

        return await run_in_threadpool(write)

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _json(content: Any, status: int = 200) -> Response:
    # In ASCII, since a post may hold half an emoji.
    return Response(json.dumps(content), status, media_type="application/json")


def _attachment(name: str, content: bytes) -> Response:
    return Response(
        content, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    )
