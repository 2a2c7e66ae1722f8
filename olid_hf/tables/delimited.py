"""CSV, TSV and plain lines, as people save them. Every value stays text."""

import csv
import logging
import re
import string
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from olid_hf.errors import OlidError
from olid_hf.tables import limits
from olid_hf.tables.headers import (
    MOST_TITLE_ROWS,
    header_columns,
    looks_like_a_header,
    numbered_columns,
    title_rows,
)
from olid_hf.tables.source import (
    BadRow,
    BadRows,
    Source,
    TextLines,
    Undecoded,
    numbered_lines,
    wrong_encoding,
)
from olid_hf.tables.stream import NumberedRow, RowStream

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
# A table of one column has no separator, so commas and semicolons in it are text.
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)
# Enough of a line to tell its separator, and whether it is a header.
_START_OF_LINE = 100_000
_MOST_WARNINGS = 20

_Fields = tuple[int, list[str]]


def read_delimited(source: Source, columns: Sequence[str] | None, prefers_tabs: bool) -> RowStream:
    """Each row is numbered by its first line. Given `columns`, there is no header."""
    text = TextLines(source)
    lines, name, skipped, separator = iter(text), source.name, source.skip_rows, None
    for first in lines:
        if not separator and (hint := _EXCEL_HINT.fullmatch(first)):
            separator = hint[1]
        elif first.strip(_SEPARATORS + string.whitespace):
            break
        skipped += 1
    else:
        raise OlidError(f"{name} is empty.")

    # Telling a title from a lone column's name takes lines that a live stream may not have yet.
    opening = [first, *islice(lines, 0 if source.live else MOST_TITLE_ROWS)]
    if not (columns or source.live or source.skip_rows or source.no_header):
        title = title_rows(
            [filled_cells(line, separator) for line in opening],
            source.text_column,
            is_padded=first.rstrip("\r\n").endswith(tuple(separator or _SEPARATORS)),
            place=lambda index: f"{name}, line {skipped + index + 1}",
        )
        opening, skipped = opening[title:], skipped + title

    if not separator:
        separator = _likeliest_separator(opening[0], prefers_tabs)
        if source.no_header and _is_only_punctuation(separator, opening):
            separator = _NO_SEPARATOR
    records = _Records(source, separator, opening[0], chain(opening[1:], lines), skipped)
    body = records.read(source.bad_rows)
    if columns:
        names = list(columns)
    elif source.no_header:
        values = records.header()
        names, body = numbered_columns(len(values), name), chain([(skipped + 1, values)], body)
    else:
        names = header_columns(records.header(), name)
    rows = _rows(body, names, source)
    table = RowStream(name, names, rows, "csv", source.live, source.bad_rows)
    table.separator, table.needs_mark = separator, text.has_mark
    return table


def filled_cells(line: str, separator: str | None = None) -> list[str]:
    """A rough split, for a line whose separator may not be known yet."""
    fields = re.findall(
        f' *"[^"]*"|[^{re.escape(separator or _SEPARATORS)}]+', line[:_START_OF_LINE]
    )
    return [cell for field in fields if (cell := field.strip().strip('"'))]


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"|(?<![^,;\t|])"[^"]*$', "", line[:_START_OF_LINE])


def _likeliest_separator(first: str, prefers_tabs: bool) -> str:
    line = _unquoted(first)
    if prefers_tabs and "\t" in line:
        return "\t"
    # A space after it suggests punctuation, as in `id;Comment, as posted`.
    return max(
        _NO_SEPARATOR + _SEPARATORS,
        key=lambda x: (line.count(x) - line.count(f"{x} "), line.count(x)),
    )


def _is_only_punctuation(separator: str, opening: list[str]) -> bool:
    """Whether the separator is only a comma, say, in the first post of a lone column."""
    is_quoted = any('"' in line for line in opening)
    return not is_quoted and any(separator not in line for line in opening if line.strip())


class _Records:
    """Splits lines into records, and finds its place again after a quote that never closes."""

    def __init__(
        self, source: Source, separator: str, first: str, rest: Iterator[str], skipped: int
    ) -> None:
        unquoted, self.separator, self._warnings = _unquoted(first), separator, 0
        self._spaced = 0 < unquoted.count(separator) == unquoted.count(f"{separator} ")
        self._source, self._rest = source, rest
        self._waiting = deque([first])
        self._taken: list[str] = []
        self._lines_done = self._read_again_to = skipped
        # The default would stop the whole file at one long comment.
        csv.field_size_limit(2**31 - 1)

    def header(self) -> list[str]:
        """The first record. A bad one is never skipped, or the row below would be taken for it."""
        try:
            return next(self.read(BadRows()))[1]
        except BadRow as error:
            raise OlidError(str(error)) from None

    def read(self, bad_rows: BadRows) -> Iterator[_Fields]:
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
            if len(taken) > 1 and _swallows_rows(values, self.separator, self._spaced):
                self._warn_of_joined_rows(start)
            yield start, values

    def _warn_of_joined_rows(self, start: int) -> None:
        self._warnings += 1
        if self._warnings <= _MOST_WARNINGS:
            logger.warning(
                "%s, lines %d to %d: a quote joins these into one row, but each looks like a "
                'row. If it is, write that quote as "" inside a quoted field.%s',
                *(self._source.name, start, self._lines_done),
                " No more such places are named." * (self._warnings == _MOST_WARNINGS),
            )

    def _reader(self) -> Iterator[list[str]]:
        return csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=self._spaced, strict=True
        )

    def _lines(self) -> Iterator[str]:
        size = values = 0
        while line := self._waiting.popleft() if self._waiting else next(self._rest, ""):
            if not self._taken:
                size = values = 0
            size, values = size + len(line), values + line.count(self.separator) + 1
            self._taken.append(line)
            if values > limits.MOST_VALUES_IN_A_ROW and len(self._taken) == 1:
                raise OlidError(
                    f"{self._source.name}, line {self._lines_done + 1}: over "
                    f"{limits.MOST_VALUES_IN_A_ROW:,} values, which is the limit for a row. "
                    "Save it with a row to a line."
                )
            if size > limits.MOST_CHARACTERS or values > limits.MOST_VALUES_IN_A_ROW:
                raise csv.Error
            yield line

    def _give_up_on_quote(self, start: int) -> str:
        """Drop the line of an unclosed quote, and read those that it ran into again."""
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


def _swallows_rows(values: list[str], separator: str, is_spaced: bool) -> bool:
    """Whether a field's lines look like rows that two stray quotes have joined."""
    # In a post, a comma is followed by a space, the line's end or the rest of a number.
    prose = "" if is_spaced or separator == "\t" else r"(?!\s|$|(?<=\d.)\d{3}\b)"
    between_fields = re.compile(re.escape(separator) + prose)

    def holds(line: str, count: int) -> bool:
        return not count or (line.count(separator) >= count and bool(between_fields.search(line)))

    last_column = len(values) - 1
    for column, value in enumerate(values):
        first, *others = re.split("[\r\n]+", value)
        if others and last_column:
            *whole, last = others
            rows = sum(holds(line, last_column) for line in whole)
            # The first line ends a row, and the last one starts another.
            ends_fit = first.count(separator) >= last_column - column and holds(last, column)
            if 2 * rows > len(whole) or (ends_fit and not whole and between_fields.search(value)):
                return True
    return False


def _rows(records: Iterator[_Fields], columns: list[str], source: Source) -> Iterator[NumberedRow]:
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


def read_lines(source: Source, is_guessed: bool) -> RowStream:
    lines = iter(TextLines(source))
    if is_guessed:
        lines = _warning_of_a_table(lines, source.name)
    rows = ((n, {"text": line.rstrip("\r\n")}) for n, line in numbered_lines(source, lines))
    return RowStream(source.name, ["text"], rows, "lines", source.live, source.bad_rows)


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
