"""Stops the network in the middle of a post, which may otherwise take a minute.

Torch has no such switch, so a model that it runs stops only between posts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from olid_hf.inference.runtime import onnxruntime

RUN_OPTIONS: ContextVar[Any] = ContextVar("run_options", default=None)
_FATAL_ONLY = 4


class Stopper:
    """Any thread may `stop` what another runs under `applied`. That run then raises."""

    def __init__(self) -> None:
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = _FATAL_ONLY  # Being stopped is no error.

    def stop(self) -> None:
        self._options.terminate = True

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = RUN_OPTIONS.set(self._options)
        try:
            yield
        finally:
            RUN_OPTIONS.reset(token)
