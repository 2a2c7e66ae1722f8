"""A researcher's predictions beside our recorded systems', as a table for a paper."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olid_hf.data.folds import FOLDS
from olid_hf.data.rows import class_ids
from olid_hf.errors import OlidError
from olid_hf.evaluation.formatting import Table, as_latex, as_markdown, p_value, with_interval
from olid_hf.evaluation.recorded import (
    choose_system,
    complete_predictions,
    held_out_predictions,
    olid_level,
)
from olid_hf.evaluation.scores import macro_f1, paired_difference, paired_p_value, score
from olid_hf.heads import NO_LABEL, Head
from olid_hf.tables.labels import parse_label


@dataclass(frozen=True)
class Result:
    """One system's row of a comparison.

    Attributes:
        macro_f1, interval: The score and its 95% bootstrap interval, of the median run if several.
        runs: Each run's macro-F1.
        lead, lead_interval, p_value: The first system's macro-F1 minus this one's, paired.
    """

    macro_f1: float
    interval: list[float]
    runs: list[float]
    lead: float | None = None
    lead_interval: list[float] | None = None
    p_value: float | None = None

    @property
    def mean(self) -> float:
        return float(np.mean(self.runs))

    @property
    def standard_deviation(self) -> float | None:
        return float(np.std(self.runs, ddof=1)) if len(self.runs) > 1 else None


@dataclass(frozen=True)
class Comparison:
    """The results of `compare`, by system. A notebook shows them as a table."""

    title: str
    results: dict[str, Result]

    def to_markdown(self) -> str:
        return as_markdown(self._table())

    def to_latex(self) -> str:
        """The table as LaTeX, for the package `booktabs`."""
        return as_latex(self._table())

    __str__ = _repr_markdown_ = to_markdown

    def _table(self) -> Table:
        first = next(iter(self.results))
        header = ["System", "Macro-F1 (95% interval)", "Mean ± SD of runs"]
        header += [f"Lead of {first} (95% interval)", "p-value"]
        rows = [[name, *_cells(result)] for name, result in self.results.items()]
        note = (
            "Leads are paired on the same posts. The p-values are from a permutation test, and are "
            "not corrected for the number of systems."
        )
        if any(len(result.runs) > 1 for result in self.results.values()):
            note += " Where a system has several runs, its other columns are of the median run."
        return Table(self.title, header, rows, note)


def compare(
    predictions: Mapping[str, Any],
    subtask: str = "a",
    *,
    folds: Iterable[int] | None = None,
    against: Iterable[str] | None = None,
) -> Comparison:
    """Scores your systems and ours on the same OLID posts, and pairs your first with each other.

    Args:
        predictions: For each of your systems, a label or class id for each post, in the order of
            that level's split. For several seeds, a list of such lists.
        subtask: "a", "b" or "c".
        folds: Score these of `olid_hf.folds(subtask)`, such as `[0]` or `range(5)`, in place of
            the test set. Predict the whole `train` split, or only those folds' posts.
        against: The names of recorded systems. By default, all that were scored on these posts.
    """
    if not (isinstance(predictions, Mapping) and predictions):
        raise OlidError('Give each system a name, as in compare({"mine": predictions}, "a").')
    head, rows = olid_level(subtask, "test" if folds is None else "train")
    if folds is None:
        scored, posts = np.ones(len(rows), bool), "OLID's test set"
        ours = complete_predictions(head.name, "test")
    else:
        chosen = sorted({folds} if isinstance(folds, int) else set(folds))
        if not (chosen and {*chosen} <= {*range(FOLDS)}):
            raise OlidError(f"Folds are numbered from 0 to {FOLDS - 1}. Give [0], or range(5).")
        row_folds, ours = held_out_predictions(head, rows)
        scored, posts = np.isin(row_folds, chosen), f"held-out folds {', '.join(map(str, chosen))}"

    systems = {name: _parse_runs(name, given, head, scored) for name, given in predictions.items()}
    recorded = {name: ids[None, scored] for name, ids in ours.items() if (ids[scored] >= 0).all()}
    for name in recorded if against is None else [against] if isinstance(against, str) else against:
        if name in ours and name not in recorded:
            fitted = np.unique(row_folds[ours[name] != NO_LABEL]).tolist()
            raise OlidError(f"{name} is recorded on some folds only. Give folds={fitted}.")
        shown = f"{name} (recorded)" if name in predictions else name
        systems[shown] = choose_system(recorded, name)
    title = f"Level {subtask.upper()}, {scored.sum():,} posts of {posts}"
    return Comparison(title, _results(class_ids(rows, head)[scored], systems, head))


def _parse_runs(name: str, given: Any, head: Head, scored: NDArray) -> NDArray:
    """A user's predictions for one system, as class ids of shape [runs, scored posts]."""
    spellings = [*head.labels, *map(str, range(len(head.labels)))]

    def class_id(label: str) -> int:
        if label == str(NO_LABEL):
            return NO_LABEL
        return spellings.index(parse_label(label, spellings) or "") % len(head.labels)

    try:
        labels = np.atleast_2d(np.asarray(given)).astype(str)
        runs = np.array([list(map(class_id, run)) for run in labels], dtype=int)
    except ValueError:
        raise OlidError(
            f"On level {head.name.upper()}, {name} must give one label for each post: "
            f"{', '.join(head.labels)}, or its number from 0. If you have scores, take their "
            "argmax. For another level, give its subtask."
        ) from None
    if runs.shape[1] not in (len(scored), scored.sum()):
        counts = " or ".join(f"{count:,}" for count in sorted({len(scored), scored.sum()}))
        raise OlidError(
            f"{name} has {runs.shape[1]:,} predictions, where {counts} are needed. Predict the "
            f"config subtask_{head.name}: its test split, or with folds= its train split."
        )
    runs = runs[:, scored] if runs.shape[1] == len(scored) else runs
    if missing := (runs == NO_LABEL).any(0).sum():
        raise OlidError(
            f"{name} has no prediction for {missing:,} of these posts. Name only the folds that "
            "you ran, as in folds=[0]."
        )
    return runs


def _results(true: NDArray, systems: dict[str, NDArray], head: Head) -> dict[str, Result]:
    results, first = {}, None
    for name, runs in systems.items():
        figures = [macro_f1(true, run, len(head.labels)) for run in runs]
        # Of two middle runs the lower is taken, so that the choice never flatters a system.
        median = runs[np.argsort(figures)[(len(runs) - 1) // 2]]
        own = score(true, median, head.labels)
        if first is None:
            first, results[name] = median, Result(own.macro_f1, own.interval, figures)
            continue
        pair = true, first, median, head.labels
        lead = paired_difference(*pair)
        paired = lead.difference, lead.interval, paired_p_value(*pair)
        results[name] = Result(own.macro_f1, own.interval, figures, *paired)
    return results


def _cells(result: Result) -> list[str]:
    spread = result.standard_deviation
    cells = [with_interval(result.macro_f1, result.interval)]
    cells.append("" if spread is None else f"{result.mean:.3f} ± {spread:.3f} ({len(result.runs)})")
    if result.lead is None or result.lead_interval is None or result.p_value is None:
        return [*cells, "", ""]
    lead = with_interval(result.lead, result.lead_interval, "+.3f")
    return [*cells, lead, p_value(result.p_value)]
