"""A system's answers for labelled rows: from a model, a record or anyone's predictions file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from olid_hf.data.rows import Row, labelled_on
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import whole_predictions
from olid_hf.heads import LABELS, LANGUAGE, LEVELS, OLID, Head, column_of
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction
from olid_hf.tables.headers import ID_COLUMNS
from olid_hf.tables.labels import (
    open_labels,
    parse_label,
    parse_probability,
    refuse_faults,
)
from olid_hf.tables.output import PREFIX
from olid_hf.tables.stream import RowStream
from olid_hf.tables.writing import escape_formula

Step = TypeVar("Step")

_POSTS_PER_STEP = 256
_IDS_SHOWN = 10


@dataclass(frozen=True)
class Answers:
    """What one system said of each scored row."""

    name: str
    predicted: NDArray  # [rows] class ids, which only an exclusive head uses
    probabilities: NDArray | None  # [rows, labels]
    column: str | None = None  # where a predictions file has its answers
    not_english: int = 0  # the rows in another language in which nothing was found

    def scores(self) -> NDArray:
        if self.probabilities is None:
            raise OlidError(
                f"A threshold needs scores, and {self.name} has only labels. "
                "Name its probability of OFF with --score-column, or give the model with --model."
            )
        return self.probabilities

    def offensive_scores(self) -> NDArray:
        if self.column and self.not_english:
            raise OlidError(
                f"A threshold needs every post's score, and {self.name} skipped "
                f"{self.not_english:,} for their language. Give the model with --model."
            )
        return self.scores()[:, LABELS["a"].index("OFF")]

    def at_threshold(self, threshold: float) -> "Answers":
        if not 0 <= threshold <= 1:
            raise OlidError(f"The threshold is a probability, from 0 to 1, not {threshold:g}.")
        return replace(self, predicted=(self.offensive_scores() >= threshold).astype(int))


def model_answers(classifier: Classifier, name: str, rows: Sequence[Row], head: Head) -> Answers:
    """Run a model on the rows that `head` is scored on.

    As in the shared task, the labels that lead to an exclusive head are taken as given.
    """
    rows = labelled_on(rows, head)
    texts = [row["text"] for row in rows]
    predictions = predict_with_progress(classifier, texts, head.name if head.exclusive else None)
    unread = [row["id"] for row, one in zip(rows, predictions, strict=True) if one.skipped]
    if unread:
        raise OlidError(
            f"Some posts are too long for the model to read: {name_ids(unread)}. "
            "Shorten them, or clear their labels."
        )
    scores = np.array([[probability(one, x) for x in head.labels] for one in predictions])
    not_english = sum(one.is_unread for one in predictions)
    return Answers(name, scores.argmax(1), scores, not_english=not_english)


def recorded_answers(name: str, head: Head, part: str | None) -> Answers:
    """One of our recorded systems, on OLID's test set or out of fold on its training set."""
    whole = whole_predictions(head.name, part == "test") if head.name in LEVELS else {}
    if name not in whole:
        raise OlidError(
            f"No system {name!r} is recorded on these posts. Choose from: {', '.join(whole)}."
        )
    return Answers(f"{name} (recorded)", whole[name], None)


def probability(prediction: Prediction, label: str) -> float:
    """A category that does not apply, since its parent label does not hold, has none."""
    if label in LANGUAGE.labels:
        return float(bool(prediction.english))
    return prediction.scores.get(label, prediction.categories.get(label, 0.0))


def predict_with_progress(
    classifier: Classifier, texts: list[str], level: str | None = None
) -> list[Prediction]:
    """Predict for scoring, with a progress bar.

    Posts in any language keep their scores, since a missing one would be read as a calm one.
    """
    predictions = []
    for start in with_progress(range(0, len(texts), _POSTS_PER_STEP)):
        step = texts[start : start + _POSTS_PER_STEP]
        predictions += classifier.predict(step, level, any_language=True)
    return predictions


def with_progress(steps: Sequence[Step]) -> Iterable[Step]:
    return tqdm(steps, "Labelling", leave=False, disable=None)


def name_ids(ids: Sequence[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    shown = ", ".join(repr(row_id[:40]) for row_id in ids[:_IDS_SHOWN])
    return f"{shown} and {more:,} more" if more > 0 else shown


# In order of preference: beside a column named for predictions, "label" is usually the truth.
_PREDICTION_COLUMNS = ("prediction", "predicted", "predicted_label", "pred")


def file_answers(
    path: Path,
    rows: Sequence[Row],
    head: Head,
    encoding: str = "utf-8",
    column: str | None = None,
    score_column: str | None = None,
) -> Answers:
    """The file may also answer for rows that have no label on `head`; those are not scored.

    `score_column` holds the probability of OFF. Unless `column` is given too, it also decides.
    """
    known = {row["id"] for row in rows}
    try:
        table = open_labels(path, encoding, known)
        lines = list(table)
    except OlidError as error:
        # The other settings for reading apply only to the file of true labels.
        own = [
            x._replace(setting="prediction_encoding")
            for x in error.remedies
            if x.setting == "encoding"
        ]
        raise OlidError(error.message, *own) from None
    id_column = _id_column(table)
    ids = [_id(fields.get(id_column), known) for _, fields in lines]
    layout = _layout(table, [fields for _, fields in lines], head, column, score_column)
    needed = [row["id"] for row in labelled_on(rows, head)]

    # Labels before ids: a file for another level has other ids too, but that is not its fault.
    answers, faults, scored, not_english = {}, [], set(needed), 0
    for row_id, (line, fields) in zip(ids, lines, strict=True):
        try:
            if row_id in scored and layout.is_not_english(fields):
                not_english += 1
                answers[row_id] = 0, [float(label == "NOT") for label in head.labels]
            elif row_id in scored:
                answers[row_id] = layout.read(fields)
        except OlidError as error:
            faults.append((f"{table.place(line)}, id {row_id!r:.60}", str(error)))
    refuse_faults(faults)
    _check_ids(table.name, ids, [row["id"] for row in rows], needed)

    predicted, probabilities = zip(*(answers[row_id] for row_id in needed), strict=True)
    return Answers(
        str(path),
        np.array(predicted),
        np.array(probabilities) if layout.has_scores else None,
        layout.label_column or ", ".join(layout.score_columns.values()) or layout.nested,
        not_english,
    )


@dataclass(frozen=True)
class _Layout:
    """Where a file keeps its answers: in labels, in scores, or in both."""

    head: Head
    label_column: str | None
    score_columns: dict[str, str]  # by label
    nested: str | None  # the column whose values are objects from label to score
    skipped: str | None = None  # the column in which `predict` says why a row has no answer

    @property
    def has_scores(self) -> bool:
        return bool(self.score_columns or self.nested)

    def is_not_english(self, fields: dict[str, Any]) -> bool:
        """Whether `predict` skipped the row for its language, having found nothing in it."""
        is_skipped = self.skipped is not None and fields.get(self.skipped) == "language"
        return is_skipped and (self.head.name == "a" or not self.head.exclusive)

    def read(self, fields: dict[str, Any]) -> tuple[int, list[float]]:
        if not self.label_column:
            probabilities = self._probabilities(fields)
            return int(np.argmax(probabilities)), probabilities
        class_id = _class_id(fields.get(self.label_column), self.head)
        return class_id, self._probabilities(fields) if self.has_scores else []

    def _probabilities(self, fields: dict[str, Any]) -> list[float]:
        """On an exclusive head, a score that is left out is what the others leave."""
        labels = self.head.labels
        scores = fields.get(self.nested) if self.nested else None
        if not isinstance(scores, dict):
            scores = {label: fields.get(column) for label, column in self.score_columns.items()}
        if not self.head.exclusive:
            # `predict` leaves out a category whose parent label does not hold.
            blank = dict.fromkeys(labels, 0) if self.head.parent else {}
            scores = blank | {x: score for x, score in scores.items() if score not in ("", None)}
        given = {label: _probability(scores[label], label) for label in labels if label in scores}
        if len(given) < len(labels) - self.head.exclusive:
            raise OlidError(f"scores are missing. Give one for each of {', '.join(labels)}.")
        return [given.get(label, max(0, 1 - sum(given.values()))) for label in labels]


def _layout(
    table: RowStream,
    lines: list[dict[str, Any]],
    head: Head,
    column: str | None,
    score_column: str | None,
) -> _Layout:
    if score_column:
        # A column named "label" beside such scores may well be the truth, so it is not guessed.
        labels = column and table.column("prediction", column, ())
        off = table.column("score", score_column, ())
        skipped = table.find_column(off.removesuffix("score_OFF") + "skipped")
        return _Layout(head, labels, {"OFF": off}, None, skipped)

    prefix, own = "", column_of(head.name)
    while table.find_column(*(PREFIX + prefix + name for name in (own, "subtask_a"))):
        prefix += PREFIX
    names = [prefix + own] if prefix else [*_PREDICTION_COLUMNS, own, "label"]
    scores = {x: found for x in head.labels if (found := table.find_column(f"{prefix}score_{x}"))}
    nested = prefix + ("scores" if head.exclusive else "categories")
    has_nested = any(isinstance(fields.get(nested), dict) for fields in lines)
    layout = _Layout(
        head, None, scores, nested if has_nested else None, table.find_column(f"{prefix}skipped")
    )
    if not head.exclusive:
        if column or not layout.has_scores:
            wanted = ", ".join(f"score_{label}" for label in head.labels)
            raise OlidError(f"{head.name} is scored by probabilities. Give the columns {wanted}.")
        return layout
    if column is None and not table.find_column(*names):
        if layout.has_scores:
            return layout
        raise OlidError(
            f"{table.name} has no obvious predictions among {name_ids(table.columns)}. Choose "
            "its labels with --prediction-column, or its probability of OFF with --score-column."
        )
    return replace(layout, label_column=table.column("prediction", column, names))


def _id_column(table: RowStream) -> str:
    column = table.find_column(*ID_COLUMNS)
    if column is None:
        raise OlidError(
            f"{table.name} has no id column; its first line gives {name_ids(table.columns)}. "
            "Name a column id there, or write `id,label` lines with no header. If the labelled "
            "file has no ids, its rows count from 1."
        )
    return column


def _id(value: Any, known: set[str]) -> str:
    row_id = "" if value is None else str(value).strip()
    # pandas may write 12 as 12.0, and `predict` escapes an id that a spreadsheet would run.
    unescaped = row_id[1:] if escape_formula(row_id[1:]) == row_id else row_id
    spellings = row_id, unescaped, row_id.removesuffix(".0"), f"{row_id}.0"
    return next((spelling for spelling in spellings if spelling in known), row_id)


def _check_ids(name: str, given: list[str], labelled: list[str], needed: list[str]) -> None:
    known, answered = set(labelled), Counter(given)
    repeated = {row_id for row_id, count in Counter(labelled).items() if count > 1}
    problems = {
        "repeated in the labelled data": [i for i in dict.fromkeys(needed) if i in repeated],
        "repeated in the predictions": [i for i, count in answered.items() if count > 1],
        "missing from the predictions": [i for i in dict.fromkeys(needed) if i not in answered],
        "not in the labelled data": [i for i in answered if i not in known],
    }
    found = [f"\n  {len(ids):,} {what}: {name_ids(ids)}" for what, ids in problems.items() if ids]
    if found:
        raise OlidError(
            f"The ids in {name} do not match the labelled rows one to one.{''.join(found)}\n"
            "Give each labelled row one prediction, and check --subtask and --data."
        )


def _class_id(value: Any, head: Head) -> int:
    level = head.name
    if label := parse_label(value, head.labels, yes_is_off=level == "a"):
        return head.labels.index(label)
    advice = f"Level {level} takes {' or '.join(head.labels)}"
    if value is None or not str(value).strip():
        raise OlidError(f"no prediction. {advice}; `predict --subtask {level}` answers every row.")
    if other := OLID.owner(label := parse_label(value, OLID.labels)):
        advice += f"; to score {label}, pass --subtask {other.name}"
    raise OlidError(f"unknown label {value!r:.60}. {advice}.")


def _probability(value: Any, label: str) -> float:
    if (number := parse_probability(value)) is None:
        raise OlidError(f"the score for {label} is {value!r:.60}. Give a probability, from 0 to 1.")
    return number
