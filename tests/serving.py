"""The service on loopback: in a thread, or as the command that users run."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from socket import create_connection
from threading import Thread

import httpx
import uvicorn

from olid_hf.server.app import server_config
from olid_hf.server.web import listen

KEY = "a-secret-key"


@contextmanager
def served(app, port=0):
    """Yield the address at which `app` answers."""
    server = uvicorn.Server(server_config(app, log_config=None))
    with listen("127.0.0.1", port) as socket:
        thread = Thread(target=server.run, args=([socket],), daemon=True)
        address = f"http://127.0.0.1:{socket.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def running(command, *options, environment=None):
    """Yield an `olid-hf` process, whose two outputs are its `stdout`, and the address it gave."""
    arguments = [sys.executable, "-m", "olid_hf", command, *map(str, options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(arguments, env=environment, **pipes) as process:
        try:
            lines = process.stdout
            yield process, next(url for line in lines for url in re.findall(r"http://\S+", line))
        finally:
            process.terminate()


def connect(address):
    return create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=60)


def eventually(condition):
    """Whether `condition()` comes true. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 60
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return is_true


def wait_until_healthy(address):
    for _ in range(600):
        try:
            return httpx.get(f"{address}/health", timeout=60).raise_for_status()
        except httpx.ConnectError:
            time.sleep(0.1)
    raise TimeoutError(address)
