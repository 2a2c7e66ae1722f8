"""Shared by the networks that read any length: bounded memory, and choosing the worst window."""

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
        """Run the network on stretches of ids or of vectors.

        Returns each stretch's logits, then its token logits, attention and any hidden states.
        """
        raise NotImplementedError

    def read_in_parts(self, tokens: Tensor, mask: Tensor, **extras: Any) -> list[Tensor]:
        # Training keeps every activation, so reading in parts would save no memory there.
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
    """Subtract `margins` from the logits that `worst_window` maximises over windows."""
    heads = config.head_list
    labels = {heads[0].labels[-1], *heads.independent_labels} - {*config.averaged_labels}
    return logits - margins.to(logits) * among(heads, labels, logits)


def among(heads: Heads, labels: Collection[str], beside: Tensor) -> Tensor:
    """A mask of `labels` among all the heads' labels, on the device of `beside`."""
    return torch.tensor([label in labels for label in heads.labels], device=beside.device)
