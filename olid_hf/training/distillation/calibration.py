"""Platt scaling: a slope and a shift for each independent label, fitted on held-out posts."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from olid_hf.heads import LANGUAGE, Heads

# With fewer posts on either side, a fit would add more error than it removes.
_FEWEST = 20
# Every line of chat that is taken for another language goes to a moderator.
_MOST_CHAT_TAKEN_FOR_FOREIGN = 0.008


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


def spare_chat(scaling: np.ndarray, chat: np.ndarray, heads: Heads) -> None:
    """Raise the shift on `english` if need be. `chat` has the scores of held-out English chat.

    The posts that it was fitted on are model-written, and far more plainly English than chat is.
    """
    if LANGUAGE in heads and len(chat) >= _FEWEST:
        column = heads.columns[LANGUAGE.name].start
        logits = scaling[0, column] * _logits(chat[:, column])
        least = -np.quantile(logits, _MOST_CHAT_TAKEN_FOR_FOREIGN)
        scaling[1, column] = max(scaling[1, column], least)


def scaled(scores: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    return expit(_logits(scores) * scaling[0] + scaling[1]).astype(np.float32)


@torch.no_grad()
def scale_last_layer(layer: Any, scaling: np.ndarray) -> None:
    slopes, shifts = torch.from_numpy(scaling).to(layer.weight)
    layer.weight *= slopes[:, None]
    layer.bias.mul_(slopes).add_(shifts)


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(np.clip(scores.astype(float), 1e-7, 1 - 1e-7))
