"""The default model's network: a pretrained encoder that reads a long post passage by passage.

A passage is a sentence, a pair of short sentences, or a window of a very long sentence. Each is
judged as if it were a whole post, and the worst one decides. So calm text cannot dilute an insult,
a greeting changes no other passage's score, and a pipeline, `Classifier` and ONNX all agree.
"""

import math
from dataclasses import field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModel

from .any_length import ReadsInParts, lowered, worst_window
from .base import Classification, OlidPreTrainedModel, run_stock
from .hierarchical import OlidHierarchicalConfig
from .layers import AttentionPooling

# The margin is at its largest in a post that is this many times as long as a window.
_WINDOWS_AT_MOST_MARGIN = 16
# A sentence adds at most this many tokens to that length. Otherwise padding, such as a run of
# handles or hashtags, would lower a post's score.
_MOST_COUNTED_IN_A_SENTENCE = 36


class OlidReaderConfig(OlidHierarchicalConfig):
    """
    Args:
        window_size: A post of up to this many tokens is read once, whole. A longer sentence is cut
            into windows of this size. Each passage also gets the post's first and last token,
            which are the tokenizer's special tokens.
        window_overlap: Neighbouring windows of a sentence share this many tokens, so a phrase no
            longer than that is whole in one of them.
        sentence_ends: The ids of the tokens that end a sentence. With none, a post is one sentence.
        pair_size: Two neighbouring sentences are also read together if they fit in this many
            tokens, since abuse may span two sentences.
        least_margin, most_margin: A long post has many chances to look offensive by accident, so
            its logits are lowered. The margin grows with the logarithm of the post's length, from
            the least, just past one window, to the most, at 16 windows.
        tokens_in_flight: Passages are read this many tokens at a time, which bounds memory.
        averaged_labels: Independent labels that describe a whole post, not its worst passage.
    """

    model_type = "olid-reader"

    max_tokens: int | None = None
    dropout: float = 0.0
    any_length: bool = True
    span_threshold: float | None = 0.1
    window_size: int = 64
    window_overlap: int = 16
    sentence_ends: list[int] = field(default_factory=list)
    pair_size: int = 0
    least_margin: float = 0.0
    most_margin: float = 0.0
    tokens_in_flight: int = 1024
    averaged_labels: list[str] = field(default_factory=list)


class Passages(NamedTuple):
    """The passages of a batch's posts. Each field has one entry for each passage."""

    post: Tensor  # its row in the batch
    start: Tensor  # the place of the token before its first one
    size: Tensor  # its number of tokens, without the special ones


def find_sentences(is_end: Tensor, sizes: Tensor, short: int) -> tuple[Passages, Tensor]:
    """The batch's sentences in order, and the [batch, length] number of each token's sentence.

    `sizes` is [batch]. A post of up to `short` tokens counts as one sentence.
    """
    place = _upto(is_end.size(1), sizes)
    is_last = is_end & ~torch.cat([is_end[:, 1:], is_end[:, :1]], 1)  # of a run such as "?!"
    is_start = (place == 0) | (is_last & (place < sizes[:, None]) & (sizes[:, None] > short))
    post, start = is_start.nonzero().unbind(1)
    following = torch.cat([start[1:], start[:1]])  # This is 0 after a post's last sentence.
    size = torch.where(following > 0, following, sizes[post]) - start
    begun = is_start.long().flatten().cumsum(0).view_as(is_start)
    return Passages(post, start, size), begun - 1 - (is_start & (place > 0)).long()


def cut_windows(
    sentences: Passages, of_token: Tensor, most: int, overlap: int
) -> tuple[Passages, Tensor]:
    """Cut each sentence into the fewest equal windows of at most `most` tokens.

    `of_token` is the number of each token's sentence. The result is the windows, and for each token
    the number of the window in which it is most central.
    """
    beyond = (sentences.size - overlap).clamp(min=1)
    count = (beyond + most - overlap - 1) // (most - overlap)
    step = (beyond + count - 1) // count
    size = torch.minimum(step + overlap, sentences.size)
    sentence, turn = (_upto(count.max(), count) < count[:, None]).nonzero().unbind(1)
    offset = torch.minimum(turn * step[sentence], (sentences.size - size)[sentence])
    windows = Passages(sentences.post[sentence], sentences.start[sentence] + offset, size[sentence])

    depth = _upto(of_token.size(1), count) - sentences.start[of_token] - 1 - overlap // 2
    nearest = torch.minimum(depth.clamp(min=0) // step[of_token], count[of_token] - 1)
    return windows, (count.cumsum(0) - count)[of_token] + nearest


def add_pairs(windows: Passages, most: int) -> tuple[Passages, Tensor]:
    """Add a passage for each two neighbouring windows that together have at most `most` tokens.

    Also returns the [windows, 3] numbers of the passages that hold each window: itself and its two
    pairs. The window's own number stands in for a pair that is missing.
    """
    own = _upto(windows.post.size(0), windows.post)
    after, before = torch.minimum(own + 1, own[-1]), (own - 1).clamp(min=0)
    joint = (windows.start + windows.size)[after] - windows.start
    is_pair = (after > own) & (windows.post[after] == windows.post) & (joint <= most)
    first = is_pair.nonzero()[:, 0]
    pairs = windows.post[first], windows.start[first], joint[first]
    with_next = torch.where(is_pair, own[-1] + is_pair.long().cumsum(0), own)
    with_previous = torch.where(is_pair[before], with_next[before], own)
    passages = Passages(*(torch.cat(both) for both in zip(windows, pairs, strict=True)))
    return passages, torch.stack([own, with_next, with_previous], 1)


def counted_lengths(sentences: Passages, of_token: Tensor, sizes: Tensor) -> Tensor:
    """Each post's length for its margin, from what `find_sentences` gives."""
    place = _upto(of_token.size(1), sizes)
    is_early = place - sentences.start[of_token] <= _MOST_COUNTED_IN_A_SENTENCE
    return (is_early & (place > 0) & (place <= sizes[:, None])).sum(1)


def length_margins(config: Any, sizes: Tensor) -> Tensor:
    """Each post's margin as [batch, 1], from its counted length."""
    windows = (sizes.unsqueeze(1).float() / config.window_size).clamp(min=1)
    growth = (windows.log() / math.log(_WINDOWS_AT_MOST_MARGIN)).clamp(max=1)
    margins = config.least_margin + growth * (config.most_margin - config.least_margin)
    return margins * (windows > 1)


def _upto(count: Any, beside: Tensor) -> Tensor:
    return torch.arange(count, device=beside.device)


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
        config, tokens = self.config, extras.pop("inputs_embeds", input_ids)
        lengths = mask.sum(1).clamp(min=1)
        sizes = (lengths - 2).clamp(min=0)
        sentences = find_sentences(self._is_sentence_end(tokens), sizes, config.window_size)
        windows, of_token = cut_windows(*sentences, config.window_size, config.window_overlap)
        passages, holding = add_pairs(windows, config.pair_size)
        by_passage, *by_token = self._read_passages(tokens, lengths, passages, **extras)

        # Each window takes the worst passage that holds it, and each post its worst window.
        margins = length_margins(config, counted_lengths(*sentences, sizes))
        by_passage = lowered(config, by_passage, margins[passages.post])
        by_window, worst = worst_window(config, by_passage[holding], holding >= 0)
        first, last = of_token[:, :1], of_token[:, -1:]
        turns = _upto((last - first).max() + 1, first)
        of_post = torch.minimum(first + turns, last)
        logits, deciding = worst_window(config, by_window[of_post], first + turns <= last)
        decider = holding.gather(1, worst)[of_post.gather(1, deciding)[:, 0], 0]
        start = passages.start[decider]
        end = torch.minimum(start + passages.size[decider] + 1, lengths)
        passage = torch.stack([start + (start > 0).long(), end], 1)

        column = _upto(mask.size(1), mask) - windows.start[of_token]
        places = of_token * by_token[0].size(1) + torch.minimum(column, windows.size[of_token] + 1)
        token_logits, weights, *states = (values.flatten(0, 1)[places] for values in by_token)
        weights = weights * mask
        attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
        local_logits = by_window[of_token]
        return Classification(
            logits, (attention,), token_logits, passage, tuple(states), local_logits
        )

    def _is_sentence_end(self, tokens: Tensor) -> Tensor:
        """A [batch, length] mask of the sentence ends, found from ids or from their vectors."""
        ends = torch.tensor([*self.config.sentence_ends], dtype=torch.long, device=tokens.device)
        if tokens.ndim == 3:
            return (tokens.unsqueeze(2) == self.embed(ends)).all(-1).any(-1)
        return (tokens.unsqueeze(2) == nn.functional.pad(ends, (0, 1), value=-1)).any(-1)

    def _read_passages(
        self, tokens: Tensor, lengths: Tensor, passages: Passages, **extras: Any
    ) -> list[Tensor]:
        """Run `read` on each passage with its post's special tokens, in order of size."""
        order = passages.size.argsort()
        post, start, size = (values[order].unsqueeze(1) for values in passages)
        column = _upto(size.max() + 2, size)
        places = torch.where(column <= size, start + column, lengths[post] - 1) * (column > 0)
        mask = column < torch.minimum(size + 2, lengths[post])
        chosen = tokens.flatten(0, 1)[places + post * tokens.size(1)]
        unsorted = order.argsort()
        return [values[unsorted] for values in self.read_in_parts(chosen, mask, **extras)]

    def read(self, tokens: Tensor, mask: Tensor, **extras: Any) -> tuple[Tensor, ...]:
        width = mask.sum(1).max()
        tokens, mask, padding = tokens[:, :width], mask[:, :width], mask.size(1) - width
        if tokens.ndim == 3:
            extras["inputs_embeds"] = tokens
        encoded = run_stock(self.encoder, tokens, mask, **extras)
        states, real = encoded[0], mask.unsqueeze(-1).to(encoded[0])
        # The mean tells what a passage is about, and attention finds the few words that offend.
        attended, weights = self.attention(states, mask)
        summary = torch.cat([(states * real).sum(1) / real.sum(1), attended], -1)
        by_token = self.token_head(states).squeeze(-1), weights, *encoded.get("hidden_states", ())
        padded = (nn.functional.pad(x, (0, 0) * (x.ndim - 2) + (0, padding)) for x in by_token)
        return self.head(self.dropout(summary)), *padded

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)
