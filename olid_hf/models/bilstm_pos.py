"""Paper 2's system for level B: one BiLSTM channel for words and one for their tags."""

from typing import Any

import torch
from torch import Tensor, nn

from .base import Classification, WordModel, WordModelConfig
from .layers import BiLSTMStack


class OlidBiLSTMPosConfig(WordModelConfig):
    """
    Args:
        num_tags: Part-of-speech tags, and one more for padding.
        tag_size: Length of a tag's embedding.
    """

    model_type = "olid-bilstm-pos"

    embedding_size: int = 100
    num_tags: int = 46
    tag_size: int = 20


class OlidBiLSTMPosForSequenceClassification(WordModel):
    config_class = OlidBiLSTMPosConfig

    def __init__(self, config: OlidBiLSTMPosConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        hidden, dropout = config.hidden_size, config.dropout
        self.word_bilstm = BiLSTMStack(config.embedding_size, hidden, config.num_layers, dropout)
        self.tag_embeddings = nn.Embedding(config.num_tags, config.tag_size)
        self.tag_bilstm = BiLSTMStack(config.tag_size, hidden, 1, dropout)
        self.head = nn.Linear(4 * hidden, len(config.all_labels))
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        if token_type_ids is None:
            raise ValueError("This model reads tags: pass its tokenizer's `token_type_ids` too.")
        vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        words = self.word_bilstm(vectors, mask)
        tags = self.tag_bilstm(self.tag_embeddings(token_type_ids), mask)
        summaries = [
            self.word_bilstm.final_states(words, mask),
            self.tag_bilstm.final_states(tags, mask),
        ]
        logits = self.head(self.dropout(torch.cat(summaries, -1)))
        return Classification(logits, (), hidden_states=(vectors, words))
