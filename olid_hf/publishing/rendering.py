"""Fills the Jinja2 templates of cards and pages.

A template is Markdown, with three rules of its own:
- Every value is escaped, so that a user's file name stays text, unless it is marked `|safe`.
- An indented line continues the line above it.
- Within `{% filter table %}`, each line is a row whose cells are divided by `|`.
"""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from olid_hf.data.catalogue import LANGUAGE_NAMES
from olid_hf.evaluation.formatting import (
    Markup,
    decimal,
    escape_markdown,
    listing,
    markdown_table,
    with_interval,
)
from olid_hf.evaluation.records import Record
from olid_hf.evaluation.scores import Scores
from olid_hf.heads import LEVELS, title_of

TEMPLATES = Path(__file__).with_name("templates")


def render(template: Path, macro: str | None = None, **values: Any) -> str:
    """Fill a template, or one macro of it. It may include those beside it and the package's."""
    loaded = _environment(template.parent).get_template(template.name)
    text = getattr(loaded.make_module(values), macro)() if macro else loaded.render(values)
    return re.sub(r"\n{3,}", "\n\n", _unwrap(text)).strip() + "\n"


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        undefined=StrictUndefined,
        finalize=escape_markdown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        LEVELS=LEVELS, LANGUAGE_NAMES=LANGUAGE_NAMES, as_table=markdown_table
    )
    environment.filters.update(
        safe=Markup,
        table=_table,
        listing=listing,
        number=format,
        figure=partial(decimal, missing=""),
        folds=_folds,
        held_out=_held_out,
        macro_f1=_macro_f1,
        accuracy=_accuracy,
        duration=duration,
        margin=_margin,
        head_name=_head_name,
        head_title=title_of,
    )
    return environment


def _unwrap(text: str) -> str:
    return re.sub(r"\n +", " ", text)


def _table(text: str) -> str:
    header, *rows = (
        [Markup(cell.strip()) for cell in re.split(r"(?<!\\)\|", line)]
        for line in _unwrap(text).splitlines()
    )
    return f"\n{markdown_table(header, rows)}\n\n"


def _head_name(head: str) -> str:
    return head.upper() if head in LEVELS else head


def _margin(ours: float, theirs: float) -> float:
    """The difference of two scores as they are printed, so that it never contradicts its table."""
    return round(round(ours, 3) - round(theirs, 3), 3) + 0.0


def _folds(record: Record) -> str:
    count = ("one", "two", "three", "four", "five")[record.fits - 1]
    return f"{count} {'tenth' if record.is_pooled else 'fold'}{'s' * (record.fits > 1)}"


def _held_out(record: Record) -> str:
    """The macro-F1 on OLID's folds. It is blank for pooled corpora, whose folds are different."""
    if record.is_pooled:
        return ""
    score = decimal(record.held_out.macro_f1)
    return score if record.has_every_fold else f"{score}, {_folds(record)}"


def _macro_f1(scores: Scores | None) -> str:
    return with_interval(scores.macro_f1, scores.interval) if scores else ""


def _accuracy(scores: Scores | None) -> str:
    return decimal(scores.accuracy) if scores else ""


def duration(record: Record) -> str:
    seconds = record.seconds
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
