"""Serves the page on loopback until it is stopped."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.page.app import create_page
from olid_hf.moderation.web import listen

_HOST = "127.0.0.1"
_USUAL_PORTS = range(7860, 7960)
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:"),
    # The browser's cache would outlast "Forget my work", and an upgrade of the page's scripts.
    ("Cache-Control", "no-store"),
]
_STOPPING = [found for found in signal.Signals if found.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def run(classifier: Classifier, port: int | None, announce: Callable[[str], None]) -> None:
    with _socket(port) as listener, TemporaryDirectory(prefix="olid-hf-demo-") as scratch:
        app = create_page(classifier, Path(scratch))
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", ws="none", headers=_HEADERS)
        )
        # However it is stopped, even by closing the terminal, it first deletes any upload.
        for number in _STOPPING:
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        announce(f"http://{_HOST}:{listener.getsockname()[1]}")
        server.run([listener])


def _socket(port: int | None) -> socket.socket:
    for candidate in _USUAL_PORTS if port is None else ():
        with suppress(OlidError):
            return listen(_HOST, candidate)
    return listen(_HOST, port or 0)
