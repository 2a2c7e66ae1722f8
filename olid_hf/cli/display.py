"""Tables and progress in a terminal, where other people's text must never act."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple, TextIO, TypeVar

import rich.table
import typer
from rich import box
from rich.console import Console
from rich.text import Text
from tqdm import tqdm

from olid_hf.evaluation.formatting import Table, printable
from olid_hf.heads import LEVELS
from olid_hf.inference.passages import heaviest_words
from olid_hf.inference.spans import Span
from olid_hf.tables.labelling import Labelled, Labelling
from olid_hf.tables.values import as_text

Item = TypeVar("Item")

# Control codes, and the marks that reverse the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_UPDATES = {"terminal": 0.5, "log": 10.0}


def inert(text: str) -> str:
    """One line, with each control code spelled out as in a Python string."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


class InertStream(io.StringIO):
    """Passes on whole lines of CSV, keeping only their tabs and their last line break live."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def write(self, line: str) -> int:
        return self._stream.write("\t".join(map(inert, line.rstrip("\r\n").split("\t"))) + "\n")

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return True


def with_row_count(batches: Iterable[list[Item]]) -> Iterator[list[Item]]:
    """Count rows on standard error: often in a terminal, and now and then in a log."""
    pause = _SECONDS_BETWEEN_UPDATES["terminal" if sys.stderr.isatty() else "log"]
    shown = "{n:,} rows so far, {rate_noinv_fmt}"
    with tqdm(unit="", bar_format=shown, delay=pause, mininterval=pause, leave=False) as count:
        for batch in batches:
            yield batch
            count.update(len(batch))


def print_table(table: Table) -> None:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in table.header:
        drawn.add_column(_text(heading), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    console = Console()
    console.print(_text(table.title), style="bold")
    if table.rows:
        console.print(drawn)
    if table.note:
        console.print(_text(table.note))
    console.print()


def _text(cell: str) -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(cell).encode(encoding, "backslashreplace").decode(encoding))


_WIDEST_PADDING = 24
_MOST_REASONS = 5
_START_OF_OVERSIZED = 60
_NOTHING = "-"


class _Column(NamedTuple):
    title: str
    read: Callable[[Labelled], str | None]
    # What to leave room for while more rows may come, since the first say little about the rest.
    usual: str = ""


def write_table(labelling: Labelling, batches: Iterable[list[Labelled]], stream: TextIO) -> None:
    rows, answers = labelling.rows, list(_answer_columns(labelling))
    holder = rows.holder_of(labelling.text_column)
    others = [name for name in rows.columns if name != holder]
    header = list(map(inert, [*others, *(column.title for column in answers)]))
    colour = stream.isatty() and not os.environ.get("NO_COLOR")
    widths: list[int] = []

    def cells_of(row: Labelled) -> list[str]:
        own = (as_text(row.fields.get(name)) for name in others)
        return list(map(inert, [*own, *(column.read(row) or _NOTHING for column in answers)]))

    def line(cells: list[str], last: str) -> str:
        return "  ".join([*map(str.ljust, cells, widths), last]).rstrip(" ") + "\n"

    for batch in batches:
        table = list(map(cells_of, batch))
        usual = [""] * len(others) + [column.usual * (not labelling.is_read) for column in answers]
        longest = (max(map(len, cells)) for cells in zip(header, usual, *table, strict=True))
        is_first = not widths
        widths[:] = (
            max(old, min(new, _WIDEST_PADDING))
            for old, new in zip_longest(widths, longest, fillvalue=0)
        )
        if is_first:
            stream.write(line(header, inert(labelling.text_column)))
        for row, cells in zip(batch, table, strict=True):
            text = (row.censored or "") if labelling.censor else row.text
            stream.write(line(cells, _post(row, text, _marked(row, labelling) if colour else [])))
            if row.words:
                stream.write(line([""] * len(widths), _reasons(row, text)))
        stream.flush()


def _answer_columns(labelling: Labelling) -> Iterator[_Column]:
    classifier, level = labelling.classifier, labelling.level

    def title(head: str) -> str:
        return head.upper() if head in LEVELS else head

    def label(head: str) -> _Column:
        widest = max(classifier.heads.named(head).labels, key=len)
        return _Column(title(head).ljust(3), lambda row: row.prediction.label(head), widest)

    yield from map(label, classifier.levels)
    if classifier.levels:
        fixed = "OFF" if "OFF" in classifier.heads.named(level).labels else None
        yield _Column(f"P({fixed or title(level)})", lambda row: _score(row, level, fixed), "0.000")
    if classifier.categories:
        yield _Column("categories", _categories, "insult, profanity")
    if labelling.spans:
        yield _Column("spans", lambda row: ", ".join(f"{a}-{b}" for a, b in row.spans or ()))
    if classifier.policy:
        yield _Column("action", lambda row: row.prediction.action)
        yield _Column("rule", lambda row: row.prediction.rule, "identity_attack")


def _score(row: Labelled, level: str, label: str | None) -> str | None:
    score = row.prediction.scores.get(label or row.prediction.label(level) or "")
    return None if score is None else f"{score:.3f}"


def _categories(row: Labelled) -> str:
    return ", ".join(name for name, score in row.prediction.categories.items() if score >= 0.5)


def _marked(row: Labelled, labelling: Labelling) -> list[Span]:
    if labelling.spans:
        return row.spans or []
    return [(word.start, word.end) for word in heaviest_words(row.words or [])]


def _post(row: Labelled, text: str, marked: list[Span]) -> str:
    answer = row.prediction
    if answer.skipped == "language":
        return f"(another language, so no label) {inert(text)}"
    if answer.skipped:
        return f"({answer.skipped}) {inert(text[:_START_OF_OVERSIZED])}"
    position, last = answer.span or (0, len(text))
    parts = ["(another language) "] if answer.unread_language else []
    if answer.span:
        parts.append(f"(characters {position:,} to {last:,} of {len(text):,}) ")
    for start, end in marked:
        start, end = max(start, position), min(end, last)
        if start < end:
            red = typer.style(inert(text[start:end]), fg="red", bold=True)
            parts += [inert(text[position:start]), red]
            position = end
    return "".join(parts) + inert(text[position:last])


def _reasons(row: Labelled, text: str) -> str:
    heaviest = sorted(heaviest_words(row.words or []), key=lambda word: -word.weight)[
        :_MOST_REASONS
    ]
    listed = ", ".join(f"{inert(text[x.start : x.end])} {x.weight:+.2f}" for x in heaviest)
    return f"^ {listed or 'no word stands out'}"
