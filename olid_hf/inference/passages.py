"""Reads a post in parts: a long one passage by passage, and any one word by word to explain it.

Parts are cut from the raw text, so their offsets hold whatever the tokenizer does.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from olid_hf.heads import Heads
from olid_hf.inference.backend import Backend
from olid_hf.inference.prediction import Word
from olid_hf.inference.spans import Span

_WINDOW_WORDS = 32
# One of many passages may score high by chance, so the worst one's logit falls by up to this much.
_MAX_DISCOUNT = 1.0
_CHUNK = re.compile(r"\S{1,100}")


def window_spans(text: str) -> list[Span]:
    """Passages that overlap by half, so that any short phrase is whole in one of them."""
    words = [match.span() for match in _CHUNK.finditer(text)]
    step = _WINDOW_WORDS // 2
    starts = range(0, max(len(words) - step, 1), step)
    return [(words[i][0], words[min(i + _WINDOW_WORDS, len(words)) - 1][1]) for i in starts]


def read_spans(backend: Backend, text: str, spans: Sequence[Span]) -> tuple[list[Span], np.ndarray]:
    """The spans in order, each split until the model can read it all, and their logits."""
    read: dict[Span, np.ndarray] = {}
    while spans:
        logits, over_limit = backend.logits([text[start:end] for start, end in spans])
        read.update(zip(spans, logits, strict=True))
        too_long = [spans[i] for i in over_limit if spans[i][1] - spans[i][0] > 1]
        # Overlapping passages share halves.
        spans = sorted({half for span in too_long for half in _halves(text, *span)})
        for span in too_long:
            del read[span]
    ordered = sorted(read)
    return ordered, np.array([read[span] for span in ordered])


def read_long_post(backend: Backend, text: str, heads: Heads) -> tuple[np.ndarray, Span | None]:
    """The logits of a post that is too long for the network, and the passage that decided them."""
    spans, logits = read_spans(backend, text, window_spans(text))
    if "a" not in heads.names:
        # Nothing tells which passage holds the offence, so all of them are averaged.
        return logits.mean(0), None
    calm, offensive = map(heads.labels.index, heads.named("a").labels)
    offence = logits[:, offensive] - logits[:, calm]
    worst = int(offence.argmax())
    logits[worst, offensive] -= min(offence[worst] - np.log(np.exp(offence).mean()), _MAX_DISCOUNT)
    return logits[worst], spans[worst]


def _halves(text: str, start: int, end: int) -> list[Span]:
    words = [match.span() for match in _CHUNK.finditer(text, start, end)]
    if len(words) < 2:
        return [(start, (start + end) // 2), ((start + end) // 2, end)]
    middle = len(words) // 2
    return [(start, words[middle - 1][1]), (words[middle][0], end)]


# What stands between spaces, less the punctuation around it.
_EDGE = r"""[^\s.,;:!?"()\[\]…“”]"""
_WORD = re.compile(rf"{_EDGE}(?:\S{{0,98}}{_EDGE})?")


def find_words(text: str) -> list[Span]:
    return [match.span() for match in _WORD.finditer(text)]


def weigh_words(
    text: str, passages: Sequence[Span], probability: Callable[[list[str]], np.ndarray]
) -> list[Word]:
    """Each word's mean weight in the passages that hold it. Short passages keep the time linear.

    Removing a word shows what it adds in context, but two insults each make the other look
    needless. So half of the weight is what the word adds to an empty post.
    """
    words = find_words(text)
    ends = [end for _, end in words]
    totals, counts = np.zeros(len(words)), np.zeros(len(words))
    for first, last in passages:
        held = range(bisect_left(ends, first + 1), bisect_left(words, (last, 0)))
        cuts = [(max(words[i][0], first), min(words[i][1], last)) for i in held]
        removed = [text[first:start] + text[end:last] for start, end in cuts]
        alone = [text[start:end] for start, end in cuts]
        scores = probability([text[first:last], "", *removed, *alone])
        whole, empty = scores[:2]
        without, by_itself = scores[2:].reshape(2, -1)
        totals[held] += (whole - without + by_itself - empty) / 2
        counts[held] += 1
    weights = (totals / counts).tolist()
    return [
        Word(text[start:end], start, end, weight)
        for (start, end), weight in zip(words, weights, strict=True)
    ]


_MIN_WEIGHT = 0.05
_MIN_SHARE_OF_HEAVIEST = 0.25


def heaviest_words(words: Sequence[Word]) -> list[Word]:
    """The words that clearly push towards the label, in the post's order."""
    heaviest = max((word.weight for word in words), default=0)
    least = max(_MIN_WEIGHT, heaviest * _MIN_SHARE_OF_HEAVIEST)
    return [word for word in words if word.weight >= least]
