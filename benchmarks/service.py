"""One worker of `olid-hf serve`, on one core, on loopback and on Linux."""

import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import count, cycle, repeat, takewhile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.measures import tweets
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.server import forums, google_api, perspective
from olid_hf.server.web import MAX_BODY_BYTES

CLIENTS = 32
FLOOD_CLIENTS = 100
UPLOADS = 400
# Each of these characters is read as several tokens.
WORST_POST = "⒇🔠" * (MAX_CHARACTERS // 2)

_EMPTY = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
# A chat line comes to a worker that has been doing something else, not straight after another.
_CHAT_PAUSE = 0.02


@dataclass
class _Answers:
    waits: list[float] = field(default_factory=list)  # in seconds, of the successful requests
    refused: int = 0
    last_body: bytes = b""


async def measure(
    pid: int, port: int, texts: list[str], seconds: float, limit: float
) -> dict[str, Any]:
    """It takes about eleven times `seconds`, and waits for the worst post until `limit` seconds."""
    deadline, tweets = perf_counter() + limit, cycle(texts)
    # Each is made distinct, so that no cache can answer.
    posts = (_predict(f"{text} {number}") for number, text in enumerate(tweets))
    lines = (_predict(f"hi there {number}") for number in count())
    longest = repeat(perspective.MAX_BYTES)
    comments = (_comment(google_api.ANALYZE, _joined(tweets, size)) for size in longest)
    record: dict[str, Any] = {
        "empty": await _load(port, repeat(_EMPTY), seconds / 4, CLIENTS),
        "crowd": await _load(port, posts, seconds, CLIENTS),
        "alone": await _load(port, posts, seconds),
        "comment": await _load(port, comments, seconds),
        "coral_bytes": await _longest_read_for_coral(port, tweets),
        "chat": await _load(port, lines, seconds / 2, pause=_CHAT_PAUSE),
    }
    mixed = np.random.default_rng(0).integers(1500, perspective.MAX_BYTES, 1000).tolist()
    for name, sizes in {"chat_in_flood": [1500], "chat_in_mixed_flood": mixed}.items():
        flood = (_predict(_joined(tweets, size)) for size in cycle(sizes))
        async with _in_background(port, flood, FLOOD_CLIENTS) as answers:
            chat = await _load(port, lines, seconds, pause=_CHAT_PAUSE)
        record[name] = chat | {"flood_read": len(answers.waits), "flood_refused": answers.refused}
    record["usual_megabytes"] = _peak_megabytes(pid)

    async with _in_background(port, repeat(_predict(WORST_POST))) as worst:
        record["beside"] = await _load(port, posts, seconds)
        record["comment_beside"] = await _load(port, comments, seconds)
        async with _in_background(port, posts, CLIENTS), _in_background(port, comments):
            await asyncio.gather(*(_unfinished_upload(port, 2 * seconds) for _ in range(UPLOADS)))
        # Memory may peak as the post ends.
        while not worst.waits and perf_counter() < deadline:
            await asyncio.sleep(0.1)
        record["worst_megabytes"] = _peak_megabytes(pid)
    return record | {"worst_posts_finished": len(worst.waits)}


async def _longest_read_for_coral(port: int, texts: Iterator[str]) -> int:
    """The most bytes of a comment that are read within Coral's default timeout, to about 5%."""

    async def is_read(size: int) -> bool:
        answers = _Answers()
        await _client(port, [_comment(forums.CORAL_ANALYZE, _joined(texts, size))], answers)
        return "unread" not in json.loads(answers.last_body)

    read, held = 100, MAX_CHARACTERS
    if await is_read(held):
        return held
    while held > 1.05 * read:
        size = round((read * held) ** 0.5)
        # A length counts only if two different comments are read.
        read, held = (size, held) if await is_read(size) and await is_read(size) else (read, size)
    return read


def _request(path: str, content: Any) -> bytes:
    body = json.dumps(content, ensure_ascii=False).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def _predict(text: str) -> bytes:
    return _request("/v1/predict", {"texts": text})


def _comment(path: str, text: str) -> bytes:
    return _request(path, {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}})


def _joined(texts: Iterator[str], size: int) -> str:
    """The next texts as the lines of one post, which is cut at `size` bytes."""
    post = bytearray()
    while len(post) < size:
        post += f"{next(texts)}\n".encode()
    return post[:size].decode(errors="ignore")


async def _load(
    port: int, requests: Iterator[bytes], seconds: float, clients: int = 1, pause: float = 0
) -> dict[str, float]:
    answers, start = _Answers(), perf_counter()
    waits = answers.waits
    in_time = takewhile(lambda _: not waits or perf_counter() - start < seconds, requests)
    await asyncio.gather(*(_client(port, in_time, answers, pause) for _ in range(clients)))
    percentiles = {f"p{rank}_ms": float(np.percentile(waits, rank)) * 1000 for rank in (50, 99)}
    rate = len(waits) / (perf_counter() - start)
    return {"requests": len(waits), "refused": answers.refused, "rate": rate} | percentiles


@asynccontextmanager
async def _in_background(
    port: int, requests: Iterator[bytes], clients: int = 1
) -> AsyncIterator[_Answers]:
    """Clients that keep sending until the block ends, and then hang up."""
    answers = _Answers()
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(_client(port, requests, answers)) for _ in range(clients)]
        yield answers
        for task in tasks:
            task.cancel()


async def _client(
    port: int, requests: Iterable[bytes], answers: _Answers, pause: float = 0
) -> None:
    """An HTTP library would be slower than the server that it measures."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        for request in requests:
            start = perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(re.findall(rb"content-length: (\d+)", head)[0])
            answers.last_body = await reader.readexactly(length)
            if head.startswith(b"HTTP/1.1 200"):
                answers.waits.append(perf_counter() - start)
                await asyncio.sleep(pause)
            elif retry_after := re.search(rb"retry-after: (\d+)", head):
                answers.refused += 1
                await asyncio.sleep(int(retry_after[1]))
            else:
                raise RuntimeError(f"The server answered {head!r}")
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
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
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
    """It takes up to 90 seconds."""
    texts = tweets()
    with server(model) as (pid, port):
        return asyncio.run(measure(pid, port, texts, seconds=4, limit=80))
