"""A post to a line."""

import logging
import re
from collections.abc import Iterator
from itertools import islice

from olid_hf.files.delimited import filled_cells
from olid_hf.files.rows import Rows
from olid_hf.files.source import Source
from olid_hf.files.text_lines import TextLines, numbered_lines
from olid_hf.files.titles import looks_like_a_header

logger = logging.getLogger(__name__)


def read_lines(source: Source, is_guessed: bool) -> Rows:
    lines = iter(TextLines(source))
    if is_guessed:
        lines = _warning_of_a_table(lines, source.name)
    rows = ((n, {"text": line.rstrip("\r\n")}) for n, line in numbered_lines(source, lines))
    return Rows(source.name, ["text"], rows, "lines", source.live, source.bad_rows)


def _warning_of_a_table(lines: Iterator[str], name: str) -> Iterator[str]:
    """A pipe has no name to tell its format, and spreadsheets save tables as .txt."""
    for first in islice(lines, 1):
        if file_format := table_format(first):
            logger.warning(
                "Each line of %s is read as one post, but it looks like a table. "
                "If it is, add --input-format %s.",
                *(name, file_format),
            )
        yield first
    yield from lines


def table_format(first: str) -> str | None:
    """The format that a file's first line suggests, if it is more than a post."""
    if re.match(r'\{\s*"', first):
        return "jsonl"
    if first.startswith(("[{", '["')) or first.strip() in ("[", "{"):
        return "json"
    return "csv" if looks_like_a_header(filled_cells(first)) else None
