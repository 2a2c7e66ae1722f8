"""The `fast` model's network: convolutions, read through a sliding window.

Each window is judged as if it were a whole post, and the worst one decides. Its base class, the
student, reads a post in one piece, and is the network of format 1's default model.
"""

from collections.abc import Callable
from dataclasses import field
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from .any_length import ReadsInParts, lowered, worst_window
from .base import Classification, OlidConfig, OlidPreTrainedModel
from .layers import AttentionPooling, shift


class OlidStudentConfig(OlidConfig):
    """
    Args:
        vocab_size: Subword pieces.
        embedding_size: Length of a piece's vector.
        context_size: Channels of each convolution.
        dilations: One convolution of width 3 for each, reaching this many tokens to either side.
        head_size: Units of the layer between the pooled post and the logits.
    """

    model_type = "olid-student"

    vocab_size: int = 20_000
    embedding_size: int = 64
    context_size: int = 64
    dilations: list[int] = field(default_factory=lambda: [1, 2])
    head_size: int = 128
    dropout: float = 0.1


class OlidStudentForSequenceClassification(OlidPreTrainedModel):
    config_class = OlidStudentConfig

    def __init__(self, config: OlidStudentConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        size = config.context_size
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        # A linear layer over shifted copies is one large matrix product, which ONNX Runtime runs
        # faster than a convolution over many short posts.
        inputs = [config.embedding_size] + [size] * (len(config.dilations) - 1)
        self.convolutions = nn.ModuleList(nn.Linear(3 * channels, size) for channels in inputs)
        self.attention = AttentionPooling(size, query_size=None)
        self.dropout = nn.Dropout(config.dropout)
        self.hidden = nn.Linear(2 * size, config.head_size)
        self.head = nn.Linear(config.head_size, len(config.all_labels))
        self.post_init()

    def read_tokens(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Each token in its context: [batch, length, context], and zero for padding."""
        real = mask.unsqueeze(-1).to(vectors.dtype)
        states = self.dropout(vectors) * real
        for depth, reach in enumerate(self.config.dilations):
            windows = torch.cat([shift(states, reach), states, shift(states, -reach)], -1)
            found = self.convolutions[depth](windows).relu() * real
            states = states + found if depth else found
        return states

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        states = self.read_tokens(vectors, mask)
        summary, weights = self.attention(states, mask)
        # States are never negative, so zeroed padding cannot be the maximum.
        pooled = torch.cat([summary, states.amax(1)], -1)
        logits = self.head(self.hidden(pooled).relu())
        return Classification(logits, (weights,), hidden_states=(vectors, states))


class OlidWindowedConfig(OlidStudentConfig):
    """The deciding window is the one likeliest to have the first head's last label, such as OFF.

    Args:
        window_step: Tokens from one window's start to the next.
        window_steps: A window is this many steps long.
        tokens_in_flight: A longer post is read in stretches of about this many tokens, which
            bounds memory and changes no score.
        averaged_labels: Independent labels that describe a whole post. The rest take their
            highest window, and exclusive heads take the deciding one.
        free_windows, discount_rate, most_discount: A long post's logits are lowered by
            `discount_rate * log(windows / free_windows)`, kept between 0 and `most_discount`.
    """

    model_type = "olid-windowed"

    any_length: bool = True
    span_threshold: float | None = 0.1
    window_step: int = 8
    window_steps: int = 4
    tokens_in_flight: int = 4096
    averaged_labels: list[str] = field(default_factory=lambda: ["english"])
    free_windows: int = 24
    discount_rate: float = 1.0
    most_discount: float = 0.0


class OlidWindowedForSequenceClassification(OlidStudentForSequenceClassification, ReadsInParts):
    config_class = OlidWindowedConfig

    def __init__(self, config: OlidWindowedConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.token_head = nn.Linear(config.context_size, 1)
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        config, step = self.config, self.config.window_step
        size, lengths = step * config.window_steps, mask.sum(1, keepdim=True)
        # Stretches overlap by a window, and on each side by what the convolutions reach.
        margin, stride = (
            -(-x // step) * step for x in (sum(config.dilations), config.tokens_in_flight)
        )
        tokens = torch.arange(mask.size(1), device=mask.device)
        length, overlap = tokens[-1] + 1, size + 2 * margin
        starts = torch.arange(0, (length - overlap).clamp(min=1), stride, device=mask.device)
        places = starts.unsqueeze(1) + tokens[: stride + overlap]
        inside = places.clamp(max=length - 1)
        stretches = extras.pop("inputs_embeds", input_ids)[:, inside].flatten(0, 1)
        real = (mask[:, inside] & (places < length)).flatten(0, 1)
        by_window, *by_token = self.read_in_parts(stretches, real, **extras)

        def join_stretches(values: Tensor, wanted: Tensor, unit: int) -> Tensor:
            """Each wanted token's values, from the stretch in which it is clear of the edges."""
            stretch = torch.minimum((wanted - margin).clamp(min=0) // stride, starts[-1] // stride)
            place = stretch * values.size(1) + (wanted - stretch * stride) // unit
            return values.reshape(mask.size(0), -1, *values.shape[2:])[:, place]

        # A window counts if it is the first, or if its last step holds a token.
        firsts = torch.arange(0, (length - size + step).clamp(min=1), step, device=mask.device)
        counted = firsts < (lengths - size + step).clamp(min=1)
        logits, deciding = worst_window(config, join_stretches(by_window, firsts, step), counted)
        if config.most_discount:
            windows = counted.sum(1, keepdim=True).to(logits)
            excess = (windows / config.free_windows).clamp(min=1).log()
            margins = (config.discount_rate * excess).clamp(max=config.most_discount)
            logits = lowered(config, logits, margins)

        token_logits, weights, *states = (join_stretches(values, tokens, 1) for values in by_token)
        attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
        passage = torch.cat([deciding * step, torch.minimum(deciding * step + size, lengths)], 1)
        return Classification(logits, (attention,), token_logits, passage, tuple(states))

    def read(self, tokens: Tensor, mask: Tensor, **extras: Any) -> tuple[Tensor, ...]:
        vectors = tokens if tokens.ndim == 3 else self.embed(tokens)
        states = self.read_tokens(vectors, mask)  # [stretches, length, context]
        weights = self.attention.projection(states).sigmoid() * mask.unsqueeze(-1).to(states)
        by_window = self.head(self.hidden(self._pool(states, weights)).relu())
        shown = (vectors, states) if "output_hidden_states" in extras else ()
        return by_window, self.token_head(states).squeeze(-1), weights.squeeze(-1), *shown

    def _pool(self, states: Tensor, weights: Tensor) -> Tensor:
        """Each window's weighted mean and maximum: [batch, windows, 2 × context].

        Windows overlap, so each step is pooled once and the windows then join their steps.
        """
        step, steps = self.config.window_step, self.config.window_steps
        length = torch.as_tensor(states.size(1))
        end = (length.clamp(min=step * steps) + step - 1) // step * step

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
