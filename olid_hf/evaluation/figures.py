"""Pictures of scores. They are drawn without pyplot, so no display or global state is involved."""

import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from sklearn.metrics import average_precision_score, precision_recall_curve

from olid_hf.files import staged

BLUE, ORANGE = "#2a6fb0", "#d9730d"


def save_confusion(
    confusion: ArrayLike, labels: Sequence[str], title: str, path: str | Path
) -> None:
    """Rows are true labels. Shading is the share of the row, so that rare classes show."""
    counts = np.asarray(confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure(figsize=(3.4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row, column]:,}\n{share:.0%}"
        axes.text(column, row, text, ha="center", va="center", color="w" if share > 0.6 else "k")
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Predicted", ylabel="True")
    add_title(figure, title)
    save_figure(figure, path)


def save_precision_recall(
    true_ids: NDArray, probabilities: Mapping[str, NDArray], labels: Sequence[str], path: Path
) -> None:
    """One panel for each class that occurs, and in it one curve for each named system."""
    present = np.unique(true_ids)
    figure = Figure(figsize=(3.6 * len(present), 4), layout="constrained")
    for axes, class_id in zip(
        figure.subplots(1, len(present), squeeze=False)[0], present, strict=True
    ):
        wanted = true_ids == class_id
        for (name, by_class), color in zip(probabilities.items(), (BLUE, ORANGE), strict=False):
            precision, recall, _ = precision_recall_curve(wanted, by_class[:, class_id])
            average = average_precision_score(wanted, by_class[:, class_id])
            # Matplotlib hides a label that starts with "_", so the name does not come first.
            label = f"AP {average:.3f}, {name[-24:]}"
            axes.step(recall, precision, where="post", color=color, label=label)
        axes.axhline(wanted.mean(), color="gray", linestyle=":", label="chance")
        axes.set(title=labels[class_id], xlabel="Recall", ylabel="Precision")
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        for text in axes.legend(loc="lower left", fontsize=8).get_texts():
            text.set_parse_math(False)
    save_figure(figure, path)


def add_title(figure: Figure, title: str) -> None:
    # A title may hold a user's file name, in which `$` must not start a formula.
    lines = textwrap.fill(title, width=int(figure.get_figwidth() * 11))
    figure.suptitle(lines, fontsize=10, parse_math=False)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a palette PNG: a third of the size, for pictures that get committed and uploaded."""
    drawn = BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    with staged(Path(path)) as draft:
        Image.open(drawn).convert("RGB").quantize(128).save(draft, format="png", optimize=True)
