"""What `/metrics` shows to Prometheus."""

import os
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from olid_hf.inference.prediction import Prediction

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    """The service's counters. Their labels come from short fixed lists, never from a request."""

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
            "olid_actions",
            "Posts that got each action, by the rule that called for it.",
            ["route", "action", "rule"],
            registry=own,
        )
        self._timeouts = Counter(
            "olid_timeouts",
            "Requests whose posts could not be read in time.",
            ["route"],
            registry=own,
        )
        self._dropped = Counter(
            "olid_dropped_connections", "Connections closed for being silent or slow.", registry=own
        )
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Each worker counts in a file there, and the worker that is scraped adds them all up.
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route, status).observe(seconds)

    def count_verdicts(self, route: str, predictions: Iterable[Prediction]) -> None:
        for prediction in predictions:
            # A word list's rule ends with the entry, which is dropped since it quotes the post.
            rule = (prediction.rule or prediction.skipped or "none").partition(":")[0]
            self._actions.labels(route, prediction.action or "none", rule).inc()

    def count_timeouts(self, route: str, count: int = 1) -> None:
        self._timeouts.labels(route).inc(count)

    def count_dropped_connection(self) -> None:
        self._dropped.inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)
