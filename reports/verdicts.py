"""How the records came out. The verdicts are computed, so they cannot go stale."""

from collections.abc import Sequence

from olid_hf.evaluation.published import PaperResult
from olid_hf.evaluation.saved_records import Record
from olid_hf.publishing.formats import margin
from olid_hf.publishing.markdown import Markup, listing
from reports.comparisons import Comparison
from reports.targets import TOLERANCE

Cell = tuple[PaperResult, Record]

_EFFECTS = {"better": "helps", "worse": "hurts", "no clear difference": "makes no clear difference"}


def against_target(ours: float, target: float) -> str:
    gap = margin(ours, target)
    return "met" if gap >= 0 else f"missed by {-gap:.3f}"


def share(ours: float | None, target: float, under: bool = False) -> str:
    if ours is None:
        return "n/a"
    met = ours < target if under else ours >= target
    return f"{ours:.1%}: {'met' if met else 'missed'}"


def reproduction(cells: Sequence[Cell], published: int) -> Markup:
    gaps = {_name(paper): margin(ours["cv"]["macro_f1"], paper.cv) for paper, ours in cells}
    near = [name for name, gap in gaps.items() if -TOLERANCE <= gap < 0]
    far = [name for name, gap in gaps.items() if gap < -TOLERANCE]
    reached = len(gaps) - len(near) - len(far)
    text = f"Our cross-validation is at or above the paper's in {reached} of {len(gaps)} rows."
    if near:
        text += f" It is under by {TOLERANCE} or less for {listing(near)}."
    if far:
        text += f" It is under by more than {TOLERANCE} for {listing(far)}."
    if len(gaps) < published:
        text += f" There is no record for {published - len(gaps)} of the paper's {published} rows."
    return Markup(text)


def within_interval(cells: Sequence[Cell]) -> list[bool]:
    """For each of the papers' test figures, whether our interval holds it."""
    return [
        ours["test"]["interval"][0] <= paper.test <= ours["test"]["interval"][1]
        for paper, ours in cells
        if paper.test and ours["test"]
    ]


def accuracy_traded(cells: Sequence[Cell]) -> list[str]:
    """The systems that pass the paper's test macro-F1 with a lower accuracy."""
    return [
        _name(paper)
        for paper, ours in cells
        if paper.test and paper.test_accuracy and ours["test"]
        if ours["test"]["macro_f1"] > paper.test and ours["test"]["accuracy"] < paper.test_accuracy
    ]


def effect(comparisons: Sequence[Comparison]) -> str:
    """By the held-out folds, which have many times the test set's rows."""
    levels: dict[str, list[str]] = {}
    for comparison in comparisons:
        verdict = (comparison["cv"] or comparison["test"])["verdict"]
        levels.setdefault(_EFFECTS[verdict], []).append(comparison["level"].upper())
    return ", and ".join(f"{what} on {listing(at)}" for what, at in levels.items())


def _name(paper: PaperResult) -> str:
    return f"`{paper.recipe}` on {paper.level.upper()}"
