"""Labelled posts as a table that streams: a line a post, the text last so that it may wrap."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple, TextIO

import typer

from olid_hf.cli.terminal import inert
from olid_hf.files.values import as_text
from olid_hf.heads import LEVELS
from olid_hf.inference.spans import Span
from olid_hf.moderation.labelling import Labelled, Labelling
from olid_hf.moderation.reasons import reasons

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
    return [(word.start, word.end) for word in reasons(row.words or [])]


def _post(row: Labelled, text: str, marked: list[Span]) -> str:
    answer = row.prediction
    if answer.skipped == "language":
        return f"(not English, so no label) {inert(text)}"
    if answer.skipped:
        return f"({answer.skipped}) {inert(text[:_START_OF_OVERSIZED])}"
    position, last = answer.span or (0, len(text))
    parts = ["(not English) "] if answer.english is False else []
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
    heaviest = sorted(reasons(row.words or []), key=lambda word: -word.weight)[:_MOST_REASONS]
    listed = ", ".join(f"{inert(text[x.start : x.end])} {x.weight:+.2f}" for x in heaviest)
    return f"^ {listed or 'no word stands out'}"
