"""Sentences that say how the records came out. They are computed, so they cannot go stale."""

from collections.abc import Sequence

from olid_hf.evaluation.comparisons import Comparison
from olid_hf.evaluation.published import PAPER_1_PREPROCESSING_GAIN, TOLERANCE, PaperResult
from olid_hf.evaluation.saved_records import Record
from olid_hf.publishing.markdown import listing

Cell = tuple[PaperResult, Record]

_EFFECTS = {"better": "helps", "worse": "hurts", "no clear difference": "makes no clear difference"}


def margin(ours: float, theirs: float) -> float:
    """Between the figures as printed, so that a verdict never contradicts its table."""
    return round(round(ours, 3) - round(theirs, 3), 3) + 0.0


def against_target(ours: float, target: float) -> str:
    gap = margin(ours, target)
    return "met" if gap >= 0 else f"missed by {-gap:.3f}"


def reproduction(cells: Sequence[Cell], published: int) -> str:
    gaps = {
        f"`{paper.recipe}` on {paper.level.upper()}": margin(record["cv"]["macro_f1"], paper.cv)
        for paper, record in cells
    }
    near = [name for name, gap in gaps.items() if -TOLERANCE <= gap < 0]
    far = [name for name, gap in gaps.items() if gap < -TOLERANCE]
    reached = len(gaps) - len(near) - len(far)
    sentences = [
        f"Our cross-validation is at or above the paper's in {reached} of {len(gaps)} cells."
    ]
    if near:
        sentences.append(f"Under it by {TOLERANCE} or less: {listing(near)}.")
    if far:
        sentences.append(f"Under it by more than {TOLERANCE}: {listing(far)}.")
    if len(gaps) < published:
        sentences.append(f"Cells with no record: {published - len(gaps)} of {published}.")
    return " ".join(sentences)


def noise(cells: Sequence[Cell]) -> str:
    intervals = [
        (paper.test, r["test"]["interval"]) for paper, r in cells if paper.test and r["test"]
    ]
    if not intervals:
        return ""
    inside = sum(low <= theirs <= high for theirs, (low, high) in intervals)
    return (
        f"The paper's test figure lies within our interval in {inside} of {len(intervals)} cases."
    )


def accuracy_traded(cells: Sequence[Cell]) -> str:
    traded = [
        f"`{paper.recipe}` on {paper.level.upper()}"
        for paper, record in cells
        if paper.test and paper.test_accuracy and record["test"]
        if record["test"]["macro_f1"] > paper.test
        and record["test"]["accuracy"] < paper.test_accuracy
    ]
    if not traded:
        return ""
    return f"On the test set, {listing(traded)} beat the paper's macro-F1 with a lower accuracy."


def effect(change: str, comparisons: Sequence[Comparison]) -> str:
    """By the held-out folds, which have many times the test set's rows."""
    levels: dict[str, list[str]] = {}
    for comparison in comparisons:
        verdict = (comparison["cv"] or comparison["test"])["verdict"]
        levels.setdefault(_EFFECTS[verdict], []).append(comparison["level"].upper())
    if not levels:
        return ""
    return f"{change} {', and '.join(f'{what} on {listing(at)}' for what, at in levels.items())}."


def preprocessing_claim(comparisons: Sequence[Comparison]) -> str:
    for comparison in comparisons:
        if comparison["level"] == "a":
            low, high = (comparison["cv"] or comparison["test"])["interval"]
            gain = PAPER_1_PREPROCESSING_GAIN
            place = "above" if gain > high else "below" if gain < low else "within"
            return f"The paper's gain, {gain:+.3f}, lies {place} our interval."
    return ""
