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

RISK = 0.05
# The search for a precision starts from several thresholds, the highest flagging this many posts.
_STARTS, _FEWEST_FLAGGED = 5, 20
_MOST_ITERATIONS = 1000
_log_gamma = np.vectorize(math.lgamma, otypes=[float])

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
    search = _search_precision if measure == "precision" else _search_recall
    threshold, highest = search(truth, ranked, target)
    if threshold is None:
        return ThresholdChoice(measure, target, 1 - RISK, highest)
    flagged = truth[ranked >= threshold]
    precision, recall = float(flagged.mean()), float(flagged.sum() / truth.sum())
    return ThresholdChoice(measure, target, 1 - RISK, highest, threshold, precision, recall)


def _search_recall(truth: NDArray, ranked: NDArray, target: float) -> tuple[float | None, float]:
    """The threshold, if there is one, and the highest target that the sample supports.

    Recall only grows as the threshold falls, so this is one bound on an order statistic.
    """
    positives = ranked[truth]
    highest = RISK ** (1 / len(positives)) if len(positives) else 0.0
    if highest < target:
        return None, highest
    reaches = bound_reaches(np.arange(1, len(positives)), len(positives), RISK, target)
    last_flagged = positives[np.append(reaches, True).argmax()]
    return _short_decimal(last_flagged, ranked[ranked < last_flagged].max(initial=-1)), highest


def _search_precision(truth: NDArray, ranked: NDArray, target: float) -> tuple[float | None, float]:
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
    """A number that is easy to type: `value` rounded towards `limit`, without reaching it."""
    rounding = math.ceil if limit > value else math.floor
    for digits in range(4, 16):
        short = rounding(value * 10**digits) / 10**digits
        if value <= short < limit or limit < short <= value:
            return short
    return float(value)


def lower_bound(successes: ArrayLike, trials: ArrayLike, risk: float) -> NDArray:
    """The exact (Clopper-Pearson) bound, which the true proportion lies below in at most `risk`
    of samples. `risk` is under 0.1. SciPy would take the slim install past its size limit.
    """
    has_success, a, b = _beta_shapes(successes, trials)
    # Newton's method converges, since the log of the tail is concave in log x.
    log_x = _log_below_mean(a, b, deviations=2)
    for _ in range(_MOST_ITERATIONS):
        log_tail, slope = _log_tail(a, b, log_x)
        step = (log_tail - math.log(risk)) / slope
        log_x -= step
        if (abs(step) < 1e-8).all():
            break
    bounds = np.zeros(has_success.shape)
    bounds[has_success] = np.exp(log_x)
    return bounds


def bound_reaches(successes: ArrayLike, trials: ArrayLike, risk: float, target: float) -> NDArray:
    """Whether `lower_bound` is at least `target`, which is much quicker to tell."""
    has_success, a, b = _beta_shapes(successes, trials)
    # Within one deviation of the mean the tail is already over 0.1, and is slow to compute.
    log_x = np.minimum(math.log(target), _log_below_mean(a, b, deviations=1))
    reaches = np.zeros(has_success.shape, bool)
    reaches[has_success] = _log_tail(a, b, log_x)[0] <= math.log(risk)
    return reaches


def proportion_interval(share: float, trials: int, risk: float) -> list[float]:
    """The exact two-sided confidence interval of a proportion."""
    low, high = lower_bound([share * trials, (1 - share) * trials], trials, risk / 2)
    return [float(low), float(1 - high)]


def _beta_shapes(successes: ArrayLike, trials: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """Which samples have a success, and the beta distribution whose quantile bounds each."""
    hits, total = np.broadcast_arrays(np.asarray(successes, float), np.asarray(trials, float))
    has_success = hits > 0
    return has_success, hits[has_success], (total - hits + 1)[has_success]


def _log_below_mean(a: NDArray, b: NDArray, deviations: int) -> NDArray:
    return np.log(a / (a + b)) - deviations * np.sqrt(b / (a * (a + b + 1)))


def _log_tail(a: NDArray, b: NDArray, log_x: NDArray) -> tuple[NDArray, NDArray]:
    """The log of the incomplete beta function, and its slope in log x."""
    x = np.exp(log_x)
    # Its continued fraction, 1 + d1 / (1 + d2 / ...), by Lentz's method.
    fraction, above, below = np.ones_like(x), np.ones_like(x), np.zeros_like(x)
    for m in range(_MOST_ITERATIONS):
        middle = a + (2 * m + 1)
        odd = (a + m) * (a + b + m) / (1 - middle)
        even = (m + 1) * (b - (m + 1)) / (middle + 1)
        before = fraction
        for numerator in (odd, even):
            term = numerator * x / middle
            above, below = 1 + term / above, 1 / (1 + term * below)
            fraction = fraction * above * below
        if (abs(fraction / before - 1) < 1e-10).all():
            break
    log_scale = _log_gamma(a + b) - _log_gamma(a + 1) - _log_gamma(b)
    return log_scale + a * log_x + b * np.log1p(-x) - np.log(fraction), a * fraction / (1 - x)
