"""Which characters of a flagged post to mark."""

from collections.abc import Iterable

import numpy as np

from olid_hf.inference.backend import Details
from olid_hf.inference.spans import Span, least_score, trimmed, whole_words
from olid_hf.inference.word_list import Match


def offending_words(text: str, details: Details, floor: float) -> list[Span]:
    """`floor` is the least score at which a token is marked."""
    scores = np.exp(-np.logaddexp(0, -details.token_logits))
    offending = scores >= least_score(scores.max(initial=0), floor)
    return whole_words(text, details.offsets[offending[: len(details.offsets)]].tolist())


def strongest_of_passage(text: str, details: Details) -> list[Span]:
    """The deciding passage's strongest words, however faint. Failing those, all of it."""
    # The tokenizer's own marks stand for no character.
    tokens = np.arange(*details.passage)[: len(details.offsets)]
    tokens = tokens[details.offsets[tokens, 0] < details.offsets[tokens, 1]]
    offsets = details.offsets[tokens]
    passage = details._replace(offsets=offsets, token_logits=details.token_logits[tokens])
    if words := offending_words(text, passage, 0):
        return words
    wholes = [(int(offsets[0, 0]), int(offsets[-1, 1]))] if len(offsets) else []
    spans = (trimmed(text, span) for span in [*wholes, (0, len(text))])
    return [span for span in spans if span[0] < span[1]][:1]


def listed_words(text: str, matches: Iterable[Match]) -> list[Span]:
    words, with_signs = [], []
    for match in matches:
        if match.entry[0].isalnum() and match.entry[-1].isalnum():
            words.append(match.span)
        else:
            with_signs.append(trimmed(text, match.span))
    return whole_words(text, sorted(words)) + with_signs
