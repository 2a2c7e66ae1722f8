"""Labels a stream of rows in batches of bounded size, and counts the labels."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, Queue
from threading import Thread
from typing import Any, NamedTuple

from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.prediction import Prediction, Word
from olid_hf.inference.spans import masked
from olid_hf.tables import limits
from olid_hf.tables.source import BadRow
from olid_hf.tables.stream import NumberedRow, RowStream

logger = logging.getLogger(__name__)

_ROWS_PER_BATCH = 2048
# Progress, a stream's answers and Ctrl-C all wait for a batch, so it is sized to take this long.
_SECONDS_PER_BATCH = 1.0
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 4_000, 500_000
_FASTEST_GROWTH = 8  # from one batch's size to the next
# Docker kills a program ten seconds after asking it to stop, and then nothing would be saved.
_SECONDS_TO_FINISH = 5.0
_MOST_WAITING_ROWS = 2048
_POLLING_SECONDS = 0.1
_MOST_WARNINGS = 20  # for each reason that a row gets no label
_ADVICE = {
    "too long": f"over {MAX_CHARACTERS:,} characters, so it gets no label. "
    "Split it to have it read.",
    "missing": "{column!r} is absent or cannot be read, so the row gets no label. "
    "If its post is in another field, name that with --text-column.",
}

# A row and its text, which is None if the row lacks it.
_Post = tuple[NumberedRow, str | None]


class Counts(Counter[str]):
    """The number of rows with each label, or with each reason for none. They add up to the rows.

    Attributes:
        not_english: How many of those rows have a passage in a language that the model does not
            read, labelled or not.
        actions: Under a policy, how many of them get each action.
        bad_rows: How many more rows could not be read, and were left out.
    """

    def __init__(self, counts: Mapping[str, int] | None = None) -> None:
        super().__init__(counts)
        self.not_english = self.bad_rows = 0
        self.actions: Counter[str] = Counter()

    def __reduce__(self) -> tuple[Any, ...]:
        # A `Counter` would leave its attributes behind on the way to another process.
        return type(self), (dict(self),), vars(self)


class Labelled(NamedTuple):
    """A row with its prediction, and with its words' weights if it was explained."""

    line: int
    fields: dict[str, Any]
    text: str
    prediction: Prediction
    words: list[Word] | None

    @property
    def censored(self) -> str | None:
        spans = self.prediction.spans
        return None if spans is None else masked(self.text, spans, "*")


@dataclass
class Labelling:
    """Iterates once over batches of labelled rows, and counts them."""

    classifier: Classifier
    rows: RowStream
    text_column: str
    subtask: str | None = None
    threshold: float | None = None
    explain: bool = False
    spans: bool = False
    censor: bool = False
    counts: Counts = field(default_factory=Counts)
    # Whether the input has ended, so that the rows being labelled are the last.
    is_read: bool = field(default=False, init=False)
    _deadline: float | None = field(default=None, init=False)
    _characters_per_batch: float = field(default=_FEWEST_CHARACTERS, init=False)

    def __post_init__(self) -> None:
        # Refuses what this model cannot do before any output is written.
        self.classifier.predict([], self.subtask, self.threshold, spans=self.spans or self.censor)

    @property
    def level(self) -> str:
        """The level that the user asked for, or else the model's first."""
        return self.subtask or (self.classifier.levels or self.classifier.heads.names)[0]

    @property
    def is_stopped(self) -> bool:
        return self._deadline is not None

    def stop(self) -> None:
        """End a live stream after the rows that have already arrived."""
        self._deadline = self._deadline or time.monotonic() + _SECONDS_TO_FINISH

    def __iter__(self) -> Iterator[list[Labelled]]:
        for posts in self._batches_of_posts():
            batch, due = [], None
            for row in self._label(posts):
                batch.append(row)
                # Explaining is slow, so the rows that are ready do not wait for the others.
                due = due or time.monotonic() + _SECONDS_PER_BATCH
                if time.monotonic() > due:
                    yield batch
                    batch, due = [], None
            if batch:
                yield batch
        self.counts.bad_rows = self.rows.bad_rows.count

    def _batches_of_posts(self) -> Iterator[list[_Post]]:
        rows = self.rows
        posts: list[_Post] = []
        characters, most_size = 0, rows.size_read() + limits.MOST_SIZE_GATHERED
        for row in _live_rows(rows, lambda: self.is_stopped) if rows.live else rows:
            if row:
                try:
                    text = rows.text(row, self.text_column)
                except BadRow as error:
                    rows.bad_rows.report(error.message, *error.remedies)
                    continue
                posts.append((row, text))
                characters += len(text or "")
            is_full = (
                len(posts) == _ROWS_PER_BATCH
                or characters >= self._characters_per_batch
                or rows.size_read() > most_size
            )
            if posts and (is_full or not row):
                yield posts
                posts, characters, most_size = [], 0, rows.size_read() + limits.MOST_SIZE_GATHERED
        self.is_read = True
        if posts:
            yield posts

    def _label(self, posts: list[_Post]) -> Iterator[Labelled]:
        # Posts that cannot be read are reported here, since the classifier knows no line numbers.
        readable = [text if text and len(text) <= MAX_CHARACTERS else "" for _, text in posts]
        is_late = self._is_past_deadline()
        predictions = self._predict([""] * len(posts) if is_late else readable)
        level, counts = self.level, self.counts
        for ((line, fields), text), prediction in zip(posts, predictions, strict=True):
            if text is None:
                prediction = self._unread(line, "missing")
            elif len(text) > MAX_CHARACTERS:
                prediction = self._unread(line, "too long")
            elif is_late:
                prediction = self._unread(line, "stopped")
            text, words = text or "", None
            if self.explain:
                is_left_out = prediction.skipped or self._is_past_deadline()
                words = [] if is_left_out else self.classifier.explain(text, self.subtask)
            counts[prediction.skipped or prediction.label(level) or "scored"] += 1
            counts.not_english += bool(prediction.unread_language)
            if prediction.action:
                counts.actions[prediction.action] += 1
            yield Labelled(line, fields, text, prediction, words)

    def _is_past_deadline(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _predict(self, texts: list[str]) -> list[Prediction]:
        """Predict, and size the next batch by how long this one took."""
        started = time.monotonic()
        spans = self.spans or self.censor
        predictions = self.classifier.predict(texts, self.subtask, self.threshold, spans=spans)
        seconds = max(time.monotonic() - started, _SECONDS_PER_BATCH / _FASTEST_GROWTH)
        characters = sum(map(len, texts)) * _SECONDS_PER_BATCH / seconds
        self._characters_per_batch = min(max(characters, _FEWEST_CHARACTERS), _MOST_CHARACTERS)
        return predictions

    def _unread(self, line: int, reason: str) -> Prediction:
        if reason in _ADVICE and self.counts[reason] < _MOST_WARNINGS:
            advice = _ADVICE[reason].format(column=self.text_column)
            logger.warning("%s: %s", self.rows.place(line), advice)
        return self.classifier.unread(reason)


def _live_rows(rows: RowStream, is_stopped: Callable[[], bool]) -> Iterator[NumberedRow | None]:
    """Read a stream in a thread. Yield each row, and None whenever no further row is waiting.

    Once `is_stopped`, only the rows that were already read are yielded.
    """
    # In the queue, None marks the end of the stream.
    waiting: Queue[NumberedRow | Exception | None] = Queue(_MOST_WAITING_ROWS)

    def read() -> None:
        size_when_empty = 0
        try:
            for row in rows:
                waiting.put(row)
                if rows.size_read() - size_when_empty > limits.MOST_SIZE_GATHERED:
                    waiting.join()
                    size_when_empty = rows.size_read()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    def arrivals() -> Iterator[NumberedRow | Exception | None]:
        while not is_stopped():
            with suppress(Empty):
                yield waiting.get(timeout=_POLLING_SECONDS)
                waiting.task_done()
        yield from [waiting.get() for _ in range(waiting.qsize())]

    Thread(target=read, daemon=True).start()
    for item in arrivals():
        # The signal that stops us may also cut off the program that writes the stream.
        if item is None or (isinstance(item, Exception) and is_stopped()):
            return
        if isinstance(item, Exception):
            yield None
            raise item
        yield item
        if waiting.empty():
            yield None
