"""Pictures of scores. They are drawn without pyplot, so no display or global state is involved."""

import json
import math
import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from olid_hf.evaluation.audit import has_other_languages
from olid_hf.evaluation.formatting import decimal
from olid_hf.evaluation.records import RunRecords
from olid_hf.evaluation.scores import average_precision, is_decided, precision_and_recall
from olid_hf.saving import staged

BLUE, ORANGE = "#2a6fb0", "#d9730d"
_PANELS_IN_A_ROW = 3

Panel = tuple[str, list[str], list[list[int]]]  # a title, the labels and a confusion matrix


def save_confusion(
    confusion: ArrayLike, labels: Sequence[str], title: str, path: str | Path
) -> None:
    figure = Figure(figsize=(3.4, 3.2), layout="constrained")
    _draw_confusion(figure.subplots(), confusion, labels)
    _add_title(figure, title)
    _save_figure(figure, path)


def save_confusion_grid(grid: Sequence[Sequence[Panel | None]], path: Path) -> None:
    """Draw a grid of confusion matrices. The PNG's description holds the counts, for checking."""
    figure = Figure(figsize=(2.6 * len(grid[0]), 2.5 * len(grid)), layout="constrained")
    all_axes = figure.subplots(len(grid), len(grid[0]), squeeze=False)
    for axes, panel in zip(all_axes.flat, chain(*grid), strict=True):
        if panel is None:
            axes.set_visible(False)
            continue
        title, labels, confusion = panel
        _draw_confusion(axes, confusion, labels)
        axes.set_title(title, fontsize=10)
    _save_figure(figure, path, json.dumps(grid))


def _draw_confusion(axes: Axes, confusion: ArrayLike, labels: Sequence[str]) -> None:
    """Rows are true labels. Shading is the share of the row, so that rare classes show."""
    counts = np.asarray(confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row, column]:,}\n{share:.0%}"
        axes.text(column, row, text, ha="center", va="center", color="w" if share > 0.6 else "k")
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Predicted", ylabel="True")


def save_precision_recall(
    true: NDArray, probabilities: Mapping[str, NDArray], labels: Sequence[str], path: Path
) -> None:
    """One panel for each label that occurs, and in it one curve for each named system.

    `true` and each system's probabilities are [rows, labels]; `true` has NaN for unknown.
    """
    present = np.flatnonzero((true > 0.5).any(0)).tolist()
    figure = Figure(figsize=(3.6 * len(present), 4), layout="constrained")
    for axes, class_id in zip(
        figure.subplots(1, len(present), squeeze=False)[0], present, strict=True
    ):
        known = is_decided(true[:, class_id])
        wanted = true[known, class_id] > 0.5
        for (name, by_class), color in zip(probabilities.items(), (BLUE, ORANGE), strict=False):
            precision, recall = precision_and_recall(wanted, by_class[known, class_id])
            average = decimal(average_precision(wanted, by_class[known, class_id]))
            # Matplotlib hides a label that starts with "_", so the name does not come first.
            label = f"AP {average}, {name[-24:]}"
            axes.step([0, *recall], [precision[0], *precision], color=color, label=label)
        axes.axhline(wanted.mean(), color="gray", linestyle=":", label="chance")
        axes.set(title=labels[class_id], xlabel="Recall", ylabel="Precision")
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        for text in axes.legend(loc="best", fontsize=8).get_texts():
            text.set_parse_math(False)
    _save_figure(figure, path)


def _add_title(figure: Figure, title: str) -> None:
    # A title may hold a user's file name, in which `$` must not start a formula.
    lines = textwrap.fill(title, width=int(figure.get_figwidth() * 11))
    figure.suptitle(lines, fontsize=10, parse_math=False)


def _save_figure(figure: Figure, path: str | Path, description: str = "") -> None:
    """Write a palette PNG: a third of the size, for pictures that get committed and uploaded."""
    drawn, notes = BytesIO(), PngInfo()
    figure.savefig(drawn, format="png", dpi=100)
    notes.add_text("Description", description)
    with staged(Path(path)) as draft:
        picture = Image.open(drawn).convert("RGB").quantize(128)
        picture.save(draft, format="png", optimize=True, pnginfo=notes)


def save_audit_figure(report: dict[str, Any], path: Path) -> None:
    categories = report.get("categories")
    languages = report["by_language"] if has_other_languages(report) else {}
    heights = [4, 4] + [1.6 for part in (categories, languages) if part]
    figure = Figure(figsize=(9, sum(heights)), layout="constrained")
    grid = figure.subplots(len(heights), 2, height_ratios=heights)
    (alarms, hate), (disguises, probes) = grid[:2]
    _bars(alarms, "Harmless sentences flagged", _by_group(report["false_alarms"]), ORANGE)
    _bars(hate, "Hateful sentences flagged", _by_group(report["hate_recall"]), BLUE)
    kept = {name: effect["recall_kept"] for name, effect in report["disguises"].items()}
    _bars(disguises, "Recall kept in disguise", kept, BLUE)
    shares = {name: rate["share"] for name, rate in report["probes"].items()}
    colors = [BLUE if rate["offensive"] else ORANGE for rate in report["probes"].values()]
    _bars(probes, "Probes flagged", shares, colors)
    if categories:
        left, right = grid[2]
        _bars(left, "A category's near misses flagged", _shares(categories, "false_alarms"), ORANGE)
        _bars(right, "A category's sentences found", _shares(categories, "recall"), BLUE)
    if languages:
        left, right = grid[-1]
        _bars(left, "Harmless flagged, by language", _shares(languages, "false_alarms"), ORANGE)
        _bars(right, "Hateful flagged, by language", _shares(languages, "hate_recall"), BLUE)
    _add_title(figure, f"Audit of {report['model']}. Blue bars should be long, orange ones short.")
    _save_figure(figure, path)


def _shares(rates: dict[str, Any], measure: str) -> dict[str, float | None]:
    return {name: measures[measure]["share"] for name, measures in rates.items()}


def _by_group(breakdown: dict[str, Any]) -> dict[str, float | None]:
    groups = {name: rate["share"] for name, rate in breakdown["by_group"].items()}
    return {"all groups": breakdown["share"], **groups}


def _bars(axes: Axes, title: str, shares: dict[str, float | None], color: str | list[str]) -> None:
    widths = [share or 0 for share in shares.values()]
    bars = axes.barh(list(shares), widths, color=color)
    labels = ["n/a" if share is None else f"{share:.0%}" for share in shares.values()]
    axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set_title(title, fontsize=10)
    axes.set(xlim=(0, 1.15 * max(1, *widths)), ylim=(len(shares) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)


def reliability_curves(run: RunRecords) -> dict[str, list[dict[str, float]]]:
    """The points of the reliability curve of each independent label that was scored."""
    return {
        label: scores["reliability"]
        for record in run.values()
        if not record.quick
        for label, scores in record.per_label.items()
        if scores["reliability"]
    }


def save_reliability(run: RunRecords, folder: Path) -> None:
    """Draw the run's reliability curves. The PNG's description holds the points, for checking."""
    if not (curves := reliability_curves(run)):
        return
    columns = min(len(curves), _PANELS_IN_A_ROW)
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(2.8 * columns, 2.8 * rows), layout="constrained")
    for number, (label, points) in enumerate(curves.items(), 1):
        predicted, observed, posts = (
            [point[key] for point in points] for key in ("predicted", "observed", "rows")
        )
        axes = figure.add_subplot(rows, columns, number)
        axes.plot([0, 1], [0, 1], color="gray", linestyle=":")
        axes.plot(predicted, observed, color=BLUE, linewidth=1)
        sizes = [4 + 6 * math.log10(count) ** 2 for count in posts]
        axes.scatter(predicted, observed, sizes, color=BLUE)
        axes.set(xlabel="Probability given", ylabel="Share that had the label")
        axes.set_title(label, fontsize=10, parse_math=False)
    _save_figure(figure, folder / "reliability.png", json.dumps(curves))
