"""Paper 1's residual BiLSTM with double attention, its ablations and its future work."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import initialization

from .base import Classification, WordModel, WordModelConfig
from .layers import AttentionPooling, BiLSTMStack, shift


class OlidBiLSTMConfig(WordModelConfig):
    """
    Args:
        residual: Concatenate the layers' outputs (equation 10).
        attention: Pool by attention (equations 11 to 13) rather than by the final states.
        emoji_attention: Add an attention over the post's emoji vectors (equation 14).
        query_size: Length of each attention's query.
        peephole: Use the paper's own cell (equations 1 to 6) in place of `torch.nn.LSTM`.
        emoji_start: The first id that is an emoji.
        emoji_end: The first id after the emoji.
        lexicon: `"attention"` adds an attention over the dictionary's words. `"position"` embeds
            each token's signed distance to the nearest of them.
        lexicon_reach: Greater distances count as "no dictionary word near".
        position_size: Length of a distance's embedding.
    """

    model_type = "olid-bilstm"

    hidden_size: int = 150
    residual: bool = True
    attention: bool = True
    emoji_attention: bool = True
    query_size: int = 256
    peephole: bool = False
    emoji_start: int = 0
    emoji_end: int = 0
    lexicon: str | None = None
    lexicon_reach: int = 8
    position_size: int = 16


class OlidBiLSTMForSequenceClassification(WordModel):
    """Paper 1's network. Its `attentions` are over words, emoji and any dictionary words."""

    config_class = OlidBiLSTMConfig

    def __init__(self, config: OlidBiLSTMConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        if config.lexicon not in (None, "attention", "position"):
            raise ValueError('`lexicon` must be "attention", "position" or None.')
        # A saved network, which is built on the meta device, must load even with no emoji ids.
        is_new = not self.embeddings.weight.is_meta
        if is_new and config.emoji_attention and config.emoji_start >= config.emoji_end:
            raise ValueError(
                "The emoji attention would have nothing to read. Set `emoji_start` and `emoji_end` "
                "to the range of ids that are emoji, or set `emoji_attention=False`."
            )
        input_size = config.embedding_size
        if config.lexicon:
            self.register_buffer("in_lexicon", torch.zeros(config.vocab_size))
        if config.lexicon == "position":
            self.positions = nn.Embedding(2 * config.lexicon_reach + 2, config.position_size)
            input_size += config.position_size
        self.bilstm = BiLSTMStack(
            input_size,
            config.hidden_size,
            config.num_layers,
            config.dropout,
            config.residual,
            config.peephole,
        )
        summary_size = state_size = self.bilstm.output_size
        if config.attention:
            self.word_attention = AttentionPooling(state_size, config.query_size)
        if config.emoji_attention:
            self.emoji_attention = AttentionPooling(config.embedding_size, config.query_size)
            summary_size += config.embedding_size
        if config.lexicon == "attention":
            self.lexicon_attention = AttentionPooling(state_size, config.query_size)
            summary_size += state_size
        self.head = nn.Linear(summary_size, len(config.all_labels))
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        config = self.config
        if input_ids is None and (config.emoji_attention or config.lexicon):
            raise ValueError(
                "This network tells emoji and dictionary words by their ids: pass `input_ids` "
                "along with `inputs_embeds`."
            )
        inputs = vectors = self.embed(input_ids, extras.get("inputs_embeds"))
        if config.lexicon:
            listed = self.in_lexicon[input_ids].bool() & mask
        if config.lexicon == "position":
            inputs = torch.cat([vectors, self.positions(self.distance_ids(listed))], -1)
        states = self.bilstm(inputs, mask)  # [batch, length, layers × 2 × hidden]

        pooled = [self.word_attention(states, mask)] if config.attention else []
        if config.emoji_attention:
            is_emoji = (input_ids >= config.emoji_start) & (input_ids < config.emoji_end)
            pooled.append(self.emoji_attention(vectors, is_emoji & mask))
        if config.lexicon == "attention":
            pooled.append(self.lexicon_attention(states, listed))
        summaries = [summary for summary, _ in pooled]
        if not config.attention:
            summaries.append(self.bilstm.final_states(states, mask))
        logits = self.head(self.dropout(torch.cat(summaries, -1)))
        attentions = tuple(weights for _, weights in pooled)
        return Classification(logits, attentions, hidden_states=(vectors, states))

    def distance_ids(self, listed: Tensor) -> Tensor:
        """`reach + d` for a token d steps after its nearest listed word; the last id if none."""
        reach = self.config.lexicon_reach
        marks = listed.unsqueeze(-1).float()
        ids = torch.full_like(listed, 2 * reach + 1, dtype=torch.long)
        for distance in sorted(range(-reach, reach + 1), key=abs, reverse=True):
            ids = ids.masked_fill(shift(marks, distance).squeeze(-1) > 0, reach + distance)
        return ids

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        embeddings = super().resize_token_embeddings(*args, **kwargs)
        if self.config.lexicon:
            added = self.config.vocab_size - len(self.in_lexicon)
            self.in_lexicon: Tensor = nn.functional.pad(self.in_lexicon, (0, added))
        return embeddings

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self and self.config.lexicon:
            initialization.zeros_(self.in_lexicon)
