"""Exact (Clopper-Pearson) bounds on a proportion."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv


def lower_bound(successes: ArrayLike, trials: ArrayLike, risk: float) -> NDArray:
    """The true proportion lies below this in at most `risk` of samples."""
    hits = np.asarray(successes, dtype=float)
    return np.where(hits > 0, betaincinv(hits, trials - hits + 1, risk), 0.0)


def proportion_interval(share: float, trials: int, risk: float) -> list[float]:
    low, high = lower_bound([share * trials, (1 - share) * trials], trials, risk / 2)
    return [float(low), float(1 - high)]
