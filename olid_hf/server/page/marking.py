"""A post cut into parts, to show the words and the passage that decided."""

import re
from itertools import groupby
from typing import NamedTuple

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.passages import heaviest_words
from olid_hf.inference.policy import OFFENSIVE, SELF_HARM, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import Span

_SHOWN_WHOLE = 500
# Of a longer post, the model reads only the deciding passage again.
_READ_WHOLE = 1000
_CONTEXT = 100
_MOST_EXCERPTS = 5
_SPACE = re.compile(r"\s")


class Part(NamedTuple):
    text: str
    is_marked: bool
    is_in_excerpt: bool  # a long post shows only these until it is opened


def marked_parts(
    classifier: Classifier, text: str, prediction: Prediction, verdict: Verdict
) -> list[Part]:
    text = text[:MAX_CHARACTERS]
    # Thresholds may flag a post that the model calls NOT.
    is_flagged = verdict.rule in {OFFENSIVE, *prediction.categories} - {SELF_HARM}
    is_offence = is_flagged or not (prediction.skipped or prediction.subtask_a == "NOT")
    is_listed = bool(prediction.listed and (prediction.listed.block or prediction.listed.review))
    marks: list[Span] = []
    if is_offence or is_listed:
        is_read_whole = len(text) <= _READ_WHOLE or is_listed
        marks = _deciding_words(classifier, text, prediction, is_offence, is_read_whole)
    excerpts = [(0, len(text))]
    # The model points to offences only, so no excerpt is sure to hold a disclosure.
    if len(text) > _SHOWN_WHOLE and not is_at_risk(prediction, verdict):
        passage = [prediction.span] if prediction.span and is_offence else []
        places = [*passage, *marks][:_MOST_EXCERPTS] or [(0, _SHOWN_WHOLE - _CONTEXT)]
        excerpts = [_with_context(text, *place) for place in places]

    cut, start = [], 0
    for kind, run in groupby(zip(_cover(text, marks), _cover(text, excerpts), strict=True)):
        end = start + len(list(run))
        cut.append(Part(text[start:end], *map(bool, kind)))
        start = end
    return cut


def _deciding_words(
    classifier: Classifier, text: str, prediction: Prediction, is_offence: bool, is_read_whole: bool
) -> list[Span]:
    passage = prediction.span or (0, len(text))
    start, end = (0, len(text)) if is_read_whole else _with_context(text, *passage)
    threshold = 0 if is_offence and "OFF" in prediction.scores else None
    try:
        found = classifier.find_spans(text[start:end], threshold)
    except OlidError:  # the model was not trained to mark words
        # Weighed within the deciding passage alone, since every other one has a heaviest word too.
        start, end = passage
        words = classifier.explain(text[start:end]) if is_offence else []
        found = [(word.start, word.end) for word in heaviest_words(words)]
    return [(start + first, start + last) for first, last in found]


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


def is_at_risk(prediction: Prediction, verdict: Verdict) -> bool:
    """Whether the writer may harm themselves."""
    return verdict.rule == SELF_HARM or prediction.categories.get(SELF_HARM, 0) >= 0.5
