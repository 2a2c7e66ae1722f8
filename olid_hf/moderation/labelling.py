"""Rows in, labelled rows out, a bounded batch at a time."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

from olid_hf.files.reading import Row, Rows
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.prediction import Prediction, Word

logger = logging.getLogger(__name__)

_ROWS_PER_BATCH = 2048
_CHARACTERS_PER_BATCH = 500_000
# An explanation reads a post twice for each word, and progress shows only between batches.
_EXPLAINED_CHARACTERS_PER_BATCH = 10_000
_MOST_REPORTS = 20


class Labelled(NamedTuple):
    line: int
    fields: dict[str, Any]
    text: str
    prediction: Prediction
    words: list[Word] | None


@dataclass
class Labelling:
    """Iterates once over batches of labelled rows, counting them by label or reason for none."""

    classifier: Classifier
    rows: Rows
    text_column: str
    subtask: str | None = None
    threshold: float | None = None
    explain: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        # Refuses a wrong level or threshold before any output is written.
        self.classifier.predict([], self.subtask, self.threshold)

    @property
    def level(self) -> str:
        """The level that was asked about."""
        return self.subtask or (self.classifier.levels or self.classifier.heads.names)[0]

    def __iter__(self) -> Iterator[list[Labelled]]:
        most = _EXPLAINED_CHARACTERS_PER_BATCH if self.explain else _CHARACTERS_PER_BATCH
        arrivals = _as_they_come(self.rows) if self.rows.live else ((r, True) for r in self.rows)
        rows, texts, characters = [], [], 0
        for row, more_is_ready in arrivals:
            rows.append(row)
            texts.append(self.rows.text(row, self.text_column))
            characters += len(texts[-1])
            if len(rows) == _ROWS_PER_BATCH or characters >= most or not more_is_ready:
                yield self._label(rows, texts)
                rows, texts, characters = [], [], 0
        if rows:
            yield self._label(rows, texts)

    def _label(self, rows: list[Row], texts: list[str]) -> list[Labelled]:
        # Oversized posts are reported here and not by the classifier, which knows no line numbers.
        readable = [text if len(text) <= MAX_CHARACTERS else "" for text in texts]
        predictions = self.classifier.predict(readable, self.subtask, self.threshold)
        batch = []
        for (line, fields), text, prediction in zip(rows, texts, predictions, strict=True):
            if len(text) > MAX_CHARACTERS:
                prediction.skipped = "too long"
                self._report_too_long(line)
            words = None
            if self.explain:
                words = [] if prediction.skipped else self.classifier.explain(text, self.subtask)
            self.counts[prediction.skipped or prediction.label(self.level) or "scored"] += 1
            batch.append(Labelled(line, fields, text, prediction, words))
        return batch

    def _report_too_long(self, line: int) -> None:
        if self.counts["too long"] < _MOST_REPORTS:
            logger.warning(
                "%s: over %s characters, so it gets no label. Split it to have it read.",
                self.rows.place(line),
                f"{MAX_CHARACTERS:,}",
            )


def summary(counts: Counter[str]) -> str:
    """Such as "8 rows: 6 NOT, 1 OFF, 1 blank."."""
    parts = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
    rows = f"{counts.total():,} row{'' if counts.total() == 1 else 's'}"
    return f"{rows}: {parts}." if parts else f"{rows}."


def _as_they_come(rows: Rows) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether another is waiting: a slow stream must not wait for a full batch."""
    waiting: Queue[Row | Exception | None] = Queue(_ROWS_PER_BATCH)

    def read() -> None:
        try:
            for row in rows:
                waiting.put(row)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    Thread(target=read, daemon=True).start()
    while (item := waiting.get()) is not None:
        if isinstance(item, Exception):
            raise item
        yield item, not waiting.empty()
