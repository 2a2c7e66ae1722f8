"""Spans of characters in a post, and how a network's token scores become spans of whole words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from olid_hf.inference.backend import Details

Span = tuple[int, int]

# Chosen on the held-out posts of Toxic Spans.
_SURE, _SHARE_OF_HIGHEST = 0.6, 0.7

# A word as it may be disguised: with entities, symbols, accents, unseen or enclosed letters.
_WORD = re.compile(
    r"(?:&#\w{1,8};|[\w@$*\u00ad\u0300-\u036f\u0600-\u0605\u200b-\u200f\u2060-\u2064\ufeff"
    r"\u24b6-\u24e9\U0001f130-\U0001f189]){1,60}"
)
_TAG = re.compile(r"</?(?:[a-zA-Z][a-zA-Z1-6]?|strong|span|div)(?:\s[\w-]+=[^<>]{0,200})?/?>")
_EMPHASISED = re.compile(r"([*_]+)([^*_].*?)\1")


def token_threshold(highest: float, floor: float) -> float:
    """The score from which a token is marked. It rises with the highest token score in the post."""
    return max(floor, min(_SURE, _SHARE_OF_HIGHEST * highest))


def whole_words(text: str, tokens: Iterable[Span]) -> list[Span]:
    """The words that these tokens touch, in order. Words with only a space between are one span."""
    untagged = _TAG.sub(lambda tag: " " * len(tag[0]), text)
    words = [match.span() for match in _WORD.finditer(untagged)]
    starts, ends = [start for start, _ in words], [end for _, end in words]
    spans: list[Span] = []
    for token in tokens:
        # A token's range takes in the space before it, and any markup that the tokenizer dropped.
        touched = words[bisect_right(ends, token[0]) : bisect_left(starts, token[1])]
        start, end = (touched[0][0], touched[-1][1]) if touched else trimmed(untagged, token)
        if not touched and text[start:end].isascii():
            continue  # Punctuation is not marked, though an emoji is.
        if emphasised := _EMPHASISED.fullmatch(text, start, end):
            start, end = emphasised.span(2)
        if spans and text[spans[-1][1] : start] in ("", " "):
            start, end = spans[-1][0], max(spans.pop()[1], end)
        spans.append((start, end))
    return spans


def trimmed(text: str, span: Span) -> Span:
    """The span without the spaces at its ends, since a token starts with a space."""
    piece = text[span[0] : span[1]]
    start = span[0] + len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            start, end = joined[-1][0], max(joined.pop()[1], end)
        joined.append((start, end))
    return joined


def coverage(text: str, spans: Iterable[Span]) -> bytearray:
    """For each character, 1 if it is in any of the spans and otherwise 0."""
    covered = bytearray(len(text))
    for start, end in spans:
        covered[start:end] = b"\1" * (end - start)
    return covered


def masked(text: str, spans: Iterable[Span], mask: str) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], re.sub(r"\S", lambda _: mask, text[start:end])]
        position = end
    return "".join(parts) + text[position:]


def offending_words(text: str, details: Details, floor: float) -> list[Span]:
    """The words whose tokens score highest, and at least `floor`."""
    scores = _token_scores(details)
    offending = scores >= token_threshold(scores.max(initial=0), floor)
    return whole_words(text, details.offsets[offending[: len(details.offsets)]].tolist())


def character_span(text: str, details: Details, tokens: Span) -> Span:
    """The place in the text of a run of tokens."""
    if tokens[0] == 0 and tokens[1] >= len(details.offsets):
        return trimmed(text, (0, len(text)))
    offsets = details.offsets[slice(*tokens)]
    # Special tokens stand for no character.
    offsets = offsets[offsets[:, 0] < offsets[:, 1]]
    return trimmed(text, (int(offsets[0, 0]), int(offsets[-1, 1])) if len(offsets) else (0, 0))


def strongest_words(text: str, details: Details, runs: Sequence[Span], floor: float) -> list[Span]:
    """The highest-scoring words in each run of tokens, or the whole run if it has no word."""
    scores, offsets = _token_scores(details), details.offsets
    is_strong = np.zeros(len(offsets), bool)
    for run in runs:
        tokens = np.arange(run[0], min(run[1], len(offsets)))
        tokens = tokens[offsets[tokens, 0] < offsets[tokens, 1]]
        highest = scores[tokens].max(initial=0)
        is_strong[tokens] = scores[tokens] >= token_threshold(
            highest, floor if highest >= floor else 0
        )
    words = whole_words(text, offsets[is_strong].tolist())

    starts, ends = [start for start, _ in words], [end for _, end in words]
    places = (character_span(text, details, run) for run in runs)
    unmarked = [x for x in places if bisect_right(ends, x[0]) >= bisect_left(starts, x[1])]
    return words + [(start, end) for start, end in unmarked if start < end]


def _token_scores(details: Details) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -details.token_logits))
