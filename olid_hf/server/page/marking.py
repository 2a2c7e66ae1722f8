"""A post cut into parts, to show the spans and passages that the classifier found in it."""

import re
from itertools import groupby
from typing import NamedTuple

from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.passages import heaviest_words
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import Span, coverage, trimmed

_SHOWN_WHOLE = 500
_CONTEXT = 100
_SPACE = re.compile(r"\s")


class Part(NamedTuple):
    text: str
    is_marked: bool
    is_in_passage: bool
    is_in_excerpt: bool  # A long post shows only its excerpts until it is opened.


def read_and_mark(classifier: Classifier, text: str) -> tuple[Prediction, list[Part]]:
    [prediction] = classifier.predict([text], spans=classifier.marks_words)
    if not classifier.marks_words and prediction.subtask_a == "OFF":
        # Only the deciding passage is explained, since every other one has a heaviest word too.
        start, end = passage = prediction.span or (0, len(text))
        words = heaviest_words(classifier.explain(text[start:end]))
        prediction.spans = [(start + word.start, start + word.end) for word in words]
        prediction.passages = [passage]
    return prediction, cut(text, prediction.spans or [], prediction.passages or [])


def cut(text: str, spans: list[Span], passages: list[Span]) -> list[Part]:
    text = text[:MAX_CHARACTERS]
    excerpts = [(0, len(text))]
    if len(text) > _SHOWN_WHOLE:
        places = [*passages, *spans] or [(0, _SHOWN_WHOLE - _CONTEXT)]
        excerpts = [_with_context(text, *place) for place in places]
    # A passage that is the whole post is not highlighted, since that would point to nothing.
    whole = trimmed(text, (0, len(text)))
    passages = [passage for passage in passages if trimmed(text, passage) != whole]

    parts, start = [], 0
    flags = zip(*(coverage(text, x) for x in (spans, passages, excerpts)), strict=True)
    for kind, run in groupby(flags):
        end = start + len(list(run))
        parts.append(Part(text[start:end], *map(bool, kind)))
        start = end
    return parts


def _with_context(text: str, start: int, end: int) -> Span:
    """The span with some more whole words on each side."""
    first, last = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(text))
    if first and (space := _SPACE.search(text, first, start)):
        first = space.end()
    if space := _SPACE.search(text, last, last + _CONTEXT):
        return first, space.start()
    return first, len(text) if len(text) - last < _CONTEXT else last
