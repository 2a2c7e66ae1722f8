"""Runs the model for many requests at once, away from the event loop."""

import asyncio
from itertools import islice

from fastapi import HTTPException

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction

# Work is counted in characters, and even an empty post takes some.
_WORK_PER_POST = 100
_MOST_QUICK_WORK = 2_000
QUICK_CAPACITY = 200_000
SLOW_CAPACITY = 4_000_000
# The tokenizer's memory grows with what it is given at once.
_WORK_PER_BATCH = 100_000


class Scorer:
    """Small requests have a lane of their own, so that they never wait behind a long post."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._quick = _Lane(classifier, QUICK_CAPACITY)
        self._slow = _Lane(classifier, SLOW_CAPACITY)

    async def predict(self, texts: list[str]) -> list[Prediction]:
        lane = self._quick if _work(texts) <= _MOST_QUICK_WORK else self._slow
        return await lane.predict(texts)


class _Lane:
    """Requests that arrive while the model is busy make up its next batch. None waits for more."""

    def __init__(self, classifier: Classifier, capacity: int) -> None:
        self._classifier, self._room = classifier, capacity
        self._waiting: list[tuple[list[str], asyncio.Future[list[Prediction]]]] = []
        self._task: asyncio.Task[None] | None = None

    async def predict(self, texts: list[str]) -> list[Prediction]:
        if (work := _work(texts)) > self._room:
            message = "Too many posts are waiting. Try again in a second."
            raise HTTPException(429, message, {"Retry-After": "1"})
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((texts, answer))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        self._room -= work
        try:
            # Shielded, so that a request which is cancelled does not fail the rest of its batch.
            return await asyncio.shield(answer)
        finally:
            self._room += work

    async def _drain(self) -> None:
        while self._waiting:
            batch, work = [], 0
            while self._waiting and work < _WORK_PER_BATCH:
                batch.append(self._waiting.pop(0))
                work += _work(batch[-1][0])
            texts = [text for own, _ in batch for text in own]
            try:
                predictions = iter(await asyncio.to_thread(self._predict, texts))
            except Exception as error:
                for _, answer in batch:
                    answer.set_exception(error)
            else:
                for own, answer in batch:
                    answer.set_result(list(islice(predictions, len(own))))

    def _predict(self, texts: list[str]) -> list[Prediction]:
        step = max(len(texts) * _WORK_PER_BATCH // max(_work(texts), 1), 1)
        parts = (texts[start : start + step] for start in range(0, len(texts), step))
        return [prediction for part in parts for prediction in self._classifier.predict(part)]


def _work(texts: list[str]) -> int:
    return sum(map(len, texts)) + _WORK_PER_POST * len(texts)
