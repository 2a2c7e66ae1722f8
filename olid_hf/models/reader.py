"""The default model's network: a pretrained encoder that reads a post in overlapping windows.

Each window is judged as if it were a whole post, and the worst one decides. So calm text cannot
dilute an insult, and every route to the network gives one answer at any length.
"""

from dataclasses import field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModel

from .any_length import ReadsInParts, worst_window
from .base import Classification, OlidPreTrainedModel, run_stock
from .hierarchical import OlidHierarchicalConfig
from .layers import AttentionPooling


class OlidReaderConfig(OlidHierarchicalConfig):
    """
    Args:
        window_size: The most tokens of a post in one window. Each window also gets the post's
            first and last token, which are the tokenizer's own marks.
        window_overlap: Neighbouring windows share this many tokens, so a phrase no longer than
            that is whole in one of them.
        tokens_in_flight: Windows are read this many tokens at a time, which bounds memory.
        averaged_labels: Independent labels that describe a whole post, not its worst window.
    """

    model_type = "olid-reader"

    max_tokens: int | None = None
    dropout: float = 0.0
    any_length: bool = True
    span_threshold: float | None = 0.1
    window_size: int = 64
    window_overlap: int = 16
    tokens_in_flight: int = 1024
    averaged_labels: list[str] = field(default_factory=lambda: ["english"])


class Windows(NamedTuple):
    """Where a batch's windows lie. They are numbered through the batch, post by post."""

    places: Tensor  # [windows, width], each token's place in the flattened batch
    mask: Tensor  # [windows, width]
    of_post: Tensor  # [batch, most windows], the numbers of each post's windows
    counted: Tensor  # [batch, most windows], false for padding
    bounds: Tensor  # [batch, most windows, 2], each one's start and end in its post
    of_token: Tensor  # [batch, length], each token's most central place in the flattened windows


def cut_windows(mask: Tensor, most: int, overlap: int) -> Windows:
    """Cut each post into as few equal windows as will do, whatever else is in the batch."""

    def upto(count: Any) -> Tensor:
        return torch.arange(count, device=mask.device)

    lengths = mask.sum(1, keepdim=True).clamp(min=1)  # [batch, 1], as are the next four
    inner = (lengths - 2).clamp(min=0)
    beyond = (inner - overlap).clamp(min=1)
    count = (beyond + most - overlap - 1) // (most - overlap)
    step = (beyond + count - 1) // count
    size = torch.minimum(step + overlap, inner)

    turns = upto(count.max())
    starts, counted = torch.minimum(turns * step, inner - size), turns < count
    of_post = count.cumsum(0) - count + torch.minimum(turns, count - 1)
    post, turn = counted.nonzero().unbind(1)
    columns = upto(size.max() + 2)
    places = torch.where(
        columns <= size[post], starts[post, turn].unsqueeze(1) + columns, lengths[post] - 1
    )
    places = places * (columns > 0) + post.unsqueeze(1) * mask.size(1)

    tokens = upto(mask.size(1))
    nearest = torch.minimum((tokens - 1 - overlap // 2).clamp(min=0) // step, count - 1)
    column = torch.minimum(tokens - starts.gather(1, nearest), size + 1)
    return Windows(
        places,
        columns < torch.minimum(size + 2, lengths)[post],
        of_post,
        counted,
        torch.stack([starts, torch.minimum(starts + size + 1, lengths)], -1),
        of_post.gather(1, nearest) * columns.size(0) + column,
    )


class OlidReaderForSequenceClassification(OlidPreTrainedModel, ReadsInParts):
    config_class = OlidReaderConfig
    _supports_sdpa = True

    def __init__(self, config: OlidReaderConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.encoder = AutoModel.from_config(config.encoder_config)
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        size = config.encoder_config.hidden_size
        self.attention = AttentionPooling(size, query_size=64)
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(2 * size, len(config.all_labels))
        self.token_head = nn.Linear(size, 1)
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        config = self.config
        windows = cut_windows(mask, config.window_size, config.window_overlap)
        tokens = extras.pop("inputs_embeds", input_ids).flatten(0, 1)[windows.places]
        by_window, *by_token = self.read_in_parts(tokens, windows.mask, **extras)
        token_logits, weights, *states = (x.flatten(0, 1)[windows.of_token] for x in by_token)

        logits, deciding = worst_window(config, by_window[windows.of_post], windows.counted)
        passage = windows.bounds.gather(1, deciding.unsqueeze(-1).expand(-1, 1, 2)).squeeze(1)
        weights = weights * mask
        attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
        return Classification(logits, (attention,), token_logits, passage, tuple(states))

    def read(self, tokens: Tensor, mask: Tensor, **extras: Any) -> tuple[Tensor, ...]:
        if tokens.ndim == 3:
            extras["inputs_embeds"] = tokens
        encoded = run_stock(self.encoder, tokens, mask, **extras)
        states, real = encoded[0], mask.unsqueeze(-1).to(encoded[0])
        # The mean tells what a window is about, and attention finds the few words that offend.
        attended, weights = self.attention(states, mask)
        summary = torch.cat([(states * real).sum(1) / real.sum(1), attended], -1)
        logits, token_logits = self.head(self.dropout(summary)), self.token_head(states)
        return logits, token_logits.squeeze(-1), weights, *encoded.get("hidden_states", ())

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)
