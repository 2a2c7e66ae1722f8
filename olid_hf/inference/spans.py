"""Which characters of a post offend: from a network's tokens back to what a person typed."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence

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


def least_score(highest: float, floor: float) -> float:
    """A faint token offends only where nothing in the post is much stronger."""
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
            continue  # punctuation, as an emoji is not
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


def masked(text: str, spans: Iterable[Span], mask: str) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], re.sub(r"\S", lambda _: mask, text[start:end])]
        position = end
    return "".join(parts) + text[position:]


def offending_words(text: str, details: Details, floor: float) -> list[Span]:
    """The words whose tokens score highest, and at least `floor`."""
    scores = _token_scores(details)
    offending = scores >= least_score(scores.max(initial=0), floor)
    return whole_words(text, details.offsets[offending[: len(details.offsets)]].tolist())


def characters_of(text: str, details: Details, tokens: Span) -> Span:
    """The place in the text of a run of tokens."""
    if tokens[0] == 0 and tokens[1] >= len(details.offsets):
        return trimmed(text, (0, len(text)))
    offsets = details.offsets[slice(*tokens)]
    # The tokenizer's own marks stand for no character.
    offsets = offsets[offsets[:, 0] < offsets[:, 1]]
    return trimmed(text, (int(offsets[0, 0]), int(offsets[-1, 1])) if len(offsets) else (0, 0))


def strongest_words(text: str, details: Details, runs: Sequence[Span], floor: float) -> list[Span]:
    """Each run of tokens' strongest words, however faint. Failing those, all of the run."""
    scores, offsets = _token_scores(details), details.offsets
    is_strong = np.zeros(len(offsets), bool)
    for run in runs:
        tokens = np.arange(run[0], min(run[1], len(offsets)))
        tokens = tokens[offsets[tokens, 0] < offsets[tokens, 1]]
        highest = scores[tokens].max(initial=0)
        is_strong[tokens] = scores[tokens] >= least_score(highest, floor if highest >= floor else 0)
    words = whole_words(text, offsets[is_strong].tolist())

    starts, ends = [start for start, _ in words], [end for _, end in words]
    places = (characters_of(text, details, run) for run in runs)
    unmarked = [x for x in places if bisect_right(ends, x[0]) >= bisect_left(starts, x[1])]
    return words + [(start, end) for start, end in unmarked if start < end]


def runs_of_tokens(details: Details, holds: Callable[[np.ndarray], list[bool]]) -> list[Span]:
    """The runs of tokens whose local logits meet a test. There are none without such logits.

    `holds` takes [passages, labels], with a row for each stretch of tokens that share their logits.
    """
    logits = details.local_logits
    if logits is None:
        return []
    starts = np.flatnonzero([True, *(logits[1:] != logits[:-1]).any(1)])
    changes = np.flatnonzero(np.diff([False, *holds(logits[starts]), False]))
    edges = np.append(starts, len(logits))[changes].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _token_scores(details: Details) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -details.token_logits))
