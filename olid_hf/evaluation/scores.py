"""Macro-F1 with its intervals, ROC AUC, average precision, and the F1 of marked characters.

As in scikit-learn, macro-F1 leaves out a class that is neither true nor predicted of any row.
"""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, computed_field

from olid_hf.errors import OlidError

CONFIDENCE = 0.95
RESAMPLES = 10_000
# Resamples are drawn in batches, since a head with many labels would take much memory.
_DRAWS_AT_ONCE = 250
_RELIABILITY_BINS = 10


class Scores(BaseModel):
    macro_f1: float
    interval: list[float]
    accuracy: float
    per_class: dict[str, dict[str, int | float]]  # label -> precision, recall, f1, support
    confusion: list[list[int]]  # rows are true labels, columns predicted ones
    labels: list[str]
    rows: int


class Difference(BaseModel):
    """The first system's macro-F1 minus the second's, on the same rows."""

    difference: float
    interval: list[float]
    rows: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "no clear difference"


def macro_f1(true_ids: ArrayLike, predicted_ids: ArrayLike, classes: int) -> float:
    """Macro-F1 without an interval, which is cheap enough to call inside a search."""
    return float(_macro_f1(_counts(classes, true_ids, predicted_ids)))


def score(true_ids: ArrayLike, predicted_ids: ArrayLike, labels: Sequence[str]) -> Scores:
    confusion = _counts(len(labels), true_ids, predicted_ids)
    right, support, called = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    precision, recall = right / np.maximum(called, 1), right / np.maximum(support, 1)
    f1 = 2 * right / np.maximum(support + called, 1)
    return Scores(
        macro_f1=float(_macro_f1(confusion)),
        interval=_bootstrap_interval(_macro_f1, confusion),
        accuracy=float(confusion.trace() / confusion.sum()),
        per_class={
            label: {
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
                "support": int(support[index]),
            }
            for index, label in enumerate(labels)
        },
        confusion=confusion.tolist(),
        labels=list(labels),
        rows=int(confusion.sum()),
    )


def paired_difference(
    true: ArrayLike, first: ArrayLike, second: ArrayLike, labels: Sequence[str]
) -> Difference:
    """The difference in macro-F1, with its interval.

    Both systems are scored on each resample, so rows that are hard for both cancel out.
    """
    counts = _counts(len(labels), true, first, second)
    return Difference(
        difference=float(_difference(counts)),
        interval=_bootstrap_interval(_difference, counts),
        rows=int(counts.sum()),
    )


def paired_p_value(
    true: ArrayLike, first: ArrayLike, second: ArrayLike, labels: Sequence[str]
) -> float:
    """A paired permutation test: how often macro-F1 differs this much, either way, if the two
    systems' answers are swapped on rows chosen at random.
    """
    counts, random = _counts(len(labels), true, first, second), np.random.default_rng(0)
    observed, as_large = abs(_difference(counts)) - 1e-12, 0
    for _ in range(RESAMPLES // _DRAWS_AT_ONCE):
        swapped = random.binomial(counts, 0.5, size=(_DRAWS_AT_ONCE, *counts.shape))
        shuffled = counts - swapped + swapped.swapaxes(-1, -2)
        as_large += int((abs(_difference(shuffled)) >= observed).sum())
    return (as_large + 1) / (RESAMPLES + 1)


def _counts(classes: int, *columns: ArrayLike) -> NDArray:
    """How many rows have each combination of class ids, with one axis for each column."""
    ids = [np.asarray(column) for column in columns]
    if any(column.ndim != 1 or len(column) != len(ids[0]) for column in ids):
        shapes = " and ".join(str(column.shape) for column in ids)
        raise OlidError(f"Give one class id a row for labels and predictions alike, not {shapes}.")
    if not len(ids[0]):
        raise OlidError("There are no rows to score.")
    shape = (classes,) * len(ids)
    try:
        cells = np.ravel_multi_index(ids, shape)
    except (TypeError, ValueError):
        raise OlidError(f"Class ids must be whole numbers from 0 to {classes - 1}.") from None
    return np.bincount(cells, minlength=classes ** len(ids)).reshape(shape)


def _macro_f1(confusion: NDArray) -> NDArray:  # [..., true, predicted] -> [...]
    true_or_predicted = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    f1 = 2 * confusion.diagonal(axis1=-2, axis2=-1) / np.maximum(true_or_predicted, 1)
    return f1.sum(axis=-1) / (true_or_predicted > 0).sum(axis=-1)


def _difference(counts: NDArray) -> NDArray:  # [..., true, first, second] -> [...]
    return _macro_f1(counts.sum(axis=-1)) - _macro_f1(counts.sum(axis=-2))


def _bootstrap_interval(statistic: Callable[[NDArray], NDArray], counts: NDArray) -> list[float]:
    """The percentile bootstrap. Resampling the rows is one multinomial draw over their counts."""
    rows, random = counts.sum(), np.random.default_rng(0)
    values = []
    for _ in range(RESAMPLES // _DRAWS_AT_ONCE):
        draws = random.multinomial(rows, counts.ravel() / rows, size=_DRAWS_AT_ONCE)
        values.append(statistic(draws.reshape(-1, *counts.shape)))
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(values, [tail, 1 - tail]).tolist()


def score_label(true: NDArray, probabilities: NDArray) -> dict[str, Any]:
    """ROC AUC, average precision and reliability of one independent label.

    `true` is the share of raters who gave the label. NaN and an even split are not scored.
    """
    known = is_decided(true) & ~np.isnan(probabilities)
    holds, scores = true[known] > 0.5, probabilities[known]
    bins = np.minimum((scores * _RELIABILITY_BINS).astype(int), _RELIABILITY_BINS - 1)
    return {
        "rows": len(holds),
        "positives": int(holds.sum()),
        "roc_auc": roc_auc(holds, scores),
        "average_precision": average_precision(holds, scores),
        # A post counts as flagged if its score is 0.5 or more.
        "found": int((holds & (scores >= 0.5)).sum()),
        "false_alarms": int((~holds & (scores >= 0.5)).sum()),
        # For each tenth of the scale: the mean score, and how often the label then held.
        "reliability": [
            {
                "predicted": float(scores[bins == index].mean()),
                "observed": float(holds[bins == index].mean()),
                "rows": int((bins == index).sum()),
            }
            for index in np.unique(bins)
        ],
    }


def is_decided(true: NDArray) -> NDArray:
    """Whether each true label is known, and its raters were not evenly split."""
    return ~np.isnan(true) & (true != 0.5)


def roc_auc(holds: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a post with the label outscores one without. None unless there are both.

    scikit-learn has these measures, but would take the slim install past its size limit.
    """
    true_positives, false_positives = _running_counts(holds, scores)
    if not true_positives[-1] or not false_positives[-1]:
        return None
    twice_the_area = np.diff(false_positives) @ (true_positives[1:] + true_positives[:-1])
    return float(twice_the_area / (2 * true_positives[-1] * false_positives[-1]))


def average_precision(holds: ArrayLike, scores: ArrayLike) -> float | None:
    if np.all(holds) or not np.any(holds):
        return None
    precision, recall = precision_and_recall(holds, scores)
    return float(precision @ np.diff(recall, prepend=0))


def precision_and_recall(holds: ArrayLike, scores: ArrayLike) -> tuple[NDArray, NDArray]:
    """Precision and recall with each distinct score as the threshold, from the highest down."""
    true_positives, false_positives = (counts[1:] for counts in _running_counts(holds, scores))
    return true_positives / (true_positives + false_positives), true_positives / true_positives[-1]


def _running_counts(holds: ArrayLike, scores: ArrayLike) -> tuple[NDArray, NDArray]:
    """The posts with and without the label that each threshold flags, starting from none."""
    ranks = np.unique(-np.asarray(scores, float), return_inverse=True)[1] + 1
    has = np.asarray(holds, bool)
    return np.bincount(ranks, has, 1).cumsum(), np.bincount(ranks, ~has, 1).cumsum()


# Each is (start, end), or (start, end, the share of raters who marked it).
Spans = Iterable[Sequence[float]]


def character_f1(
    gold_spans_per_post: Iterable[Spans], found_spans_per_post: Iterable[Spans]
) -> float:
    """The mean of each post's F1. A post in which neither marks anything scores 1."""
    scores = [
        _f1(marked_characters(gold), marked_characters(found))
        for gold, found in zip(gold_spans_per_post, found_spans_per_post, strict=True)
    ]
    if not scores:
        raise OlidError("There are no posts to score.")
    return fmean(scores)


def marked_characters(spans: Spans) -> set[int]:
    """The offsets that the spans cover. A span with a share counts if most raters marked it."""
    return {
        place
        for start, end, *share in spans
        # Shares are sums of fractions, so an even split may come out a hair above a half.
        if not share or share[0] > 0.5 + 1e-9
        for place in range(int(start), int(end))
    }


def _f1(gold: set[int], found: set[int]) -> float:
    return 2 * len(gold & found) / (len(gold) + len(found)) if gold or found else 1.0
