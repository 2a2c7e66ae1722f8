"""A picture of whether a run's probabilities mean what they say."""

import json
import math
from pathlib import Path

from matplotlib.figure import Figure

from olid_hf.evaluation.figures import BLUE, save_figure
from olid_hf.evaluation.saved_records import Record, Run

_PANELS_IN_A_ROW = 3


def curves(run: Run) -> dict[str, list[Record]]:
    """The points of each independent label that was scored."""
    return {
        label: scores["reliability"]
        for record in run.values()
        if not record["head"]["exclusive"] and not record["quick"]
        for label, scores in record["cv"]["per_label"].items()
        if scores["reliability"]
    }


def save_reliability(run: Run, folder: Path) -> None:
    """The points are also saved as the picture's description, to check it against its source."""
    if not (found := curves(run)):
        return
    columns = min(len(found), _PANELS_IN_A_ROW)
    rows = math.ceil(len(found) / columns)
    figure = Figure(figsize=(2.8 * columns, 2.8 * rows), layout="constrained")
    for number, (label, points) in enumerate(found.items(), 1):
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
    save_figure(figure, folder / "reliability.png", json.dumps(found))
