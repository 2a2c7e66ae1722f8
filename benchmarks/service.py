"""One worker of `olid-hf serve`, on loopback and on Linux."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice, repeat, takewhile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.measures import tweets
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.server import google_api, perspective
from olid_hf.server.web import MAX_BODY_BYTES

CLIENTS = 32
UPLOADS = 400
# Each of these characters is read as several tokens.
WORST_POST = "⒇🔠" * (MAX_CHARACTERS // 2)

_EMPTY = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def measure(
    pid: int, port: int, texts: list[str], seconds: float, patience: float
) -> dict[str, Any]:
    """It takes about nine times `seconds`, and up to `patience` more to finish the worst post."""
    # Each is made distinct, so that no cache can answer.
    posts = (_predict(f"{text} {number}") for number, text in enumerate(cycle(texts)))
    comments = _comments(cycle(texts))
    record: dict[str, Any] = {
        "empty": await _load(port, repeat(_EMPTY), seconds / 5, CLIENTS),
        "crowd": await _load(port, posts, seconds, CLIENTS),
        "alone": await _load(port, posts, seconds),
        "comment": await _load(port, comments, seconds),
        "usual_megabytes": _peak_megabytes(pid),
    }

    worst_waits: list[float] = []
    worst = asyncio.create_task(_client(port, repeat(_predict(WORST_POST)), worst_waits))
    record["beside"] = await _load(port, posts, seconds)
    record["comment_beside"] = await _load(port, comments, seconds)
    await asyncio.gather(
        _load(port, posts, 3 * seconds, CLIENTS),
        _load(port, comments, 3 * seconds),
        *(_unfinished_upload(port, 3 * seconds) for _ in range(UPLOADS)),
    )
    # Memory may peak as the post ends.
    deadline = perf_counter() + patience
    while not worst_waits and not worst.done() and perf_counter() < deadline:
        await asyncio.sleep(0.1)
    record["worst_megabytes"] = _peak_megabytes(pid)
    worst.cancel()
    with suppress(asyncio.CancelledError):
        await worst
    return record | {"worst_posts_finished": len(worst_waits)}


def _request(path: str, content: Any) -> bytes:
    body = json.dumps(content, ensure_ascii=False).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def _predict(text: str) -> bytes:
    return _request("/v1/predict", {"texts": text})


def _comments(texts: Iterator[str]) -> Iterator[bytes]:
    """The longest that Perspective takes."""
    while True:
        text = "\n".join(islice(texts, 1000)).encode()[: perspective.MAX_BYTES]
        comment = {"text": text.decode(errors="ignore")}
        question = {"comment": comment, "requestedAttributes": {"TOXICITY": {}}}
        yield _request(google_api.ANALYZE, question)


async def _load(
    port: int, requests: Iterator[bytes], seconds: float, clients: int = 1
) -> dict[str, float]:
    waits: list[float] = []
    start = perf_counter()
    in_time = takewhile(lambda _: not waits or perf_counter() - start < seconds, requests)
    await asyncio.gather(*(_client(port, in_time, waits) for _ in range(clients)))
    percentiles = {f"p{rank}_ms": float(np.percentile(waits, rank)) * 1000 for rank in (50, 99)}
    return {"requests": len(waits), "rate": len(waits) / (perf_counter() - start)} | percentiles


async def _client(port: int, requests: Iterable[bytes], waits: list[float]) -> None:
    """An HTTP library would be slower than the server that it measures."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        for request in requests:
            start = perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"The server answered {head!r}")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            waits.append(perf_counter() - start)
    finally:
        writer.close()


_UNFINISHED = memoryview(_predict("a" * (MAX_BODY_BYTES - 100)))[:-1]


async def _unfinished_upload(port: int, seconds: float) -> None:
    _, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(_UNFINISHED)
    await asyncio.sleep(seconds)
    writer.transport.abort()


def _peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6


@contextmanager
def server(model: str) -> Iterator[tuple[int, int]]:
    """Its process id and its port."""
    options = ["--model", model, "--policy", "standard", "--port", "0"]
    command = [sys.executable, "-m", "olid_hf", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            for line in process.stderr or ():
                if port := re.search(r"127\.0\.0\.1:(\d+)", log := log + line):
                    yield process.pid, int(port[1])
                    return
            raise RuntimeError(f"The service did not start:\n{log}")
        finally:
            process.terminate()
            process.communicate()


def measure_service(model: str) -> dict[str, Any]:
    """It takes up to six minutes."""
    texts = tweets()
    with server(model) as (pid, port):
        return asyncio.run(measure(pid, port, texts, seconds=10, patience=240))
