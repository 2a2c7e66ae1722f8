"""Labels a stream of rows a bounded batch at a time, and counts the answers."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import ACTIONS
from olid_hf.inference.prediction import Prediction, Word
from olid_hf.inference.spans import Span, masked
from olid_hf.tables import limits
from olid_hf.tables.reading import live_rows
from olid_hf.tables.source import BadRow
from olid_hf.tables.stream import NumberedRow, RowStream

# Where the value of `skipped` would not explain itself to a person.
_WORDING = {
    "language": "skipped for their language",
    "missing": "with no text to read",
    "stopped": "unread when the stream was stopped",
}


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


def summary(counts: Counts) -> str:
    """Such as "8 rows: 6 NOT, 1 OFF, 1 blank. Actions: 7 allow, 1 review, ..."."""
    labels = ", ".join(
        f"{count:,} {_WORDING.get(name, name)}" for name, count in sorted(counts.items())
    )
    sentences = [_rows(counts.total(), "row") + (f": {labels}" if labels else "")]
    if (labelled := counts.not_english - counts["language"]) > 0:
        sentences.append(f"{labelled:,} labelled but in another language")
    if counts.actions:
        sentences.append("Actions: " + ", ".join(f"{counts.actions[x]:,} {x}" for x in ACTIONS))
    if counts.bad_rows:
        sentences.append(f"Left out {_rows(counts.bad_rows, 'bad row')}")
    return ". ".join(sentences) + "."


def _rows(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


logger = logging.getLogger(__name__)

_ROWS_PER_BATCH = 2048
# Progress, a stream's answers and Ctrl-C all wait for a batch, so the model's speed sizes it.
_SECONDS_PER_BATCH = 1.0
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 4_000, 500_000
_FASTEST_GROWTH = 8
# Docker kills a program ten seconds after asking it to stop, and then nothing would be saved.
_SECONDS_TO_FINISH = 5.0
_MOST_REPORTS = 20
_ADVICE = {
    "too long": f"over {MAX_CHARACTERS:,} characters, so it gets no label. "
    "Split it to have it read.",
    "missing": "{column!r} is absent or cannot be read, so the row gets no label. "
    "If its post is in another field, name that with --text-column.",
}

# A row and its text, which is None if the row lacks it.
_Post = tuple[NumberedRow, str | None]


class Labelled(NamedTuple):
    line: int
    fields: dict[str, Any]
    text: str
    prediction: Prediction
    words: list[Word] | None

    @property
    def spans(self) -> list[Span] | None:
        return self.prediction.spans

    @property
    def censored(self) -> str | None:
        return None if self.spans is None else masked(self.text, self.spans, "*")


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
    # Whether every row has been read, so that no batch follows those that are being given.
    is_read: bool = field(default=False, init=False)
    _deadline: float | None = field(default=None, init=False)
    _characters_per_batch: float = field(default=_FEWEST_CHARACTERS, init=False)

    def __post_init__(self) -> None:
        # Refuses what this model cannot do before any output is written.
        self.classifier.predict([], self.subtask, self.threshold, spans=self.spans or self.censor)

    @property
    def level(self) -> str:
        """The level that was asked about."""
        return self.subtask or (self.classifier.levels or self.classifier.heads.names)[0]

    @property
    def is_stopped(self) -> bool:
        return self._deadline is not None

    def stop(self) -> None:
        """End a live stream after the rows that have already come."""
        self._deadline = self._deadline or time.monotonic() + _SECONDS_TO_FINISH

    def __iter__(self) -> Iterator[list[Labelled]]:
        for posts in self._gathered():
            batch, due = [], None
            for row in self._label(posts):
                batch.append(row)
                # Explanations take more readings of each post, so part may go ahead.
                due = due or time.monotonic() + _SECONDS_PER_BATCH
                if time.monotonic() > due:
                    yield batch
                    batch, due = [], None
            if batch:
                yield batch
        self.counts.bad_rows = self.rows.bad_rows.count

    def _gathered(self) -> Iterator[list[_Post]]:
        rows = self.rows
        posts: list[_Post] = []
        characters, most_size = 0, rows.size_read() + limits.MOST_SIZE_GATHERED
        for row in live_rows(rows, lambda: self.is_stopped) if rows.live else rows:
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
        # Unread posts are reported here and not by the classifier, which knows no line numbers.
        readable = [text if text and len(text) <= MAX_CHARACTERS else "" for _, text in posts]
        is_late = self._is_late()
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
                is_left_out = prediction.skipped or self._is_late()
                words = [] if is_left_out else self.classifier.explain(text, self.subtask)
            counts[prediction.skipped or prediction.label(level) or "scored"] += 1
            counts.not_english += bool(prediction.unread_language)
            if prediction.action:
                counts.actions[prediction.action] += 1
            yield Labelled(line, fields, text, prediction, words)

    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _predict(self, texts: list[str]) -> list[Prediction]:
        """Predict, and size the next batch by how long this one took."""
        started = time.monotonic()
        spans = self.spans or self.censor
        predictions = self.classifier.predict(texts, self.subtask, self.threshold, spans=spans)
        seconds = max(time.monotonic() - started, _SECONDS_PER_BATCH / _FASTEST_GROWTH)
        fitting = sum(map(len, texts)) * _SECONDS_PER_BATCH / seconds
        self._characters_per_batch = min(max(fitting, _FEWEST_CHARACTERS), _MOST_CHARACTERS)
        return predictions

    def _unread(self, line: int, reason: str) -> Prediction:
        if reason in _ADVICE and self.counts[reason] < _MOST_REPORTS:
            advice = _ADVICE[reason].format(column=self.text_column)
            logger.warning("%s: %s", self.rows.place(line), advice)
        return self.classifier.unread(reason)
