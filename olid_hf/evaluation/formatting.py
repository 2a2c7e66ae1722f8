"""Numbers and tables as plain text, Markdown and LaTeX. Text that a user wrote is escaped."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from olid_hf.saving import staged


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
    """The text on one line, with its control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def with_interval(value: float, interval: Sequence[float], spec: str = ".3f") -> str:
    low, high = interval
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def decimal(value: float | None, missing: str = "n/a") -> str:
    return missing if value is None else f"{value:.3f}"


def rounded_down(target: float) -> float:
    """A target to show, rounded down so that asking for it succeeds."""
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


_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line's end, a bracket would start an option.
    "*": "{*}",
    "<": "$<$",
    ">": "$>$",
    "±": r"$\pm$",
}


class Markup(str):
    """Text that is Markdown already."""


def escape_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    # An underscore within a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(str(value)))


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Markup:
    """A Markdown table without its empty columns. With no rows, it is an empty string."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = [[escape_markdown(cell) for cell in line] for line in zip(*columns, strict=True)]
    if lines:
        lines.insert(1, ["---"] * len(columns))
    return Markup("\n".join(f"| {' | '.join(line)} |" for line in lines))


def as_markdown(table: Table) -> str:
    title, note = f"**{escape_markdown(table.title)}**", escape_markdown(table.note)
    return "\n\n".join(filter(None, [title, markdown_table(table.header, table.rows), note]))


def as_latex(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"(?<![\w.])-(?=\d)", "$-$", printable(cell).translate(str.maketrans(_LATEX)))

    table = table.without_empty_columns()
    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in [table.header, *table.rows])
    columns = "l" + "c" * (len(table.header) - 1)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            rf"\caption{{{text(f'{table.title}. {table.note}'.strip())}}}",
            r"\end{table}",
        ]
    )


def listing(items: Iterable[str]) -> str:
    """The items as in a sentence, such as "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def write_page(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
