"""CSV, TSV and plain lines, as people save them. Every value stays text."""

import csv
import logging
import re
import string
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NoReturn

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits
from olid_hf.tables.headers import (
    MOST_TITLE_ROWS,
    TEXT_COLUMNS,
    header_columns,
    looks_like_a_header,
    names_any,
    numbered_columns,
    title_rows,
)
from olid_hf.tables.source import Source, text_lines
from olid_hf.tables.stream import NumberedRow, RowStream

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
# A table of one column has no separator, so commas and semicolons in it are text.
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)
# Enough of a line to tell its separator, and whether it is a header.
_START_OF_LINE = 100_000
_AS_TEXT = Remedy("To read every quote as part of the text", "quotes", "literal")
_AS_CSV = Remedy("If these lines are one post", "quotes", "csv")

_Fields = tuple[int, list[str]]


def read_delimited(source: Source, columns: Sequence[str] | None, prefers_tabs: bool) -> RowStream:
    """Read a CSV or TSV, numbering each row by its first line. With `columns` it has no header."""
    lines, name, skipped, separator = text_lines(source), source.name, source.skip_rows, None
    for first in lines:
        if not separator and (hint := _EXCEL_HINT.fullmatch(first)):
            separator = hint[1]
        elif first.strip(_SEPARATORS + string.whitespace):
            break
        skipped += 1
    else:
        raise OlidError(f"{name} is empty.")

    # Finding a title takes several lines, and a live stream must not wait for them.
    opening = [first, *islice(lines, 0 if source.live else MOST_TITLE_ROWS)]
    if not (columns or source.live or source.skip_rows or source.no_header):
        title = title_rows(
            [_filled_cells(line, separator) for line in opening],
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
    body = records.read(source.bad_rows.report)
    if columns:
        names = list(columns)
    elif source.no_header:
        values = records.header()
        names, body = numbered_columns(len(values), name), chain([(skipped + 1, values)], body)
    else:
        names = header_columns(records.header(), name)
    rows = _rows(body, names, separator, source)
    table = RowStream(name, names, rows, "csv", source.live, source.bad_rows)
    table.separator, table.needs_mark = separator, source.has_mark
    return table


def _filled_cells(line: str, separator: str | None = None) -> list[str]:
    """A line's non-empty cells, split roughly since its separator may not be known yet."""
    fields = re.findall(
        f' *"[^"]*"|[^{re.escape(separator or _SEPARATORS)}]+', line[:_START_OF_LINE]
    )
    return [cell for field in fields if (cell := field.strip().strip('"'))]


def _without_quoted_fields(line: str) -> str:
    return re.sub(r'"[^"]*"|(?<![^,;\t|])"[^"]*$', "", line[:_START_OF_LINE])


def _likeliest_separator(first: str, prefers_tabs: bool) -> str:
    line = _without_quoted_fields(first)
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
        unquoted, self.separator = _without_quoted_fields(first), separator
        # Some programs write a space after every separator.
        self._spaced = 0 < unquoted.count(separator) == unquoted.count(f"{separator} ")
        self._source, self._rest = source, rest
        self._doubts_quotes = source.quotes is None
        self._waiting = deque([first])  # lines to read before those of `rest`
        self._taken: list[str] = []  # the lines of the current record
        self._lines_done = self._read_again_to = skipped
        # The default would stop the whole file at one long comment.
        csv.field_size_limit(2**31 - 1)

    def header(self) -> list[str]:
        """The first record. A bad one is never skipped, or the row below would be taken for it."""

        def refuse(message: str, *remedies: Remedy) -> NoReturn:
            raise OlidError(message, *remedies) from None

        return next(self.read(refuse))[1]

    def read(self, report: Callable[..., None]) -> Iterator[_Fields]:
        """Yield each record's first line number and values. Bad records go to `report` instead."""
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
                    report(
                        f"{self._give_up_on_quote(start)}: a quoted field does not end where it "
                        'should. Close the quote, and write a quote inside a field as "".',
                        _AS_TEXT,
                    )
                    continue
                # Many programs write TSV with no quoting at all.
                values = taken[0].rstrip("\r\n").split("\t")
            if len(taken) > 1 and self._doubts_quotes:
                if _joins_rows(values, self.separator, self._spaced):
                    reader, end = self._reader(), self._lines_done + len(taken)
                    report(
                        f"{self._give_up_on_quote(start)}: a quote joins the lines up to {end} "
                        "into one row, but each looks like a row of its own.",
                        *(_AS_TEXT, _AS_CSV),
                    )
                    continue
                # A real post of several lines shows that the program that saved it quotes fields.
                self._doubts_quotes = False
            self._lines_done += len(taken)
            yield start, values

    def _reader(self) -> Iterator[list[str]]:
        if self._source.quotes == "literal":
            return csv.reader(self._lines(), delimiter=self.separator, quoting=csv.QUOTE_NONE)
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
        """Drop the line with a stray quote, queue the lines that it swallowed, and say where."""
        end = self._lines_done + len(self._taken)
        # A line is read again only once, or a file of such quotes would take quadratic time.
        if start >= self._read_again_to:
            self._waiting.extendleft(reversed(self._taken[1:]))
            self._read_again_to, end = end, start
        self._lines_done = end
        place = f"line {start}" if start == end else f"lines {start} to {end}"
        return f"{self._source.name}, {place}"


def _joins_rows(values: list[str], separator: str, is_spaced: bool) -> bool:
    """Whether a stray quote joined several rows: most lines of a quoted field look like rows."""
    # In a post, a comma is followed by a space or by the rest of a number.
    prose = "" if is_spaced or separator == "\t" else r"(?!\s|(?<=\d.)\d{3}\b)"
    between_fields = re.compile(re.escape(separator) + prose)

    def are_alike(own: list[str], cells: list[str]) -> bool:
        """Whether a line's cells have numbers where the row's own cells have them."""
        pairs = zip(own, cells, strict=False)
        return len(cells) > len(own) and all(x.strip().isdigit() for y, x in pairs if y.isdigit())

    for column, value in enumerate(values):
        # Only a program that quotes its fields doubles a quote inside one.
        if len(values) > 1 and '"' not in value and len(lines := re.split("[\r\n]+", value)) > 1:
            before, after = values[:column], values[:column:-1]
            fitting = sum(
                are_alike(after, ending[::-1]) and are_alike(before, starting)
                for ending, starting in pairwise(map(between_fields.split, lines))
            )
            return 2 * fitting > len(lines) - 1
    return False


def _rows(
    records: Iterator[_Fields], columns: list[str], separator: str, source: Source
) -> Iterator[NumberedRow]:
    width = len(columns)
    # Without quoting, a post may contain the separator only if it is in the last column.
    post_names = [source.text_column] if source.text_column else TEXT_COLUMNS
    ends_with_post = source.quotes == "literal" and names_any(columns[-1:], post_names)
    for line, values in records:
        if not any(map(str.strip, values)):
            # Spreadsheets leave empty rows. But in a table of one column, that is a blank post.
            if width > 1:
                continue
            values = values or [""]
        if ends_with_post and any(values[width:]):
            values[width - 1 :] = [separator.join(values[width - 1 :])]
        if len(values) != width and (len(values) < width or any(values[width:])):
            source.bad_rows.report(
                f"{source.name}, line {line}: expected {width} fields but found {len(values)}. "
                "Quote any field that holds a separator or a line break, "
                "and remove any lines above the column names."
            )
            continue
        yield line, dict(zip(columns, values, strict=False))


def read_lines(source: Source, is_guessed: bool) -> RowStream:
    """Read each line as a post. If the user did not choose this format, warn of a likely table."""
    lines = text_lines(source)
    if is_guessed:
        lines = _warning_of_a_table(lines, source.name)
    rows = (
        (n, {"text": line.rstrip("\r\n")}) for n, line in enumerate(lines, source.skip_rows + 1)
    )
    return RowStream(source.name, ["text"], rows, "lines", source.live, source.bad_rows)


def _warning_of_a_table(lines: Iterator[str], name: str) -> Iterator[str]:
    """Pass the lines on, warning if the first looks like a table's, as in a pipe or a .txt."""
    for first in islice(lines, 1):
        if file_format := table_format(first):
            doubt = f"Each line of {name} is read as one post, but it looks like a table."
            logger.warning(OlidError(doubt, Remedy("If it is", "input_format", file_format)))
        yield first
    yield from lines


def table_format(first: str) -> str | None:
    """The format that a file's first line suggests, if it is more than a post."""
    if re.match(r'\{\s*"', first):
        return "jsonl"
    if first.startswith(("[{", '["')) or first.strip() in ("[", "{"):
        return "json"
    return "csv" if looks_like_a_header(_filled_cells(first)) else None
