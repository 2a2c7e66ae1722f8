"""A system's answers for labelled rows: from a model, a record or anyone's predictions file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from olid_hf.data.rows import Row, labelled_on, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.recorded import choose_system, complete_predictions
from olid_hf.heads import LABELS, LANGUAGE, OLID, Head, column_of
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction
from olid_hf.tables.headers import ID_COLUMNS
from olid_hf.tables.labels import open_labels, parse_label, parse_probability, refuse_faults
from olid_hf.tables.output import PREFIX
from olid_hf.tables.stream import RowStream
from olid_hf.tables.writing import escape_formula

_POSTS_PER_STEP = 256
_NAMES_SHOWN = 10
# In order of preference: beside a column named for predictions, "label" is usually the truth.
_PREDICTION_COLUMNS = ("prediction", "predicted", "predicted_label", "pred")

with_progress = partial(tqdm, desc="Labelling", leave=False, disable=None)


@dataclass(frozen=True)
class Answers:
    """One system's predictions for the rows that are scored."""

    name: str
    predicted: NDArray  # [rows] class ids, which only an exclusive head uses
    probabilities: NDArray | None  # [rows, labels]
    column: str | None = None  # the column that they came from, if from a file
    in_other_language: int = 0  # the unflagged rows in a language that the system does not read

    def offensive_scores(self) -> NDArray:
        if self.column and self.in_other_language:
            raise OlidError(
                f"A threshold needs every post's score, and {self.name} skipped "
                f"{self.in_other_language:,} for their language. Give the model with --model."
            )
        if self.probabilities is None:
            raise OlidError(
                f"A threshold needs scores, and {self.name} has only labels. "
                "Name its probability of OFF with --score-column, or give the model with --model."
            )
        return self.probabilities[:, LABELS["a"].index("OFF")]

    def at_threshold(self, threshold: float) -> "Answers":
        if not 0 <= threshold <= 1:
            raise OlidError(f"The threshold is a probability, from 0 to 1, not {threshold:g}.")
        return replace(self, predicted=(self.offensive_scores() >= threshold).astype(int))


def model_answers(classifier: Classifier, name: str, rows: Sequence[Row], head: Head) -> Answers:
    """Run a model on the rows that `head` is scored on.

    As in the shared task, the labels that lead to an exclusive head are taken as given.
    """
    rows = labelled_on(rows, head)
    level = head.name if head.exclusive else None
    predictions = predict_with_progress(classifier, texts_of(rows), level)
    unread = [row["id"] for row, one in zip(rows, predictions, strict=True) if one.skipped]
    if unread:
        raise OlidError(
            f"Some posts are too long for the model to read: {quote_some(unread)}. "
            "Shorten them, or clear their labels."
        )
    scores = np.array([[probability(one, x) for x in head.labels] for one in predictions])
    in_other_language = sum(one.is_unread for one in predictions)
    return Answers(name, scores.argmax(1), scores, in_other_language=in_other_language)


def recorded_answers(name: str, head: Head, part: str | None) -> Answers:
    """One of our recorded systems, on OLID's test set or out of fold on its training set."""
    systems = complete_predictions(head.name, "test" if part == "test" else "held_out")
    return Answers(f"{name} (recorded)", choose_system(systems, name), None)


def probability(prediction: Prediction, label: str) -> float:
    """A label's probability. It is 0 for a category whose parent label does not hold."""
    if label in LANGUAGE.labels:
        return float(bool(prediction.english))
    return prediction.scores.get(label, prediction.categories.get(label, 0.0))


def predict_with_progress(
    classifier: Classifier, texts: list[str], level: str | None = None
) -> list[Prediction]:
    """Predict for scoring, with a progress bar.

    Posts in any language keep their scores, since a missing score would count as harmless.
    """
    predictions = []
    for start in with_progress(range(0, len(texts), _POSTS_PER_STEP)):
        step = texts[start : start + _POSTS_PER_STEP]
        predictions += classifier.predict(step, level, any_language=True)
    return predictions


def quote_some(names: Sequence[str]) -> str:
    """The first few ids or column names, for an error message."""
    more = len(names) - _NAMES_SHOWN
    shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN])
    return f"{shown} and {more:,} more" if more > 0 else shown


def file_answers(
    path: Path,
    rows: Sequence[Row],
    head: Head,
    encoding: str = "utf-8",
    column: str | None = None,
    score_column: str | None = None,
) -> Answers:
    """Read a predictions file. It may also cover rows with no label on `head`, which are ignored.

    `score_column` holds the probability of OFF. Unless `column` is given too, it decides the label.
    """
    known = {row["id"] for row in rows}
    try:
        table = open_labels(path, encoding, known)
        lines = list(table)
    except OlidError as error:
        # The other settings for reading apply only to the file of true labels.
        remedies = [
            x._replace(setting="prediction_encoding")
            for x in error.remedies
            if x.setting == "encoding"
        ]
        raise OlidError(error.message, *remedies) from None
    id_column = _id_column(table)
    ids = [_match_id(fields.get(id_column), known) for _, fields in lines]
    layout = _find_layout(table, [fields for _, fields in lines], head, column, score_column)
    needed = [row["id"] for row in labelled_on(rows, head)]

    # Labels are checked before ids, since the labels best explain a file for the wrong level.
    answers, faults, scored, in_other_language = {}, [], set(needed), 0
    for row_id, (line, fields) in zip(ids, lines, strict=True):
        if row_id in scored and layout.is_skipped_for_language(fields):
            in_other_language += 1
            answers[row_id] = 0, [float(label == "NOT") for label in head.labels]
        elif row_id in scored:
            try:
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
        in_other_language,
    )


@dataclass(frozen=True)
class _Layout:
    """The columns in which a predictions file has its labels, its scores, or both."""

    head: Head
    label_column: str | None
    score_columns: dict[str, str]  # by label
    nested: str | None  # the column whose values are objects from label to score
    skipped: str | None = None  # the column in which `predict` says why a row has no answer

    @property
    def has_scores(self) -> bool:
        return bool(self.score_columns or self.nested)

    def is_skipped_for_language(self, fields: dict[str, Any]) -> bool:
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
        """Each label's probability. An exclusive head may omit one, since they sum to 1."""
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


def _find_layout(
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

    # `predict` prefixes its columns if their names are taken, so the longest prefix is newest.
    prefix, head_column = "", column_of(head.name)
    while table.find_column(*(PREFIX + prefix + name for name in (head_column, "subtask_a"))):
        prefix += PREFIX
    names = [prefix + head_column] if prefix else [*_PREDICTION_COLUMNS, head_column, "label"]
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
            f"{table.name} has no obvious predictions among {quote_some(table.columns)}. Choose "
            "its labels with --prediction-column, or its probability of OFF with --score-column."
        )
    return replace(layout, label_column=table.column("prediction", column, names))


def _id_column(table: RowStream) -> str:
    column = table.find_column(*ID_COLUMNS)
    if column is None:
        raise OlidError(
            f"{table.name} has no id column; its first line gives {quote_some(table.columns)}. "
            "Name a column id there, or write `id,label` lines with no header. If the labelled "
            "file has no ids, its rows count from 1."
        )
    return column


def _match_id(value: Any, known: set[str]) -> str:
    """A cell's id, spelled as in the labelled rows if they have it."""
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
    found = [f"\n  {len(ids):,} {what}: {quote_some(ids)}" for what, ids in problems.items() if ids]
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
