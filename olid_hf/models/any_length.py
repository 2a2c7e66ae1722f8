"""What the two networks that read any length share: bounded memory, and the worst window."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from .head import Heads
from .layers import offence_margin, take_steps


class ReadsInParts:
    """A mixin for a model that cuts posts into stretches, and reads a few of them at a time."""

    config: Any
    training: bool

    def read(self, tokens: Tensor, mask: Tensor, **extras: Any) -> tuple[Tensor, ...]:
        """Stretches of ids or of vectors. Gives their logits, then their tokens' logits, attention
        weights and any hidden states.
        """
        raise NotImplementedError

    def read_in_parts(self, tokens: Tensor, mask: Tensor, **extras: Any) -> list[Tensor]:
        # Training keeps every activation, so parts would save it nothing.
        size = len(mask) if self.training else max(self.config.tokens_in_flight // mask.size(1), 1)
        parts = zip(tokens.split(size), mask.split(size), strict=True)
        read = [self.read(*part, **extras) for part in parts]
        return [torch.cat(outputs) for outputs in zip(*read, strict=True)]


def worst_window(config: Any, by_window: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """A post's logits from [batch, windows, labels], and the [batch, 1] window that decided.

    Exclusive heads take the window likeliest to have the first head's last label, such as OFF.
    An independent label takes its highest window, or their mean if it is in `averaged_labels`.
    """
    heads = config.head_list
    deciding = offence_margin(heads, by_window).masked_fill(~counted, -1e4).argmax(1, keepdim=True)
    unread = ~counted.unsqueeze(-1)
    highest = by_window.masked_fill(unread, -1e4).amax(1)
    mean = by_window.masked_fill(unread, 0).sum(1) / counted.sum(1, keepdim=True).to(by_window)
    logits = take_steps(by_window, deciding).squeeze(1)
    logits = torch.where(among(heads, heads.independent_labels, logits), highest, logits)
    return torch.where(among(heads, config.averaged_labels, logits), mean, logits), deciding


def lowered(config: Any, logits: Tensor, margins: Tensor) -> Tensor:
    """The logits, with `margins` taken from each label that `worst_window` takes at its worst."""
    heads = config.head_list
    labels = {heads[0].labels[-1], *heads.independent_labels} - {*config.averaged_labels}
    return logits - margins.to(logits) * among(heads, labels, logits)


def among(heads: Heads, labels: Collection[str], beside: Tensor) -> Tensor:
    return torch.tensor([label in labels for label in heads.labels], device=beside.device)
