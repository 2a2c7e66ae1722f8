"""Pictures of scores. They are drawn without pyplot, so no display or global state is involved."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from olid_hf.evaluation.label_scores import average_precision, is_decided, precision_and_recall
from olid_hf.evaluation.text_table import decimal
from olid_hf.saving import staged

BLUE, ORANGE = "#2a6fb0", "#d9730d"

Panel = tuple[str, list[str], list[list[int]]]  # a title, the labels and a confusion matrix


def save_confusion(
    confusion: ArrayLike, labels: Sequence[str], title: str, path: str | Path
) -> None:
    figure = Figure(figsize=(3.4, 3.2), layout="constrained")
    _draw_confusion(figure.subplots(), confusion, labels)
    add_title(figure, title)
    save_figure(figure, path)


def save_confusion_grid(grid: Sequence[Sequence[Panel | None]], path: Path) -> None:
    """The panels are also saved as the picture's description, to check it against its source."""
    figure = Figure(figsize=(2.6 * len(grid[0]), 2.5 * len(grid)), layout="constrained")
    all_axes = figure.subplots(len(grid), len(grid[0]), squeeze=False)
    for axes, panel in zip(all_axes.flat, chain(*grid), strict=True):
        if panel is None:
            axes.set_visible(False)
            continue
        title, labels, confusion = panel
        _draw_confusion(axes, confusion, labels)
        axes.set_title(title, fontsize=10)
    save_figure(figure, path, json.dumps(grid))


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
    save_figure(figure, path)


def add_title(figure: Figure, title: str) -> None:
    # A title may hold a user's file name, in which `$` must not start a formula.
    lines = textwrap.fill(title, width=int(figure.get_figwidth() * 11))
    figure.suptitle(lines, fontsize=10, parse_math=False)


def save_figure(figure: Figure, path: str | Path, description: str = "") -> None:
    """Write a palette PNG: a third of the size, for pictures that get committed and uploaded."""
    drawn, notes = BytesIO(), PngInfo()
    figure.savefig(drawn, format="png", dpi=100)
    notes.add_text("Description", description)
    with staged(Path(path)) as draft:
        picture = Image.open(drawn).convert("RGB").quantize(128)
        picture.save(draft, format="png", optimize=True, pnginfo=notes)
