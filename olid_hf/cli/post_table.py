"""Labelled posts as a table that streams: a line a post, the text last so that it may wrap."""

import os
from collections.abc import Iterable
from typing import TextIO

import typer

from olid_hf.cli.terminal import inert
from olid_hf.files.writing import as_text
from olid_hf.moderation.labelling import Labelled, Labelling
from olid_hf.moderation.reasons import pieces, reasons

_WIDEST_PADDING = 24
_MOST_REASONS = 5
_START_OF_OVERSIZED = 60


def write_table(labelling: Labelling, batches: Iterable[list[Labelled]], stream: TextIO) -> None:
    levels = labelling.classifier.levels
    others = [name for name in labelling.rows.columns if name != labelling.text_column]
    shown_score = "P(OFF)" if labelling.level == "a" else f"P({labelling.level.upper()})"
    header = [*map(inert, others), *(level.upper().ljust(3) for level in levels), shown_score]
    colour = stream.isatty() and not os.environ.get("NO_COLOR")
    widths: list[int] = []

    def line(cells: list[str], last: str) -> str:
        return "  ".join([*map(str.ljust, cells, widths), last]).rstrip(" ") + "\n"

    for batch in batches:
        table = [
            [inert(as_text(row.fields.get(name))) for name in others] + _answer(row, labelling)
            for row in batch
        ]
        if not widths:
            longest = (max(map(len, column)) for column in zip(header, *table, strict=True))
            widths += (min(width, _WIDEST_PADDING) for width in longest)
            stream.write(line(header, inert(labelling.text_column)))
        for row, cells in zip(batch, table, strict=True):
            stream.write(line(cells, _post(row, colour)))
            if row.words:
                stream.write(line([""] * len(widths), _reasons(row)))
        stream.flush()


def _answer(row: Labelled, labelling: Labelling) -> list[str]:
    answer = row.prediction
    labels = {level: answer.label(level) for level in labelling.classifier.levels}
    score = answer.scores.get(
        "OFF" if labelling.level == "a" else labels.get(labelling.level) or ""
    )
    return [*(label or "-" for label in labels.values()), "-" if score is None else f"{score:.3f}"]


def _post(row: Labelled, colour: bool) -> str:
    answer = row.prediction
    if answer.skipped:
        return f"({answer.skipped}) {inert(row.text[:_START_OF_OVERSIZED])}"
    marked = reasons(row.words) if row.words and colour else []
    text = "".join(
        inert(piece) if weight is None else typer.style(inert(piece), fg="red", bold=True)
        for piece, weight in pieces(row.text, marked, answer.span)
    )
    if answer.span is None:
        return text
    return f"(characters {answer.span[0]:,} to {answer.span[1]:,} of {len(row.text):,}) {text}"


def _reasons(row: Labelled) -> str:
    heaviest = sorted(reasons(row.words or []), key=lambda word: -word.weight)[:_MOST_REASONS]
    listed = ", ".join(f"{inert(word.text)} {word.weight:+.2f}" for word in heaviest)
    return f"^ {listed or 'no word stands out'}"
