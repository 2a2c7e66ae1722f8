"""A small convolutional network that reads a post in one piece. `windowed.py` builds on it."""

from dataclasses import field
from typing import Any

import torch
from torch import Tensor, nn

from .base import OlidConfig, OlidPreTrainedModel, Reading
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
    ) -> Reading:
        vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        states = self.read_tokens(vectors, mask)
        summary, weights = self.attention(states, mask)
        # States are never negative, so zeroed padding cannot be the maximum.
        pooled = torch.cat([summary, states.amax(1)], -1)
        logits = self.head(self.hidden(pooled).relu())
        return Reading(logits, (weights,), hidden_states=(vectors, states))
