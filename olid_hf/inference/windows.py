"""Reads a post that is too long for the model as overlapping passages of about a tweet each.

Passages are cut from the raw text, so their offsets hold whatever the tokenizer does.
"""

import re
from collections.abc import Sequence

import numpy as np

from olid_hf.heads import Heads
from olid_hf.inference.backend import Backend
from olid_hf.inference.spans import Span, trimmed

WINDOW_WORDS = 32
MOST_DISCOUNT = 1.0
_CHUNK = re.compile(r"\S{1,100}")


def window_spans(text: str) -> list[Span]:
    """Passages that overlap by half, so that any short phrase is whole in one of them."""
    words = [match.span() for match in _CHUNK.finditer(text)]
    step = WINDOW_WORDS // 2
    starts = range(0, max(len(words) - step, 1), step)
    return [(words[i][0], words[min(i + WINDOW_WORDS, len(words)) - 1][1]) for i in starts]


def read_spans(backend: Backend, text: str, spans: Sequence[Span]) -> tuple[list[Span], np.ndarray]:
    """The spans in order, each split until the model can read it all, and their logits."""
    read: dict[Span, np.ndarray] = {}
    while spans:
        logits, unread = backend.logits([text[start:end] for start, end in spans])
        read.update(zip(spans, logits, strict=True))
        too_long = [spans[i] for i in unread if spans[i][1] - spans[i][0] > 1]
        # Overlapping passages share halves.
        spans = sorted({half for span in too_long for half in _halves(text, *span)})
        for span in too_long:
            del read[span]
    ordered = sorted(read)
    return ordered, np.array([read[span] for span in ordered])


def read_long_post(backend: Backend, text: str, heads: Heads) -> tuple[np.ndarray, Span | None]:
    """The logits of the post as a whole, and the passage that decided them."""
    if backend.any_length:
        whole, offsets, _, (first, end) = backend.details(text)
        if len(offsets) <= backend.max_tokens:  # Most of it was markup or padding.
            return whole, None
        return whole, trimmed(text, (int(offsets[first, 0]), int(offsets[end - 1, 1])))
    spans, logits = read_spans(backend, text, window_spans(text))
    if "a" not in heads.names:
        # Nothing tells which passage holds the offence, so all have a say.
        return logits.mean(0), None
    calm, offensive = map(heads.labels.index, heads.named("a").labels)
    offence = logits[:, offensive] - logits[:, calm]
    worst = int(offence.argmax())
    logits[worst, offensive] -= min(offence[worst] - np.log(np.exp(offence).mean()), MOST_DISCOUNT)
    return logits[worst], spans[worst]


def _halves(text: str, start: int, end: int) -> list[Span]:
    words = [match.span() for match in _CHUNK.finditer(text, start, end)]
    if len(words) < 2:
        return [(start, (start + end) // 2), ((start + end) // 2, end)]
    middle = len(words) // 2
    return [(start, words[middle - 1][1]), (words[middle][0], end)]
