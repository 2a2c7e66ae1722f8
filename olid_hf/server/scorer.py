"""One queue of requests for the model, which scores the shortest first, on other threads."""

import asyncio
import string
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from math import ceil, inf
from time import monotonic

from starlette.exceptions import HTTPException

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.onnx_backend import CancellationToken
from olid_hf.inference.prediction import Prediction

# A request with no timeout of its own may take this long, or this many times its time alone.
DEFAULT_TIMEOUT, MAX_SLOWDOWN = 5.0, 5
# The network cannot be paused, so work that is this many times shorter runs beside it.
_PREEMPTION_RATIO = 3
_MAX_THREADS = 16  # more batches than that ratio ever lets run side by side
_BATCH_SECONDS = 0.05

# Work is counted in tokens, as estimated by `_work`.
_WORK_PER_POST = 25
_MEASURED_WORK = 10_000  # The speed is a moving average over about this much.
_LETTERS_AND_SPACE = f"{string.ascii_letters} ".encode()


class OutOfTime(HTTPException):
    """The posts cannot be read within their timeout. `wait` is the seconds of work ahead."""

    def __init__(self, wait: float = 0) -> None:
        seconds = max(ceil(wait), 1)
        message = f"The posts cannot be read in time. Try again in {seconds} s."
        super().__init__(429, message, {"Retry-After": str(seconds)})


@dataclass(eq=False)
class _Job:
    """The posts of one request. `costs` has the work of each post."""

    classifier: Classifier
    texts: list[str]
    spans: bool
    arrival: float
    timeout: float | None
    costs: list[int]
    work: int  # of the posts that no batch has taken yet
    overtaken_by: int = 0  # the work that went ahead while this job was the oldest in the queue
    predictions: list[Prediction] = field(default_factory=list)
    answer: asyncio.Future[list[Prediction]] = field(default_factory=asyncio.Future)

    @property
    def next_cost(self) -> int:
        return self.costs[len(self.predictions)]


@dataclass(eq=False)
class _Batch:
    """Posts of jobs that have the same classifier, and that all want spans or all do not."""

    start: float
    texts: dict[_Job, list[str]] = field(default_factory=dict)
    work: int = 0
    cancellation: CancellationToken = field(default_factory=CancellationToken)

    @property
    def is_abandoned(self) -> bool:
        return all(job.answer.done() for job in self.texts)

    def take(self, job: _Job, room: float) -> None:
        """Take the job's next post, and as many more as keep the batch's work within `room`."""
        start = end = len(job.predictions)
        while end == start or (end < len(job.texts) and self.work + job.costs[end] <= room):
            self.work += job.costs[end]
            job.work -= job.costs[end]
            end += 1
        self.texts[job], job.overtaken_by = job.texts[start:end], 0

    def predict(self) -> list[Prediction]:
        first = next(iter(self.texts))
        texts = [text for own in self.texts.values() for text in own]
        self.cancellation.attach_to_thread()
        return first.classifier.predict(texts, spans=first.spans)


class Scorer:
    """Gives `Classifier.predict`'s answers to the requests of one event loop.

    Args:
        current: Gives the classifier with the policy that is now in force.
    """

    def __init__(self, current: Callable[[], Classifier]) -> None:
        self.current = current
        self._queue: list[_Job] = []  # oldest first
        self._running: set[_Batch] = set()
        self._threads = ThreadPoolExecutor(_MAX_THREADS)
        # The first guess at the speed has little weight. It errs on the side of refusing nothing.
        self._seconds_per_token, self._measured_work = 1e-5, 100

    async def predict(
        self, texts: list[str], spans: bool = False, timeout: float | None = None
    ) -> list[Prediction]:
        """Queue the posts and wait for their predictions. Cancelling drops the remaining work.

        Raises `OutOfTime` as soon as the work ahead would make it take over `timeout` seconds.
        Work that has begun is finished, however long it takes.
        """
        if not texts:
            return []
        costs = list(map(_work, texts))
        job = _Job(self.current(), texts, spans, monotonic(), timeout, costs, sum(costs))
        self._queue.append(job)
        self._schedule()
        try:
            return await job.answer
        except asyncio.CancelledError:
            self._cancel_abandoned_batches()
            raise

    def _cancel_abandoned_batches(self) -> None:
        for batch in self._running:
            if batch.is_abandoned:
                batch.cancellation.cancel()
        self._schedule()

    def _schedule(self) -> None:
        self._refuse_late_jobs()
        while batch := self._next_batch():
            self._running.add(batch)
            reading = asyncio.get_running_loop().run_in_executor(self._threads, batch.predict)
            reading.add_done_callback(partial(self._finish, batch))

    def _waiting(self) -> list[_Job]:
        """The jobs that still want an answer, shortest first."""
        self._queue = [job for job in self._queue if not job.answer.done()]
        return sorted(self._queue, key=lambda job: job.work)

    def _refuse_late_jobs(self) -> None:
        now, ahead = monotonic(), 0.0
        ends = [
            (batch.work, batch.start + batch.work * self._seconds_per_token)
            for batch in self._running
            if not batch.is_abandoned
        ]
        for job in self._waiting():
            own = job.work * self._seconds_per_token
            blocking = (end for work, end in ends if job.work * _PREEMPTION_RATIO > work)
            wait = ahead + max([now, *blocking]) - now
            timeout = job.timeout or max(DEFAULT_TIMEOUT, MAX_SLOWDOWN * own)
            # A job with nothing ahead is tried, so that no estimate alone can refuse it.
            if wait and not job.predictions and now + wait + own > job.arrival + timeout:
                job.answer.set_exception(OutOfTime(wait))
            else:
                ahead += own

    def _next_batch(self) -> _Batch | None:
        max_work = min((batch.work for batch in self._running), default=inf) / _PREEMPTION_RATIO
        ready = [job for job in self._waiting() if job.work <= max_work]
        if not ready:
            return None
        # A stream of short work must not starve a long post, so the oldest gets half of the time.
        oldest = self._queue[0]
        is_due = oldest.work <= max_work and oldest.overtaken_by >= oldest.next_cost
        first = oldest if is_due else ready[0]
        # Only jobs of a like size share a batch, since each waits for all of it.
        peers = [
            job
            for job in ready
            if job is not first
            and job.work <= first.work * _PREEMPTION_RATIO
            and (job.classifier, job.spans) == (first.classifier, first.spans)
        ]
        batch, room = _Batch(monotonic()), min(_BATCH_SECONDS / self._seconds_per_token, max_work)
        batch.take(first, room)
        for job in peers:
            if batch.work + job.next_cost <= room:
                batch.take(job, room)
        if oldest not in batch.texts:
            oldest.overtaken_by += batch.work
        self._queue = [job for job in self._queue if job not in batch.texts]
        return batch

    def _finish(self, batch: _Batch, reading: asyncio.Future[list[Prediction]]) -> None:
        self._running.remove(batch)
        if error := reading.exception():
            for job in batch.texts:
                if not job.answer.done():
                    job.answer.set_exception(error)
        else:
            self._measure_speed(batch)
            predictions = iter(reading.result())
            for job, texts in batch.texts.items():
                job.predictions += [next(predictions) for _ in texts]
                if job.work:
                    self._queue.append(job)
                elif not job.answer.done():
                    job.answer.set_result(job.predictions)
        self._schedule()

    def _measure_speed(self, batch: _Batch) -> None:
        """Update the average, weighted by work, since a short batch's time is mostly overhead."""
        self._measured_work = min(self._measured_work + batch.work, _MEASURED_WORK)
        weight = min(batch.work / self._measured_work, 1)
        # Some systems' clocks are too coarse to time a batch.
        seconds = max(monotonic() - batch.start, 1e-4)
        self._seconds_per_token += weight * (seconds / batch.work - self._seconds_per_token)


def _work(text: str) -> int:
    """Estimate a post's tokens: one for four letters, and one for each byte of anything else."""
    encoded = text.encode(errors="replace")
    others = len(encoded.translate(None, _LETTERS_AND_SPACE))
    return _WORK_PER_POST + (len(encoded) - others) // 4 + others
