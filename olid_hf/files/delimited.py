"""CSV and TSV as spreadsheets and databases save them. Every value stays text."""

import csv
import logging
import re
import string
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from olid_hf.errors import OlidError
from olid_hf.files import limits
from olid_hf.files.column_names import numbered_columns
from olid_hf.files.rows import Row, Rows, header_columns
from olid_hf.files.source import BadRow, BadRows, Source
from olid_hf.files.text_lines import TextLines, Undecoded, wrong_encoding
from olid_hf.files.titles import MOST_TITLE_ROWS, title_rows

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_ROUGH_FIELD = re.compile(f' *"[^"]*"|[^{_SEPARATORS}]+')
# A table of one column has no separator, so commas and semicolons in it are text.
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r"sep=(.)\s*", re.IGNORECASE)

Record = tuple[int, list[str]]


def read_delimited(source: Source, columns: Sequence[str] | None = None) -> Rows:
    """Each row is numbered by its first line. Given `columns`, there is no header."""
    text = TextLines(source)
    lines, name, skipped = iter(text), source.name, source.skip_rows
    for first in lines:
        if first.strip(_SEPARATORS + string.whitespace) and not _EXCEL_HINT.fullmatch(first):
            break
        skipped += 1
    else:
        raise OlidError(f"{name} is empty.")

    # Telling a title from a lone column's name takes lines that a live stream may not have yet.
    if not (columns or source.live or source.skip_rows or source.no_header):
        opening = [first, *islice(lines, MOST_TITLE_ROWS)]
        title = title_rows(
            [filled_cells(line) for line in opening],
            source.text_column,
            is_padded=first.rstrip("\r\n").endswith(tuple(_SEPARATORS)),
            place=lambda index: f"{name}, line {skipped + index + 1}",
        )
        first, lines, skipped = opening[title], chain(opening[title + 1 :], lines), skipped + title

    records = _Records(source, first, lines, skipped)
    body = records.read(source.bad_rows)
    if columns:
        names = list(columns)
    elif source.no_header:
        values = records.header()
        names, body = numbered_columns(len(values)), chain([(skipped + 1, values)], body)
    else:
        names = header_columns(records.header(), name)
    rows = _rows(body, names, source)
    table = Rows(name, names, rows, "csv", source.live, source.bad_rows)
    table.separator, table.has_mark = records.separator, text.has_mark
    return table


def filled_cells(line: str) -> list[str]:
    """A rough split, for a line whose separator is not known yet."""
    return [cell for field in _ROUGH_FIELD.findall(line) if (cell := field.strip().strip('"'))]


class _Records:
    """Splits lines into records, and finds its place again after a quote that never closes."""

    def __init__(self, source: Source, first: str, rest: Iterator[str], skipped: int) -> None:
        unquoted = re.sub(r'"[^"]*"', "", first)
        self.separator = max(_NO_SEPARATOR + _SEPARATORS, key=unquoted.count)
        self._spaced = 0 < unquoted.count(self.separator) == unquoted.count(f"{self.separator} ")
        self._source, self._rest = source, rest
        self._waiting = deque([first])
        self._taken: list[str] = []
        self._lines_done = self._read_again_to = skipped
        # The default would stop the whole file at one long comment.
        csv.field_size_limit(2**31 - 1)

    def header(self) -> list[str]:
        """A bad one cannot be skipped, or the row below would be taken for it."""
        try:
            return next(self.read(BadRows()))[1]
        except BadRow as error:
            raise OlidError(str(error)) from None

    def read(self, bad_rows: BadRows) -> Iterator[Record]:
        reader, taken = self._reader(), self._taken
        while True:
            taken.clear()
            start = self._lines_done + 1
            try:
                values = next(reader)
            except StopIteration:
                return
            except csv.Error:
                reader = self._reader()
                if self.separator != "\t" or len(taken) > 1:
                    bad_rows.report(self._give_up_on_quote(start))
                    continue
                # Many programs write TSV with no quoting at all.
                values = taken[0].rstrip("\r\n").split("\t")
            self._lines_done += len(taken)
            if Undecoded in (kinds := list(map(type, taken))):
                bad_rows.report(wrong_encoding(self._source, start + kinds.index(Undecoded)))
                continue
            if len(taken) > 1 and _swallows_rows(values, self.separator):
                logger.warning(
                    "%s, lines %d to %d: a quote joins these into one row, but each looks like a "
                    'row. If it is, write that quote as "" inside a quoted field.',
                    *(self._source.name, start, self._lines_done),
                )
            yield start, values

    def _reader(self) -> Iterator[list[str]]:
        return csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=self._spaced, strict=True
        )

    def _lines(self) -> Iterator[str]:
        size = 0
        while line := self._waiting.popleft() if self._waiting else next(self._rest, ""):
            size = len(line) + (size if self._taken else 0)
            self._taken.append(line)
            if size > limits.MOST_CHARACTERS:
                raise csv.Error
            yield line

    def _give_up_on_quote(self, start: int) -> str:
        """Only the quote's own line is lost, since those that it ran into are read again."""
        end = self._lines_done + len(self._taken)
        # Just once, or a file of such quotes would take quadratic time.
        if start >= self._read_again_to:
            self._waiting.extendleft(reversed(self._taken[1:]))
            self._read_again_to, end = end, start
        self._lines_done = end
        place = f"line {start}" if start == end else f"lines {start} to {end}"
        return (
            f"{self._source.name}, {place}: a quoted field does not end where it should. "
            'Close the quote, and write a quote inside a field as "".'
        )


def _swallows_rows(values: list[str], separator: str) -> bool:
    """Whether a record's lines look like rows that two stray quotes have joined."""
    first, *others = re.split("[\r\n]+", separator.join(values))
    full = [line for line in others if line.count(separator) >= len(values) - 1 > 0]
    if separator == "\t":
        return len(full) + (first.count("\t") >= len(values) - 1 > 0) > 1
    # Posts hold commas, so it takes more: a line that starts with a number, as the row does.
    numbered = re.compile(rf"\d+{re.escape(separator)}(?!\d{{3}}\b)")
    return values[0].isdigit() and any(map(numbered.match, full))


def _rows(records: Iterator[Record], columns: list[str], source: Source) -> Iterator[Row]:
    width = len(columns)
    for line, values in records:
        if not any(map(str.strip, values)):
            # Spreadsheets leave empty rows about; in a lone column, one is a blank comment.
            if width > 1:
                continue
            values = values or [""]
        if len(values) != width and (len(values) < width or any(values[width:])):
            source.bad_rows.report(
                f"{source.name}, line {line}: expected {width} fields but found {len(values)}. "
                "Quote any field that holds a separator or a line break, "
                "and remove any lines above the column names."
            )
            continue
        yield line, dict(zip(columns, values, strict=False))
