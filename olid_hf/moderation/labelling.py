"""Rows in, labelled rows out, a bounded batch at a time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from olid_hf.files.arrivals import as_they_come
from olid_hf.files.rows import Row, Rows
from olid_hf.files.source import BadRow
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.prediction import Prediction, Word
from olid_hf.inference.spans import Span, masked
from olid_hf.moderation.counts import Counts, summary

__all__ = ["Labelled", "Labelling", "summary"]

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
    # None unless they were asked for, and for a post that was too long to read.
    spans: list[Span] | None = None

    @property
    def censored(self) -> str | None:
        return None if self.spans is None else masked(self.text, self.spans, "*")


@dataclass
class Labelling:
    """Iterates once over batches of labelled rows, and counts them."""

    classifier: Classifier
    rows: Rows
    text_column: str
    subtask: str | None = None
    threshold: float | None = None
    explain: bool = False
    spans: bool = False
    censor: bool = False
    counts: Counts = field(default_factory=Counts)
    # Set this to end a live stream after the rows that have already come.
    is_stopped: bool = False

    def __post_init__(self) -> None:
        # Refuses what this model cannot do before any output is written.
        self.classifier.predict([], self.subtask, self.threshold)
        if self.spans or self.censor:
            self.classifier.find_spans("a")

    @property
    def level(self) -> str:
        """The level that was asked about."""
        return self.subtask or (self.classifier.levels or self.classifier.heads.names)[0]

    def __iter__(self) -> Iterator[list[Labelled]]:
        most = _EXPLAINED_CHARACTERS_PER_BATCH if self.explain else _CHARACTERS_PER_BATCH
        rows, texts, characters = [], [], 0
        live = as_they_come(self.rows, lambda: self.is_stopped)
        for row in live if self.rows.live else self.rows:
            if row and (text := self._text(row)) is not None:
                rows.append(row)
                texts.append(text)
                characters += len(text)
            if rows and (not row or len(rows) == _ROWS_PER_BATCH or characters >= most):
                yield self._label(rows, texts)
                rows, texts, characters = [], [], 0
        if rows:
            yield self._label(rows, texts)
        self.counts.bad_rows = self.rows.bad_rows.count

    def _text(self, row: Row) -> str | None:
        try:
            return self.rows.text(row, self.text_column)
        except BadRow as error:
            self.rows.bad_rows.report(str(error))
            return None

    def _label(self, rows: list[Row], texts: list[str]) -> list[Labelled]:
        # Oversized posts are reported here and not by the classifier, which knows no line numbers.
        readable = [text if len(text) <= MAX_CHARACTERS else "" for text in texts]
        predictions = self.classifier.predict(readable, self.subtask, self.threshold)
        batch, level, counts = [], self.level, self.counts
        for (line, fields), text, prediction in zip(rows, texts, predictions, strict=True):
            if len(text) > MAX_CHARACTERS:
                self._mark_too_long(line, prediction)
            words = spans = None
            if self.explain:
                words = [] if prediction.skipped else self.classifier.explain(text, self.subtask)
            if (self.spans or self.censor) and prediction.skipped != "too long":
                spans = self.classifier.find_spans(text) if _is_flagged(prediction) else []
            counts[prediction.skipped or prediction.label(level) or "scored"] += 1
            counts.not_english += prediction.english is False
            if prediction.action:
                counts.actions[prediction.action] += 1
            batch.append(Labelled(line, fields, text, prediction, words, spans))
        return batch

    def _mark_too_long(self, line: int, prediction: Prediction) -> None:
        prediction.skipped = "too long"
        if policy := self.classifier.policy:
            prediction.action, prediction.rule = policy.decide(prediction)
        if self.counts["too long"] < _MOST_REPORTS:
            logger.warning(
                "%s: over %s characters, so it gets no label. Split it to have it read.",
                self.rows.place(line),
                f"{MAX_CHARACTERS:,}",
            )


def _is_flagged(prediction: Prediction) -> bool:
    """A model with no level A clears no post, and a policy may block a word in a NOT one."""
    is_cleared = prediction.subtask_a == "NOT" and prediction.action in (None, "allow")
    return not (is_cleared or prediction.skipped)
