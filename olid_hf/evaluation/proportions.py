"""Exact (Clopper-Pearson) bounds on a proportion, in NumPy, since the slim install has no SciPy."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MOST_STEPS = 1000
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def lower_bound(successes: ArrayLike, trials: ArrayLike, risk: float) -> NDArray:
    """The true proportion lies below this in at most `risk` of samples. `risk` is under 0.1."""
    some, a, b = _beta_shapes(successes, trials)
    # Newton's method converges, since the log of the tail is concave in log x.
    log_x = _log_below_mean(a, b, deviations=2)
    for _ in range(_MOST_STEPS):
        log_tail, slope = _log_tail(a, b, log_x)
        step = (log_tail - math.log(risk)) / slope
        log_x -= step
        if (abs(step) < 1e-8).all():
            break
    bounds = np.zeros(some.shape)
    bounds[some] = np.exp(log_x)
    return bounds


def bound_reaches(successes: ArrayLike, trials: ArrayLike, risk: float, target: float) -> NDArray:
    """Whether `lower_bound` is at least `target`, which is much quicker to tell."""
    some, a, b = _beta_shapes(successes, trials)
    # Within one deviation of the mean the tail is already over 0.1, and is slow to compute.
    log_x = np.minimum(math.log(target), _log_below_mean(a, b, deviations=1))
    reaches = np.zeros(some.shape, bool)
    reaches[some] = _log_tail(a, b, log_x)[0] <= math.log(risk)
    return reaches


def proportion_interval(share: float, trials: int, risk: float) -> list[float]:
    low, high = lower_bound([share * trials, (1 - share) * trials], trials, risk / 2)
    return [float(low), float(1 - high)]


def _beta_shapes(successes: ArrayLike, trials: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """Which samples have a success, and the beta distribution whose quantile bounds each."""
    hits, total = np.broadcast_arrays(np.asarray(successes, float), np.asarray(trials, float))
    some = hits > 0
    return some, hits[some], (total - hits + 1)[some]


def _log_below_mean(a: NDArray, b: NDArray, deviations: int) -> NDArray:
    return np.log(a / (a + b)) - deviations * np.sqrt(b / (a * (a + b + 1)))


def _log_tail(a: NDArray, b: NDArray, log_x: NDArray) -> tuple[NDArray, NDArray]:
    """The log of the incomplete beta function, and its slope in log x."""
    x = np.exp(log_x)
    # Its continued fraction, 1 + d1 / (1 + d2 / ...), by Lentz's method.
    fraction, above, below = np.ones_like(x), np.ones_like(x), np.zeros_like(x)
    for m in range(_MOST_STEPS):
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
