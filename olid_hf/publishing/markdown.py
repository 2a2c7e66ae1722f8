"""The pieces of a generated page. Text stays text unless it is marked as `Markup`."""

import re
from collections.abc import Iterable
from pathlib import Path

from olid_hf.evaluation.text_table import Table, printable
from olid_hf.saving import staged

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


def escape(value: object) -> str:
    if isinstance(value, Markup):
        return value
    # An underscore within a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(str(value)))


def blocks(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Markup:
    """A column with nothing in it is left out, and so is a table with no rows."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = [[escape(cell) for cell in line] for line in zip(*columns, strict=True)]
    if lines:
        lines.insert(1, ["---"] * len(columns))
    return Markup("\n".join(f"| {' | '.join(line)} |" for line in lines))


def as_markdown(shown: Table) -> str:
    return blocks(f"**{escape(shown.title)}**", table(shown.header, shown.rows), escape(shown.note))


def as_latex(shown: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"(?<![\w.])-(?=\d)", "$-$", printable(cell).translate(str.maketrans(_LATEX)))

    shown = shown.without_empty_columns()
    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in [shown.header, *shown.rows])
    columns = "l" + "c" * (len(shown.header) - 1)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            rf"\caption{{{text(f'{shown.title}. {shown.note}'.strip())}}}",
            r"\end{table}",
        ]
    )


def listing(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def write_page(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
