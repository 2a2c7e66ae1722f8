"""Class offsets: the decision rule that suits macro-F1."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from olid_hf.evaluation.scores import macro_f1

_POWERS = np.linspace(-0.5, 1.5, 41)


def decide(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return (probabilities * np.exp(offsets)).argmax(1)


def tune_offsets(probabilities: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Divide by the class prior to the power that scores best. One number is hard to overfit."""
    classes = probabilities.shape[1]
    rarity = -np.log(np.bincount(true, minlength=classes) + 1)
    rarity -= rarity.mean()
    scores = [macro_f1(true, decide(probabilities, power * rarity), classes) for power in _POWERS]
    # The middle of a good stretch carries over to new posts better than a lucky spike does.
    smoothed = gaussian_filter1d(scores, sigma=2, mode="nearest") - 1e-6 * np.abs(_POWERS)
    return _POWERS[smoothed.argmax()] * rarity


def cross_fitted_decisions(
    probabilities: np.ndarray, true: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Each fold's decisions under offsets tuned on the other folds; a lone fold is cut in five."""
    groups = folds if len(set(folds)) > 1 else np.arange(len(folds)) % 5
    decisions = np.empty(len(true), dtype=int)
    for group in np.unique(groups):
        own = groups == group
        decisions[own] = decide(probabilities[own], tune_offsets(probabilities[~own], true[~own]))
    return decisions
