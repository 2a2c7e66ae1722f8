"""Time `olid-hf serve` on loopback: `python -m benchmarks.service`.

It rewrites its record and the table in docs/service.md.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice, repeat
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import psutil

from benchmarks.__main__ import describe_machine
from benchmarks.common import tweets, verdict
from benchmarks.generated_part import with_generated
from olid_hf import DEFAULT_MODEL
from olid_hf.evaluation.audit import model_sha256
from olid_hf.saving import write_json

RECORD = Path(__file__).with_suffix(".json")
PAGE = Path(__file__).parents[1] / "docs/service.md"
CONNECTIONS = 32
_ROUNDS = 10
_EMPTY = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def measure(model: str, requests: int) -> dict[str, Any]:
    # Each is made distinct, so that a cache would show as growth.
    posts = (_request(f"{text} {number}") for number, text in enumerate(cycle(tweets())))
    size, alone = requests // _ROUNDS, max(requests // 500, 10)
    loads: dict[str, tuple[Iterator[bytes], int, int]] = {
        "empty": (repeat(_EMPTY), size // 10, CONNECTIONS),
        "post": (posts, size, CONNECTIONS),
        "empty_alone": (repeat(_EMPTY), alone, 1),
        "post_alone": (posts, alone, 1),
    }
    seconds = dict.fromkeys(loads, 0.0)
    waits: dict[str, list[float]] = {name: [] for name in loads}
    megabytes = []
    with _server(model) as (worker, port):
        # The loads take turns, so that a slow spell of the machine falls on all of them.
        for number in range(1, _ROUNDS + 1):
            for name, (source, count, connections) in loads.items():
                batch = list(islice(source, count))
                start = perf_counter()
                waits[name] += asyncio.run(_send(batch, port, connections))
                seconds[name] += perf_counter() - start
            megabytes.append(worker.memory_info().rss / 1e6)
            print(f"Round {number} of {_ROUNDS}.", file=sys.stderr)
    results = {
        name: {"requests": len(own), "rate": len(own) / seconds[name]}
        | {f"p{rank}_ms": np.percentile(own, rank) * 1000 for rank in (50, 99)}
        for name, own in waits.items()
    }
    setting = {"machine": describe_machine(), "model_sha256": model_sha256(Path(model))}
    return setting | {"loads": results, "megabytes": megabytes}


def section(record: dict[str, Any]) -> str:
    loads, megabytes = record["loads"], record["megabytes"]
    titles = {
        "post": f"One post, {CONNECTIONS} clients",
        "empty": f"Empty route, {CONNECTIONS} clients",
        "post_alone": "One post, one client",
        "empty_alone": "Empty route, one client",
    }
    rows = "".join(
        "| {} | {requests:,} | {rate:,.0f} | {p50_ms:.1f} | {p99_ms:.1f} |\n".format(
            x, **loads[key]
        )
        for key, x in titles.items()
    )
    share = loads["post"]["rate"] / loads["empty"]["rate"]
    growth = megabytes[-1] / megabytes[0]
    return f"""\
Measured on {record["machine"]}, which the clients shared with the worker.

| | Requests | A second | p50, ms | p99, ms |
| --- | --- | --- | --- | --- |
{rows}
| | Measured | Target | Met |
| --- | --- | --- | --- |
| Rate against the empty route, {CONNECTIONS} clients | {share:.2f}× | 0.5× | {verdict(share >= 0.5)} |
| The worker's most memory | {max(megabytes):.0f} MB | 200 MB | {verdict(max(megabytes) < 200)} |
| Its memory at the end, against a tenth of the way | {growth:.2f}× | 1.05× | {verdict(growth <= 1.05)} |
"""  # noqa: E501


def _request(text: str) -> bytes:
    body = json.dumps({"texts": text}).encode()
    head = f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def _send(requests: list[bytes], port: int, connections: int) -> list[float]:
    """Each request's wait. An HTTP library would be slower than the server that it measures."""
    unsent, waits = iter(requests), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in unsent:
            start = perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"The server answered {head!r}")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            waits.append(perf_counter() - start)
        writer.close()

    await asyncio.gather(*(client() for _ in range(connections)))
    return waits


@contextmanager
def _server(model: str) -> Iterator[tuple[psutil.Process, int]]:
    options = ["--model", model, "--policy", "standard", "--port", "0"]
    command = [sys.executable, "-m", "olid_hf", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (x for line in server.stderr or () for x in re.findall(r"\.1:(\d+)", line))
            yield psutil.Process(server.pid), int(next(ports))
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.service", description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="an ONNX checkpoint's folder")
    parser.add_argument("--requests", type=int, default=100_000, help="how many single posts")
    options = parser.parse_args()
    record = measure(options.model, options.requests)
    write_json(RECORD, record)
    PAGE.write_text(with_generated(PAGE, section(record)), encoding="utf-8")
    print(section(record))


if __name__ == "__main__":
    main()
