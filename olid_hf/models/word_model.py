"""The base of the papers' networks, which read pretrained word vectors."""

from typing import Any, Self

from torch import Tensor, nn

from .base import OlidConfig, OlidPreTrainedModel


class WordModelConfig(OlidConfig):
    """
    Args:
        vocab_size: Rows of the word table.
        embedding_size: Length of a word vector.
        embedding_scale: Vectors have length one, which is too faint for an LSTM to learn quickly.
        freeze_embeddings: Whether training leaves the word table alone.
        hidden_size: Units in each direction of each LSTM.
        num_layers: BiLSTM layers over the words.
    """

    vocab_size: int = 2
    embedding_size: int = 200
    embedding_scale: float = 6.0
    freeze_embeddings: bool = True
    hidden_size: int = 100
    num_layers: int = 2


class WordModel(OlidPreTrainedModel):
    def __init__(self, config: Any, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.embeddings.requires_grad_(not config.freeze_embeddings)
        self.dropout = nn.Dropout(config.dropout)

    def embed(self, input_ids: Tensor, inputs_embeds: Tensor | None = None) -> Tensor:
        return super().embed(input_ids, inputs_embeds) * self.config.embedding_scale

    def train(self, mode: bool = True) -> Self:
        # Loading makes every parameter trainable again, and then calls this.
        self.embeddings.requires_grad_(not self.config.freeze_embeddings)
        return super().train(mode)
