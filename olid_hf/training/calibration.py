"""Fits class offsets and Platt scaling on held-out posts, after training."""

from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import given_probabilities
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import Heads

_POWERS = np.linspace(-0.5, 1.5, 41)

# With fewer posts that have a label, or that lack it, scaling adds more error than it removes.
_FEWEST = 20


def decide(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return (probabilities * np.exp(offsets)).argmax(1)


def tune_offsets(probabilities: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Class offsets that divide by the class priors, raised to the power with the best macro-F1.

    That power is the only number fitted, so it is hard to overfit.
    """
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


def platt_scaling(corpus: Corpus, held_out: np.ndarray) -> np.ndarray:
    """A slope and a shift for each independent label, from each row's held-out probabilities."""
    return fit_scaling(given_probabilities(corpus.rows, corpus.heads), held_out, corpus.heads)


def fit_scaling(true: np.ndarray, scores: np.ndarray, heads: Heads) -> np.ndarray:
    """[2, labels]: slopes, then shifts. Both arrays are [posts, labels], with NaN for unknown."""
    scaling = np.array([np.ones(true.shape[1]), np.zeros(true.shape[1])])
    for column in map(heads.labels.index, heads.independent_labels):
        known = ~np.isnan(true[:, column] + scores[:, column]) & (true[:, column] != 0.5)
        holds = true[known, column] > 0.5
        if min(holds.sum(), (~holds).sum()) >= _FEWEST:
            fit = LogisticRegression().fit(_logits(scores[known, column])[:, None], holds)
            # A slope below zero would turn the highest window into the lowest.
            if fit.coef_.item() > 0:
                scaling[:, column] = fit.coef_.item(), fit.intercept_.item()
    return scaling


def scaled(scores: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    return expit(_logits(scores) * scaling[0] + scaling[1]).astype(np.float32)


@torch.no_grad()
def scale_last_layer(layer: Any, scaling: np.ndarray) -> None:
    slopes, shifts = torch.from_numpy(scaling).to(layer.weight)
    layer.weight *= slopes[:, None]
    layer.bias.mul_(slopes).add_(shifts)


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(np.clip(scores.astype(float), 1e-7, 1 - 1e-7))
