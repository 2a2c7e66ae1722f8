"""Character F1, by which SemEval-2021's Toxic Spans task scored the marking of offending words."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from olid_hf.errors import OlidError

# Each is (start, end), or (start, end, the share of raters who marked it).
Spans = Iterable[Sequence[float]]


def character_f1(
    gold_spans_per_post: Iterable[Spans], found_spans_per_post: Iterable[Spans]
) -> float:
    """The mean of each post's F1. A post in which neither marks anything scores 1."""
    scores = [
        _f1(marked_characters(gold), marked_characters(found))
        for gold, found in zip(gold_spans_per_post, found_spans_per_post, strict=True)
    ]
    if not scores:
        raise OlidError("There are no posts to score.")
    return fmean(scores)


def marked_characters(spans: Spans) -> set[int]:
    """Where spans have a share, those that more than half the raters marked."""
    return {
        place
        for start, end, *share in spans
        # Shares are sums of fractions, so an even split may come out a hair above a half.
        if not share or share[0] > 0.5 + 1e-9
        for place in range(int(start), int(end))
    }


def _f1(gold: set[int], found: set[int]) -> float:
    return 2 * len(gold & found) / (len(gold) + len(found)) if gold or found else 1.0
