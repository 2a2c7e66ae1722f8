"""The default model's network: the student's convolutions, read through a sliding window.

Each window is judged as if it were a whole post, and the worst one decides. So friendly words
cannot dilute an insult, and every route to the network gives one answer at any length.
"""

from collections.abc import Callable
from dataclasses import field
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from .base import Reading
from .layers import take_steps
from .losses import gravity
from .student import OlidStudentConfig, OlidStudentForSequenceClassification


class OlidWindowedConfig(OlidStudentConfig):
    """The deciding window is the one likeliest to have the first head's last label, such as OFF.

    Args:
        window_step: Tokens from one window's start to the next.
        window_steps: A window is this many steps long.
        averaged_labels: Independent labels that describe a whole post. The rest take their
            highest window, and exclusive heads take the deciding one.
        free_windows, discount_rate, most_discount: The highest of many windows is high by chance.
            Past `free_windows`, a logit falls by `discount_rate` each time that their number grows
            e-fold, and by `most_discount` in all.
    """

    model_type = "olid-windowed"

    any_length: bool = True
    span_threshold: float | None = 0.1
    window_step: int = 8
    window_steps: int = 4
    averaged_labels: list[str] = field(default_factory=lambda: ["english"])
    free_windows: int = 24
    discount_rate: float = 1.0
    most_discount: float = 2.5


class OlidWindowedForSequenceClassification(OlidStudentForSequenceClassification):
    config_class = OlidWindowedConfig

    def __init__(self, config: OlidWindowedConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.token_head = nn.Linear(config.context_size, 1)
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Reading:
        config, size = self.config, self.config.window_step * self.config.window_steps
        vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        states = self.read_tokens(vectors, mask)  # [batch, length, context]
        weights = self.attention.projection(states).sigmoid() * mask.unsqueeze(-1).to(states)
        lengths = mask.sum(1, keepdim=True)
        by_window = self.head(self.hidden(self._pool(states, weights, lengths)).relu())

        # A window counts if it is the first, or if its last step holds a token.
        starts = torch.arange(by_window.size(1), device=mask.device) * config.window_step
        counted = starts < (lengths - (size - config.window_step)).clamp(min=1)
        logits, deciding = self._decide(by_window, counted)

        start = deciding * config.window_step
        attention = weights.squeeze(-1) / weights.sum(1).clamp(min=1e-6)
        passage = torch.cat([start, torch.minimum(start + size, lengths)], 1)
        token_logits = self.token_head(states).squeeze(-1)
        return Reading(logits, (attention,), token_logits, passage, (vectors, states))

    def _decide(self, by_window: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        config, heads = self.config, self.config.head_list
        worst = len(heads[0].labels) - 1
        deciding = gravity(heads, by_window).masked_fill(~counted, -1e4).argmax(1, keepdim=True)

        windows = counted.sum(1, keepdim=True).to(by_window)
        excess = (windows / config.free_windows).clamp(min=1).log()
        discount = (config.discount_rate * excess).clamp(max=config.most_discount)
        counted = counted.unsqueeze(-1)
        highest = by_window.masked_fill(~counted, -1e4).amax(1) - discount
        mean = by_window.masked_fill(~counted, 0).sum(1) / windows

        def among(labels: list[str]) -> Tensor:
            return torch.tensor([label in labels for label in heads.labels], device=mean.device)

        logits = take_steps(by_window, deciding).squeeze(1)
        logits = torch.where(among([heads.labels[worst]]), logits - discount, logits)
        logits = torch.where(among(heads.independent_labels), highest, logits)
        return torch.where(among(config.averaged_labels), mean, logits), deciding

    def _pool(self, states: Tensor, weights: Tensor, lengths: Tensor) -> Tensor:
        """Each window's weighted mean and maximum: [batch, windows, 2 × context].

        Windows overlap, so each step is pooled once and the windows then join their steps.
        """
        step, steps = self.config.window_step, self.config.window_steps
        end = (lengths.max().clamp(min=step * steps) + step - 1) // step * step

        def by_step(values: Tensor, size: int) -> Tensor:  # [batch, steps, step, size]
            padded = nn.functional.pad(values, (0, 0, 0, step * steps))
            return padded[:, :end].reshape(values.size(0), -1, step, size)

        def by_window(values: Tensor, join: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
            return reduce(join, (values[:, i : i + 1 - steps or None] for i in range(steps)))

        states, weights = by_step(states, self.config.context_size), by_step(weights, 1)
        sums = by_window((weights.transpose(2, 3) @ states)[:, :, 0], torch.add)
        means = sums / (by_window(weights.sum(2), torch.add) + 1e-3)
        # States are never negative, so zeroed padding cannot be the maximum.
        return torch.cat([means, by_window(states.amax(2), torch.maximum)], -1)
