"""Runs the model for many requests at once, away from the event loop."""

import asyncio
import os
import string
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.exceptions import HTTPException

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.onnx_backend import Stopper
from olid_hf.inference.policy import Policy
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import Span

# Work is counted in tokens, as estimated by `_work`.
_WORK_PER_POST = 25
_WORK_PER_BATCH = 2048
_MOST_QUICK_WORK = 500
_MOST_MEDIUM_WORK = 8_000  # takes in the longest comment that Perspective does, if it is prose
QUICK_CAPACITY = 50_000
MEDIUM_CAPACITY = 100_000
SLOW_CAPACITY = 1_000_000

_LETTERS_AND_SPACE = f"{string.ascii_letters} ".encode()


class Scored(NamedTuple):
    prediction: Prediction
    spans: list[Span] | None  # None if they were not asked for, or the post was not read
    policy: Policy | None  # the one that gave the prediction its action


def is_unread(prediction: Prediction) -> bool:
    """Whether it has no scores, or ones that a protocol of bare scores would pass off as sound."""
    is_doubted = prediction.subtask_a == "NOT" or prediction.rule == "language"
    return bool(prediction.skipped) or (prediction.english is False and is_doubted)


class Scorer:
    """Requests have three lanes by their size, so that none waits behind a much larger one.

    Args:
        current: Gives the classifier with the policy that is now in force.
    """

    def __init__(self, current: Callable[[], Classifier]) -> None:
        self.current = current
        self._quick, self._medium = _Lane(QUICK_CAPACITY), _Lane(MEDIUM_CAPACITY)
        self._slow = _Lane(SLOW_CAPACITY, _lower_thread_priority)

    async def score(self, texts: list[str], with_spans: bool = False) -> list[Scored]:
        """Cancelling this drops what is left of the work."""
        if not texts:
            return []
        # Finding spans reads a post a second time.
        costs = [_work(text) * (2 if with_spans else 1) for text in texts]
        job = _Job(self.current(), texts, costs, with_spans)
        if sum(costs) <= _MOST_QUICK_WORK:
            return await self._quick.score(job)
        return await (self._medium if sum(costs) <= _MOST_MEDIUM_WORK else self._slow).score(job)


@dataclass(eq=False)
class _Job:
    classifier: Classifier
    texts: list[str]
    costs: list[int]
    with_spans: bool
    scored: list[Scored] = field(default_factory=list)
    answer: asyncio.Future[list[Scored]] = field(default_factory=asyncio.Future)


_Batch = dict[_Job, list[str]]


class _Lane:
    """One thread. Waiting requests share its batches and take turns. None waits for more."""

    def __init__(self, capacity: int, on_thread_start: Callable[[], None] | None = None) -> None:
        self._capacity, self._held = capacity, 0
        self._thread = ThreadPoolExecutor(1, initializer=on_thread_start)
        self._waiting: deque[_Job] = deque()
        self._running: _Batch = {}
        self._stopper = Stopper()
        self._task: asyncio.Task[None] | None = None

    async def score(self, job: _Job) -> list[Scored]:
        work = sum(job.costs)
        if self._held and self._held + work > self._capacity:
            message = "Too many posts are waiting. Try again in a second."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self._waiting.append(job)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        self._held += work
        try:
            return await job.answer
        except asyncio.CancelledError:
            self._drop(job)
            raise
        finally:
            self._held -= work

    def _drop(self, job: _Job) -> None:
        if job in self._waiting:
            self._waiting.remove(job)
        elif job in self._running and all(other.answer.done() for other in self._running):
            self._stopper.stop()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while batch := self._next_batch():
            self._running, self._stopper = batch, Stopper()
            try:
                results = await loop.run_in_executor(self._thread, _score, batch, self._stopper)
            except Exception as error:
                for job in batch:
                    if not job.answer.done():
                        job.answer.set_exception(error)
            else:
                for job, scored in zip(batch, results, strict=True):
                    self._advance(job, scored)
        self._running = {}

    def _next_batch(self) -> _Batch:
        """The next posts of the first jobs. A post too long for a batch is one by itself."""
        batch: _Batch = {}
        room = _WORK_PER_BATCH
        while self._waiting:
            job = self._waiting[0]
            start = end = len(job.scored)
            is_other_policy = batch and job.classifier is not next(iter(batch)).classifier
            if is_other_policy or (batch and job.costs[start] > room):
                break
            self._waiting.popleft()
            if job.answer.done():
                continue
            while end < len(job.texts) and (end == start or job.costs[end] <= room):
                room -= job.costs[end]
                end += 1
            batch[job] = job.texts[start:end]
        return batch

    def _advance(self, job: _Job, scored: list[Scored]) -> None:
        if job.answer.done():
            return
        job.scored += scored
        if len(job.scored) == len(job.texts):
            job.answer.set_result(job.scored)
        else:
            self._waiting.append(job)


def _score(batch: _Batch, stopper: Stopper) -> list[list[Scored]]:
    classifier = next(iter(batch)).classifier

    def scored(text: str, prediction: Prediction, with_spans: bool) -> Scored:
        spans = _spans(classifier, text, prediction) if with_spans else None
        return Scored(prediction, spans, classifier.policy)

    with stopper.applied():
        predictions = iter(classifier.predict([text for own in batch.values() for text in own]))
        return [
            [scored(text, next(predictions), job.with_spans) for text in own]
            for job, own in batch.items()
        ]


def _spans(classifier: Classifier, text: str, prediction: Prediction) -> list[Span] | None:
    if prediction.skipped:
        return [] if prediction.skipped == "blank" else None
    is_calm = prediction.subtask_a == "NOT" and prediction.rule is None
    return [] if is_calm else classifier.find_spans(text)


def _work(text: str) -> int:
    """Four letters make about a token. Each byte of anything else, such as an emoji, may too."""
    encoded = text.encode()
    others = len(encoded.translate(None, _LETTERS_AND_SPACE))
    return _WORK_PER_POST + (len(encoded) - others) // 4 + others


def _lower_thread_priority() -> None:
    if sys.platform == "linux":  # Elsewhere this would slow the whole process.
        os.nice(10)
