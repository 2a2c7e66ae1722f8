"""Tables, progress and summaries for a terminal, with any control codes in posts escaped."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, TextIO

import rich.table
import typer
from rich import box
from rich.console import Console
from rich.text import Text
from tqdm import tqdm

from olid_hf.evaluation.formatting import Table, printable
from olid_hf.heads import LEVELS
from olid_hf.inference.passages import heaviest_words
from olid_hf.inference.policy import ACTIONS
from olid_hf.inference.spans import Span
from olid_hf.tables.labelling import Labelled, Labelling
from olid_hf.tables.values import as_text

# Control codes, and the marks that reverse the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_UPDATES = {"terminal": 0.5, "log": 10.0}
_WIDEST_PADDING = 24
_MOST_REASONS = 5
_SHOWN_OF_SKIPPED_POST = 60  # characters
_NOTHING = "-"
# The summary's words for the values of `skipped` that would not explain themselves.
_SKIPPED_WORDING = {
    "language": "skipped for their language",
    "missing": "with no text to read",
    "stopped": "unread when the stream was stopped",
}


def _escaped(text: str) -> str:
    """One line, with each control code spelled out as in a Python string."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class EscapingStream(io.StringIO):
    """Writes whole lines of CSV to a terminal, escaping all controls but tabs and line ends."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def write(self, line: str) -> int:
        return self._stream.write("\t".join(map(_escaped, line.rstrip("\r\n").split("\t"))) + "\n")

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return True


def with_progress(labelling: Labelling) -> Iterator[list[Labelled]]:
    """Count rows on standard error: often in a terminal, and now and then in a log."""
    pause = _SECONDS_BETWEEN_UPDATES["terminal" if sys.stderr.isatty() else "log"]
    shown = "{n:,} rows so far, {rate_noinv_fmt}"
    count = tqdm(unit="", bar_format=shown, delay=pause, mininterval=pause, leave=False)
    # A signal that stops the stream may also close standard error, which must not lose the rows.
    try:
        for batch in labelling:
            yield batch
            if not labelling.is_stopped:
                count.update(len(batch))
    finally:
        with suppress(OSError):
            count.close()


def print_summary(labelling: Labelling, output: Path | None) -> None:
    """Print a line such as "8 rows: 6 NOT, 1 OFF, 1 blank. Wrote out.csv." to standard error."""
    counts = labelling.counts
    labels = ", ".join(
        f"{count:,} {_SKIPPED_WORDING.get(name, name)}" for name, count in sorted(counts.items())
    )
    sentences = [_counted(counts.total(), "row") + (f": {labels}" if labels else "")]
    if (labelled := counts.not_english - counts["language"]) > 0:
        sentences.append(f"{labelled:,} labelled but in another language")
    if counts.actions:
        sentences.append("Actions: " + ", ".join(f"{counts.actions[x]:,} {x}" for x in ACTIONS))
    if counts.bad_rows:
        sentences.append(f"Left out {_counted(counts.bad_rows, 'bad row')}")
    if labelling.rows.format != "lines":
        sentences.append(f"Read the column {labelling.text_column!r}")
    if output:
        sentences.append(f"Wrote {output}")
    # After SIGHUP there is no terminal to write to.
    with suppress(OSError):
        typer.echo(". ".join(sentences) + ".", err=True)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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


class _Column(NamedTuple):
    title: str
    read: Callable[[Labelled], str | None]
    # A typical long value. The column starts this wide if more rows may follow the first batch.
    typical: str = ""


def write_table(labelling: Labelling, batches: Iterable[list[Labelled]], stream: TextIO) -> None:
    """Write `predict`'s table batch by batch. The post comes last, and columns only widen."""
    rows, answers = labelling.rows, list(_answer_columns(labelling))
    holder = rows.holder_of(labelling.text_column)
    others = [name for name in rows.columns if name != holder]
    header = list(map(_escaped, [*others, *(column.title for column in answers)]))
    colour = stream.isatty() and not os.environ.get("NO_COLOR")
    widths: list[int] = []

    def cells_of(row: Labelled) -> list[str]:
        own = (as_text(row.fields.get(name)) for name in others)
        return list(map(_escaped, [*own, *(column.read(row) or _NOTHING for column in answers)]))

    def line(cells: list[str], last: str) -> str:
        return "  ".join([*map(str.ljust, cells, widths), last]).rstrip(" ") + "\n"

    for batch in batches:
        table = list(map(cells_of, batch))
        typical = [""] * len(others)
        typical += ["" if labelling.is_read else column.typical for column in answers]
        longest = (max(map(len, cells)) for cells in zip(header, typical, *table, strict=True))
        is_first = not widths
        widths[:] = (
            max(old, min(new, _WIDEST_PADDING))
            for old, new in zip_longest(widths, longest, fillvalue=0)
        )
        if is_first:
            stream.write(line(header, _escaped(labelling.text_column)))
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
        yield _Column("spans", _spans)
    if classifier.policy:
        yield _Column("action", lambda row: row.prediction.action)
        yield _Column("rule", lambda row: row.prediction.rule, "identity_attack")


def _score(row: Labelled, level: str, label: str | None) -> str | None:
    score = row.prediction.scores.get(label or row.prediction.label(level) or "")
    return None if score is None else f"{score:.3f}"


def _categories(row: Labelled) -> str:
    return ", ".join(name for name, score in row.prediction.categories.items() if score >= 0.5)


def _spans(row: Labelled) -> str:
    return ", ".join(f"{start}-{end}" for start, end in row.prediction.spans or ())


def _marked(row: Labelled, labelling: Labelling) -> list[Span]:
    if labelling.spans:
        return row.prediction.spans or []
    return [(word.start, word.end) for word in heaviest_words(row.words or [])]


def _post(row: Labelled, text: str, marked: list[Span]) -> str:
    """The post, or the passage that decided its label, with the `marked` spans in red."""
    answer = row.prediction
    if answer.skipped == "language":
        return f"(another language, so no label) {_escaped(text)}"
    if answer.skipped:
        return f"({answer.skipped}) {_escaped(text[:_SHOWN_OF_SKIPPED_POST])}"
    position, last = answer.span or (0, len(text))
    parts = ["(another language) "] if answer.unread_language else []
    if answer.span:
        parts.append(f"(characters {position:,} to {last:,} of {len(text):,}) ")
    for start, end in marked:
        start, end = max(start, position), min(end, last)
        if start < end:
            red = typer.style(_escaped(text[start:end]), fg="red", bold=True)
            parts += [_escaped(text[position:start]), red]
            position = end
    return "".join(parts) + _escaped(text[position:last])


def _reasons(row: Labelled, text: str) -> str:
    by_weight = sorted(heaviest_words(row.words or []), key=lambda word: -word.weight)
    heaviest = by_weight[:_MOST_REASONS]
    listed = ", ".join(f"{_escaped(text[x.start : x.end])} {x.weight:+.2f}" for x in heaviest)
    return f"^ {listed or 'no word stands out'}"
