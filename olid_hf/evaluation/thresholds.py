"""A threshold whose precision or recall can be promised for new posts like the sample's.

The best-looking of many thresholds looks better than it is, so its ordinary confidence bound does
not hold. The searches here keep the chance of a false promise under `RISK` for the whole search.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from olid_hf.errors import OlidError
from olid_hf.evaluation.proportions import bound_reaches, lower_bound

RISK = 0.05
_STARTS = 5
_FEWEST_FLAGGED = 20

Measure = Literal["precision", "recall"]


@dataclass(frozen=True)
class ThresholdChoice:
    """With `confidence`, flagging scores of `threshold` or more gives `measure` >= `target`."""

    measure: Measure
    target: float
    confidence: float
    highest_supported_target: float
    # None if the sample cannot support the target.
    threshold: float | None = None
    sample_precision: float | None = None
    sample_recall: float | None = None


def check_target(measure: Measure, target: float) -> None:
    if not 0 < target < 1:
        raise OlidError(f"A target {measure} lies between 0 and 1, such as 0.9, not {target:g}.")


def choose_threshold(
    offensive: ArrayLike, scores: ArrayLike, measure: Measure, target: float
) -> ThresholdChoice:
    check_target(measure, target)
    order = np.argsort(scores)[::-1]
    truth, ranked = np.asarray(offensive, bool)[order], np.asarray(scores, float)[order]
    search = _for_precision if measure == "precision" else _for_recall
    threshold, highest = search(truth, ranked, target)
    if threshold is None:
        return ThresholdChoice(measure, target, 1 - RISK, highest)
    flagged = truth[ranked >= threshold]
    precision, recall = float(flagged.mean()), float(flagged.sum() / truth.sum())
    return ThresholdChoice(measure, target, 1 - RISK, highest, threshold, precision, recall)


def _for_recall(truth: NDArray, ranked: NDArray, target: float) -> tuple[float | None, float]:
    """Recall only grows as the threshold falls, so this is one bound on an order statistic."""
    positives = ranked[truth]
    highest = RISK ** (1 / len(positives)) if len(positives) else 0.0
    if highest < target:
        return None, highest
    reaches = bound_reaches(np.arange(1, len(positives)), len(positives), RISK, target)
    last_flagged = positives[np.append(reaches, True).argmax()]
    return _short_decimal(last_flagged, ranked[ranked < last_flagged].max(initial=-1)), highest


def _for_precision(truth: NDArray, ranked: NDArray, target: float) -> tuple[float | None, float]:
    """Fixed-sequence testing from several starts that share the risk ("Learn then Test").

    From each start the threshold falls until a test first fails. The starts depend on the
    sample's size alone, never on its labels.
    """
    rows = len(ranked)
    # Candidate i flags the scores strictly above the (i + 1)th, so equal scores stay together.
    first_unflagged = np.append(ranked, -1.0)
    flagged = np.searchsorted(-ranked, -first_unflagged)
    hits = np.append(0, truth.cumsum())[flagged]
    spread = np.geomspace(min(_FEWEST_FLAGGED, rows), rows, _STARTS, endpoint=False)
    starts = spread.round().astype(int)

    bounds = lower_bound(hits[starts], flagged[starts], RISK / _STARTS)
    highest = float(bounds.max())
    if highest < target:
        return None, highest
    start = starts[bounds >= target].max()
    further = bound_reaches(hits[start + 1 :], flagged[start + 1 :], RISK / _STARTS, target)
    last = start + np.logical_and.accumulate(further).sum()
    if last == rows:
        return 0.0, highest
    just_above = np.nextafter(first_unflagged[last], np.inf)
    return _short_decimal(just_above, np.nextafter(ranked[flagged[last] - 1], np.inf)), highest


def _short_decimal(value: float, limit: float) -> float:
    """A number that is easy to type: `value` rounded towards `limit`, and short of it."""
    rounding = math.ceil if limit > value else math.floor
    for digits in range(4, 16):
        short = rounding(value * 10**digits) / 10**digits
        if value <= short < limit or limit < short <= value:
            return short
    return float(value)
