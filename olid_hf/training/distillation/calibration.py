"""Platt scaling: a slope and a shift for each independent label, fitted on held-out posts."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from olid_hf.heads import Heads

# With fewer posts on either side, a fit would add more error than it removes.
_FEWEST = 20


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
