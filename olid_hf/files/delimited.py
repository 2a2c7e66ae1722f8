"""CSV and TSV as spreadsheets and databases save them. Every value stays text."""

import csv
import logging
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from olid_hf.errors import OlidError
from olid_hf.files.column_names import (
    filled_cells,
    is_usual_for_text,
    looks_like_a_header,
    names_ids_or_labels,
)

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
# A table of one column has no separator, so commas and semicolons in it are text.
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r"sep=(.)\s*", re.IGNORECASE)
_MOST_TITLE_LINES = 5


def parse_delimited(
    lines: Iterator[str], name: str, columns: Sequence[str] | None = None, live: bool = False
) -> tuple[list[str], Iterator[tuple[int, dict[str, str]]]]:
    """The column names, and each row with its first line. Given `columns`, there is no header."""
    skipped = 0
    for first in lines:
        if first.strip(_SEPARATORS + string.whitespace) and not _EXCEL_HINT.fullmatch(first):
            break
        skipped += 1
    else:
        raise OlidError(f"{name} is empty.")

    # Telling a title from a lone column's name takes lines that a live stream may not have yet.
    if not columns and not live:
        opening = [first, *islice(lines, _MOST_TITLE_LINES)]
        title = _title_lines(opening, skipped, name)
        first, lines, skipped = opening[title], chain(opening[title + 1 :], lines), skipped + title
    records = _records(first, lines, skipped, name)
    names = list(columns) if columns else _column_names(next(records)[1], name)
    return names, _rows(records, names, name)


def distinct_columns(columns: list[str], name: str) -> list[str]:
    for column, count in Counter(columns).items():
        if count > 1:
            raise OlidError(
                f"{name} has {count} columns named {column!r}. Give each a name of its own."
            )
    return columns


def _title_lines(opening: list[str], skipped: int, name: str) -> int:
    """How many lines stand above one that plainly names the columns."""
    count = next((i for i, line in enumerate(opening) if looks_like_a_header(line)), 0)
    above = [filled_cells(line) for line in opening[:count]]
    if not any(above) or any(map(is_usual_for_text, chain(*above))):
        return 0
    is_lone = all(len(cells) <= 1 for cells in above)
    # A spreadsheet pads a title to the table's width, and people leave a line below it.
    is_set_apart = not above[-1] or opening[0].rstrip("\r\n").endswith(tuple(_SEPARATORS))
    place = f"{name}, line {skipped + count + 1}"
    if names_ids_or_labels(opening[count]) or (is_lone and is_set_apart):
        logger.warning("%s names the columns, so the lines above it are skipped.", place)
        return count
    if is_lone:
        column = opening[0].strip()[:60]
        raise OlidError(
            f"{place} may name the columns, or be a post in the one column {column!r}. "
            "Remove any title above the column names, or name that one column `text`."
        )
    return 0


def _records(
    first: str, rest: Iterator[str], skipped: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    unquoted = re.sub(r'"[^"]*"', "", first)
    separator = max(_NO_SEPARATOR + _SEPARATORS, key=unquoted.count)
    spaced = 0 < unquoted.count(separator) == unquoted.count(f"{separator} ")
    # The default would stop the whole file at one long comment.
    csv.field_size_limit(2**31 - 1)

    latest = first
    lines = ((latest := line) for line in chain([first], rest))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        start = skipped + reader.line_num + 1
        try:
            values = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if separator != "\t" or skipped + reader.line_num != start:
                raise OlidError(
                    f"{name}, line {start}: a quoted field does not end where it should. "
                    'Close the quote, and write a quote inside a field as "".'
                ) from None
            # Many programs write TSV with no quoting at all.
            values = latest.rstrip("\r\n").split("\t")
        end = skipped + reader.line_num
        if separator == "\t" and end > start and _looks_like_rows(values):
            logger.warning(
                "%s, lines %d to %d: a quote joins these into one row, but each looks like a row. "
                'If it is, write that quote as "" inside a quoted field.',
                *(name, start, end),
            )
        yield start, values


def _looks_like_rows(values: list[str]) -> bool:
    """Whether each line of a tab-separated record has as many fields as the whole."""
    return all(line.count("\t") == len(values) - 1 for line in "\t".join(values).split("\n"))


def _column_names(header: list[str], name: str) -> list[str]:
    while header and not header[-1].strip():
        header.pop()
    return distinct_columns(header, name)


def _rows(
    records: Iterator[tuple[int, list[str]]], columns: list[str], name: str
) -> Iterator[tuple[int, dict[str, str]]]:
    width = len(columns)
    for line, values in records:
        if not any(map(str.strip, values)):
            # Spreadsheets leave empty rows about; in a lone column, one is a blank comment.
            if width > 1:
                continue
            values = values or [""]
        if len(values) != width and (len(values) < width or any(values[width:])):
            raise OlidError(
                f"{name}, line {line}: expected {width} fields but found {len(values)}. "
                "Quote any field that holds a separator or a line break, "
                "and remove any lines above the column names."
            )
        yield line, dict(zip(columns, values, strict=False))
