"""Scores for a label that holds or not by itself, such as a category."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BINS = 10


def score_label(true: NDArray, probabilities: NDArray) -> dict[str, Any]:
    """`true` is the share of raters who gave the label. NaN and an even split are not scored."""
    known = is_decided(true) & ~np.isnan(probabilities)
    holds, scores = true[known] > 0.5, probabilities[known]
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return {
        "rows": len(holds),
        "positives": int(holds.sum()),
        "roc_auc": roc_auc(holds, scores),
        "average_precision": average_precision(holds, scores),
        # Of the posts whose score is 0.5 or more.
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
    return ~np.isnan(true) & (true != 0.5)


def roc_auc(holds: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a post with the label outscores one without. None unless there are both."""
    hits, misses = _running_counts(holds, scores)
    if not hits[-1] or not misses[-1]:
        return None
    return float(np.diff(misses) @ (hits[1:] + hits[:-1]) / (2 * hits[-1] * misses[-1]))


def average_precision(holds: ArrayLike, scores: ArrayLike) -> float | None:
    if np.all(holds) or not np.any(holds):
        return None
    precision, recall = precision_and_recall(holds, scores)
    return float(precision @ np.diff(recall, prepend=0))


def precision_and_recall(holds: ArrayLike, scores: ArrayLike) -> tuple[NDArray, NDArray]:
    """With each distinct score as the threshold, from the highest down."""
    hits, misses = (counts[1:] for counts in _running_counts(holds, scores))
    return hits / (hits + misses), hits / hits[-1]


def _running_counts(holds: ArrayLike, scores: ArrayLike) -> tuple[NDArray, NDArray]:
    """The posts with and without the label that each threshold flags, starting from none."""
    ranks = np.unique(-np.asarray(scores, float), return_inverse=True)[1] + 1
    has = np.asarray(holds, bool)
    return np.bincount(ranks, has, 1).cumsum(), np.bincount(ranks, ~has, 1).cumsum()
