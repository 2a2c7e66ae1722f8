"""Fills the Jinja2 templates of cards and pages.

A template is Markdown, with three rules of its own:
- Every value is escaped, so that a user's file name stays text, unless it is marked `|safe`.
- An indented line continues the line above it.
- Within `{% filter table %}`, each line is a row whose cells are divided by `|`.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from olid_hf import heads
from olid_hf.corpora.offenseval import LANGUAGES
from olid_hf.evaluation import saved_records
from olid_hf.publishing import formats, markdown

TEMPLATES = Path(__file__).with_name("templates")


def render(template: Path, **values: Any) -> str:
    """The template may include those beside it, and the package's own."""
    text = _environment(template.parent).get_template(template.name).render(values)
    return re.sub(r"\n{3,}", "\n\n", _unwrap(text)).strip() + "\n"


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        undefined=StrictUndefined,
        finalize=markdown.escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(LEVELS=heads.LEVELS, LANGUAGES=LANGUAGES, as_table=markdown.table)
    environment.filters.update(
        safe=markdown.Markup,
        table=_table,
        listing=markdown.listing,
        number=format,
        figure=formats.figure,
        folds=formats.folds,
        held_out=formats.held_out,
        macro_f1=formats.macro_f1,
        accuracy=formats.accuracy,
        duration=formats.duration,
        margin=formats.margin,
        head_name=formats.head_name,
        head_title=heads.title_of,
    )
    environment.tests.update(
        student=saved_records.is_student,
        olid=saved_records.is_olid,
        pooled=saved_records.is_pooled,
        multilingual=saved_records.is_multilingual,
        tested_on_olid=saved_records.is_tested_on_olid,
    )
    return environment


def _unwrap(text: str) -> str:
    return re.sub(r"\n +", " ", text)


def _table(text: str) -> str:
    header, *rows = (
        [markdown.Markup(cell.strip()) for cell in re.split(r"(?<!\\)\|", line)]
        for line in _unwrap(text).splitlines()
    )
    return f"\n{markdown.table(header, rows)}\n\n"
