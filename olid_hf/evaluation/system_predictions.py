"""A system's answers for one level's labelled rows, and how to get them from a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction

Row = dict[str, Any]

_POSTS_PER_STEP = 256
_IDS_SHOWN = 10


@dataclass(frozen=True)
class Answers:
    name: str
    predicted: NDArray  # [rows] class ids
    probabilities: NDArray | None  # [rows, classes]
    column: str | None = None  # where a predictions file has its answers

    def offensive_scores(self) -> NDArray:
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


def rows_at_level(rows: Sequence[Row], level: str) -> list[Row]:
    return [row for row in rows if row[f"subtask_{level}"]]


def class_ids(rows: Sequence[Row], level: str) -> NDArray:
    return np.array([LABELS[level].index(row[f"subtask_{level}"]) for row in rows])


def model_answers(classifier: Classifier, name: str, rows: Sequence[Row], level: str) -> Answers:
    """As in the shared task, the levels above `level` are taken as given."""
    rows = rows_at_level(rows, level)
    predictions = predict_with_progress(classifier, [row["text"] for row in rows], level)
    unread = [row["id"] for row, one in zip(rows, predictions, strict=True) if one.skipped]
    if unread:
        raise OlidError(
            f"Some posts are too long for the model to read: {name_ids(unread)}. "
            "Shorten them, or clear their labels."
        )
    labels = LABELS[level]
    return Answers(
        name,
        np.array([labels.index(getattr(one, f"subtask_{level}")) for one in predictions]),
        np.array([[one.scores[label] for label in labels] for one in predictions]),
    )


def predict_with_progress(classifier: Classifier, texts: list[str], level: str) -> list[Prediction]:
    console = Console(stderr=True)
    starts = range(0, len(texts), _POSTS_PER_STEP)
    steps = track(
        starts, "Labelling", console=console, transient=True, disable=not console.is_terminal
    )
    return [
        prediction
        for start in steps
        for prediction in classifier.predict(texts[start : start + _POSTS_PER_STEP], level)
    ]


def model_name(model: str) -> str:
    """A name that can be published: it gives away nothing of the folders above the model's."""
    folder = Path(model).expanduser().resolve()
    if folder == Path(DEFAULT_MODEL).resolve():
        return "the default model"
    return folder.name if folder.is_dir() else model


def name_ids(ids: Sequence[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    shown = ", ".join(repr(row_id[:40]) for row_id in ids[:_IDS_SHOWN])
    return f"{shown} and {more:,} more" if more > 0 else shown
