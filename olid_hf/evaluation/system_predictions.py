"""A system's answers for one head's labelled rows, and how to get them from a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from olid_hf.corpora.entry import Row
from olid_hf.errors import OlidError
from olid_hf.evaluation.recorded import whole_predictions
from olid_hf.files.labelled import is_labelled
from olid_hf.heads import LABELS, LANGUAGE, LEVELS, Head
from olid_hf.inference.checkpoint import DEFAULT_NAME, locate
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction

Step = TypeVar("Step")

_POSTS_PER_STEP = 256
_IDS_SHOWN = 10


@dataclass(frozen=True)
class Answers:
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


def labelled_on(rows: Sequence[Row], head: Head) -> list[Row]:
    """The rows that a head is scored on."""
    return [row for row in rows if is_labelled(row, head)]


def model_answers(classifier: Classifier, name: str, rows: Sequence[Row], head: Head) -> Answers:
    """As in the shared task, the labels that lead to an exclusive head are taken as given."""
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
    not_english = sum(one.english is False and one.subtask_a == "NOT" for one in predictions)
    is_english_only = classifier.languages == ("en",)
    return Answers(name, scores.argmax(1), scores, not_english=not_english * is_english_only)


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
    """Posts in any language keep their scores, since a missing one would be read as a calm one."""
    predictions = []
    for start in with_progress(range(0, len(texts), _POSTS_PER_STEP)):
        step = texts[start : start + _POSTS_PER_STEP]
        predictions += classifier.predict(step, level, any_language=True)
    return predictions


def with_progress(steps: Sequence[Step]) -> Iterable[Step]:
    console = Console(stderr=True)
    return track(
        steps, "Labelling", console=console, transient=True, disable=not console.is_terminal
    )


def model_name(model: str) -> str:
    """A name that can be published: it gives away nothing of the folders above the model's."""
    if locate(model) == locate(DEFAULT_NAME):
        return "the default model"
    return locate(model).name if Path(model).expanduser().is_dir() else model


def name_ids(ids: Sequence[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    shown = ", ".join(repr(row_id[:40]) for row_id in ids[:_IDS_SHOWN])
    return f"{shown} and {more:,} more" if more > 0 else shown
