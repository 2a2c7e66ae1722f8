"""Stops the network in the middle of a post, which may otherwise take a minute."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.onnx_backend import OnnxBackend
from olid_hf.inference.runtime import onnxruntime

_RUN_OPTIONS: ContextVar[Any] = ContextVar("run_options", default=None)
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
        token = _RUN_OPTIONS.set(self._options)
        try:
            yield
        finally:
            _RUN_OPTIONS.reset(token)


class _StoppableSession:
    def __init__(self, session: Any) -> None:
        self._session = session

    def run(self, names: Any, inputs: Any, options: Any = None) -> Any:
        return self._session.run(names, inputs, _RUN_OPTIONS.get() or options)


def make_stoppable(classifier: Classifier) -> None:
    """Torch has no such switch, so a model that it runs stops only between posts."""
    backend = classifier._backend
    if isinstance(backend, OnnxBackend) and not isinstance(backend._session, _StoppableSession):
        backend._session = _StoppableSession(backend._session)
