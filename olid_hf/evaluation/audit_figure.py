"""An audit in one picture."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from olid_hf.evaluation.figures import BLUE, ORANGE, add_title, save_figure


def save_audit_figure(report: dict[str, Any], path: Path) -> None:
    categories = report.get("categories")
    heights = [4, 4, 1.6] if categories else [4, 4]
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
        near_misses, found = (
            {name: rates[measure]["share"] for name, rates in categories.items()}
            for measure in ("false_alarms", "recall")
        )
        _bars(grid[2, 0], "A category's near misses flagged", near_misses, ORANGE)
        _bars(grid[2, 1], "A category's sentences found", found, BLUE)
    add_title(figure, f"Audit of {report['model']}. Blue bars should be long, orange ones short.")
    save_figure(figure, path)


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
