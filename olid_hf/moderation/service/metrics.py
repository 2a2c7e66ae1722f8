"""Counts for Prometheus. Their labels come from short fixed lists, never from a request."""

import os
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from olid_hf.inference.prediction import Prediction

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self._seconds = Histogram(
            "olid_request_seconds",
            "The time to answer a request.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=own,
        )
        self._actions = Counter(
            "olid_actions", "Posts to which /v1/predict gave each action.", ["action"], registry=own
        )
        self._dropped = Counter(
            "olid_dropped_connections", "Connections closed for being idle or slow.", registry=own
        )
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Each worker counts in a file there, and whichever is asked adds them up.
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route, status).observe(seconds)

    def count_actions(self, predictions: Iterable[Prediction]) -> None:
        for prediction in predictions:
            self._actions.labels(prediction.action or "none").inc()

    def count_dropped_connection(self) -> None:
        self._dropped.inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)
