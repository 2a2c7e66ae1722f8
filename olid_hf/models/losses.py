"""From a row of logits to each head's probabilities, and to the loss."""

import torch
from torch import Tensor, nn

from .head import Heads


def probabilities(heads: Heads, logits: Tensor) -> Tensor:
    parts = [
        part.softmax(-1) if head.exclusive else part.sigmoid()
        for head, part in zip(heads, split(heads, logits), strict=True)
    ]
    return torch.cat(parts, -1)


def soft_loss(heads: Heads, logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy against `targets` of the logits' shape, in which NaN is unknown.

    An exclusive head's targets need not sum to one: their sum is its weight for that post.
    """
    total = logits.new_zeros(len(logits))
    for head, part, target in zip(heads, split(heads, logits), split(heads, targets), strict=True):
        known, target = ~target.isnan(), target.nan_to_num()
        if head.exclusive:
            losses = -target * part.log_softmax(-1)
        else:
            losses = nn.functional.binary_cross_entropy_with_logits(part, target, reduction="none")
        total = total + (losses * known).sum(-1)
    return total.mean()


def mean_vote(heads: Heads, logits: Tensor) -> Tensor:
    """The logits of the mean probability, from [voters, batch, labels]."""
    voters = logits.new_tensor(float(len(logits))).log()
    parts = [
        part.log_softmax(-1).logsumexp(0) - voters
        if head.exclusive
        else _log_sigmoid(part).logsumexp(0) - _log_sigmoid(-part).logsumexp(0)
        for head, part in zip(heads, split(heads, logits), strict=True)
    ]
    return torch.cat(parts, -1)


def gravity(heads: Heads, logits: Tensor) -> Tensor:
    """How far the first head's last label, such as OFF, is ahead of its rivals."""
    worst = len(heads[0].labels) - 1
    if not heads[0].exclusive:
        return logits[..., worst]
    return logits[..., worst] - logits[..., :worst].amax(-1)


def split(heads: Heads, row: Tensor) -> list[Tensor]:
    return [row[..., columns] for columns in heads.columns.values()]


def _log_sigmoid(logits: Tensor) -> Tensor:
    return -nn.functional.softplus(-logits)  # `logsigmoid` exports as a log that underflows
