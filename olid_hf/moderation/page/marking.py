"""A post cut into parts, to show the words and the passage that decided."""

import re
from itertools import groupby
from typing import NamedTuple

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import Span
from olid_hf.moderation.reasons import reasons

_SHOWN_WHOLE = 500
_CONTEXT = 100
_MOST_EXCERPTS = 5
_SPACE = re.compile(r"\s")


class Part(NamedTuple):
    text: str
    is_marked: bool
    is_in_excerpt: bool  # a long post shows only these until it is opened


def parts(classifier: Classifier, text: str, prediction: Prediction) -> list[Part]:
    if prediction.skipped:
        return [Part(text[:_SHOWN_WHOLE], False, True)]
    marks = _deciding_words(classifier, text, prediction)
    excerpts = [(0, len(text))]
    if len(text) > _SHOWN_WHOLE:
        passage = [prediction.span] if prediction.span and prediction.subtask_a != "NOT" else []
        places = [*passage, *marks][:_MOST_EXCERPTS] or [(0, _SHOWN_WHOLE - _CONTEXT)]
        excerpts = [_with_context(text, *place) for place in places]

    cut, start = [], 0
    for kind, run in groupby(zip(_cover(text, marks), _cover(text, excerpts), strict=True)):
        end = start + len(list(run))
        cut.append(Part(text[start:end], *map(bool, kind)))
        start = end
    return cut


def _deciding_words(classifier: Classifier, text: str, prediction: Prediction) -> list[Span]:
    try:
        return classifier.find_spans(text)
    except OlidError:  # the model was not trained to mark words
        if prediction.subtask_a == "NOT":
            return []
    # Weighed within the deciding passage alone, since every other one has a heaviest word too.
    start, end = prediction.span or (0, len(text))
    return [(start + x.start, start + x.end) for x in reasons(classifier.explain(text[start:end]))]


def _with_context(text: str, start: int, end: int) -> Span:
    """Some words more on each side, and no half of one."""
    first, last = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(text))
    if first and (space := _SPACE.search(text, first, start)):
        first = space.end()
    if space := _SPACE.search(text, last, last + _CONTEXT):
        return first, space.start()
    return first, len(text) if len(text) - last < _CONTEXT else last


def _cover(text: str, spans: list[Span]) -> bytearray:
    covered = bytearray(len(text))
    for start, end in spans:
        covered[start:end] = b"\1" * (end - start)
    return covered
