"""Tables of plain text, which the terminal and the generated pages both show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        rows = [[row[index] for index in kept] for row in self.rows]
        return Table(self.title, [self.header[index] for index in kept], rows, self.note)


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def with_interval(value: float, interval: Sequence[float], spec: str = ".3f") -> str:
    low, high = interval
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def rounded_down(target: float) -> float:
    """So that asking for the figure that is shown succeeds."""
    return math.floor(target * 1000) / 1000


def class_table(title: str, scores: dict[str, Any]) -> Table:
    """Each class's scores beside its row of the confusion matrix."""
    labels = scores["labels"]
    rows = [
        [
            label,
            *(f"{scores['per_class'][label][key]:.3f}" for key in ("precision", "recall", "f1")),
            *(f"{count:,}" for count in (sum(counts), *counts)),
        ]
        for label, counts in zip(labels, scores["confusion"], strict=True)
    ]
    header = ["True", "Precision", "Recall", "F1", "Posts", *(f"Called {x}" for x in labels)]
    return Table(title, header, rows)
