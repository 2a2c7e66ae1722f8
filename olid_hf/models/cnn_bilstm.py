"""Paper 2's system for level A: convolutions, pooling, a BiLSTM and attention."""

from dataclasses import field
from typing import Any

import torch
from torch import Tensor, nn

from .base import Classification, WordModel, WordModelConfig
from .layers import AttentionPooling, BiLSTMStack, shift


class OlidCnnBiLSTMConfig(WordModelConfig):
    """
    Args:
        kernel_sizes: The widths of the convolutions.
        num_filters: Filters of each width.
        pool_size: Tokens that are max-pooled into one step of the BiLSTM.
    """

    model_type = "olid-cnn-bilstm"

    embedding_size: int = 100
    num_layers: int = 1
    kernel_sizes: list[int] = field(default_factory=lambda: [2, 3, 4])
    num_filters: int = 64
    pool_size: int = 2


class OlidCnnBiLSTMForSequenceClassification(WordModel):
    config_class = OlidCnnBiLSTMConfig

    def __init__(self, config: OlidCnnBiLSTMConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(config.embedding_size, config.num_filters, width)
            for width in config.kernel_sizes
        )
        features = config.num_filters * len(config.kernel_sizes)
        self.bilstm = BiLSTMStack(features, config.hidden_size, config.num_layers, config.dropout)
        self.attention = AttentionPooling(self.bilstm.output_size, query_size=None)
        self.head = nn.Linear(self.bilstm.output_size, len(config.all_labels))
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        real = mask.unsqueeze(-1).to(vectors.dtype)
        channels = (self.dropout(vectors) * real).transpose(1, 2)
        maps = [
            convolution(nn.functional.pad(channels, (0, width - 1)))
            for convolution, width in zip(self.convolutions, self.config.kernel_sizes, strict=True)
        ]
        features = torch.cat(maps, 1).relu().transpose(1, 2) * real  # [batch, length, filters]

        size = self.config.pool_size
        steps = self._pool_windows(features).amax(0)  # [batch, length / pool, filters]
        tokens_in_step = self._pool_windows(real).sum(0).squeeze(-1)
        step_mask = tokens_in_step > 0
        summary, weights = self.attention(self.bilstm(steps, step_mask), step_mask)

        # A step's weight is shared among its tokens.
        step_of_token = torch.arange(mask.size(1), device=mask.device) // size
        token_weights = (weights / tokens_in_step.clamp(min=1))[:, step_of_token] * mask
        logits = self.head(self.dropout(summary))
        return Classification(logits, (token_weights,), hidden_states=(vectors, features))

    def _pool_windows(self, sequence: Tensor) -> Tensor:
        """[pool, batch, length / pool, size]: the tokens that are pooled into each step."""
        size = self.config.pool_size
        return torch.stack([shift(sequence, -start)[:, ::size] for start in range(size)])
