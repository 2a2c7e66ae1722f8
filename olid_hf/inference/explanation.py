"""Weighs each word by what the model answers without it, and to it alone."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from olid_hf.inference.prediction import Word
from olid_hf.inference.spans import Span

# What stands between spaces, less the punctuation around it.
_EDGE = r"""[^\s.,;:!?"()\[\]…“”]"""
_WORD = re.compile(rf"{_EDGE}(?:\S{{0,98}}{_EDGE})?")


def find_words(text: str) -> list[Span]:
    return [match.span() for match in _WORD.finditer(text)]


def weigh_words(
    text: str, passages: Sequence[Span], probability: Callable[[list[str]], np.ndarray]
) -> list[Word]:
    """Each word's weight within the passages that hold it. Their bounded size keeps this linear.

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
