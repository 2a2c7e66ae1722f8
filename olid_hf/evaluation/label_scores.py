"""Scores for a label that holds or not by itself, such as a category."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

_BINS = 10


def score_label(true: NDArray, probabilities: NDArray) -> dict[str, Any]:
    """`true` is the share of raters who gave the label. NaN and an even split are not scored."""
    known = ~np.isnan(true) & ~np.isnan(probabilities) & (true != 0.5)
    holds, scores = true[known] > 0.5, probabilities[known]
    has_both = 0 < holds.sum() < len(holds)
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return {
        "rows": len(holds),
        "positives": int(holds.sum()),
        "roc_auc": float(roc_auc_score(holds, scores)) if has_both else None,
        "average_precision": float(average_precision_score(holds, scores)) if has_both else None,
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
