"""Excel workbooks, in and out. Import this only when it is needed: openpyxl is slow to load."""

import logging
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from olid_hf.errors import OlidError
from olid_hf.files import limits
from olid_hf.files.column_names import TEXT_COLUMNS, names_any
from olid_hf.files.rows import Row, Rows, header_columns
from olid_hf.files.source import Source
from olid_hf.files.titles import MOST_TITLE_ROWS, looks_like_a_header, title_rows
from olid_hf.files.values import Number, as_text

logger = logging.getLogger(__name__)

# Excel's own limits.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_MOST_CELL_CHARACTERS = 32_767
_MOST_DIGITS = 15
# A workbook spells a character that XML cannot hold as _x000D_, and openpyxl leaves that to us.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)

SheetRow = tuple[int, list[Any]]


def read_workbook(source: Source) -> Rows:
    """One sheet, with numbers and dates in their own types and formulas as their results."""
    name = source.name
    cells: Iterator[SheetRow] = islice(_sheet_rows(source), source.skip_rows, None)
    first = next((row for row in cells if _filled(row[1])), None)
    if first is None:
        raise OlidError(f"{name} is empty.")
    opening = [first, *islice(cells, 0 if source.skip_rows else MOST_TITLE_ROWS)]
    title = title_rows(
        [_filled(values) for _, values in opening],
        source.text_column,
        is_padded=True,
        place=lambda index: f"{name}, row {opening[index][0]}",
    )
    header = list(map(as_text, opening[title][1]))
    # A table need not start in column A, and its first column may have no name.
    margin = min(_margin(values) for _, values in opening[title:] if _filled(values))
    columns = header_columns(header[margin:], name)
    rows = _rows(chain(opening[title + 1 :], cells), columns, margin, source)
    return Rows(name, columns, rows, "xlsx", bad_rows=source.bad_rows)


def _filled(values: list[Any]) -> list[str]:
    return [text for value in values if value is not None and (text := as_text(value).strip())]


def _margin(values: list[Any]) -> int:
    return next(index for index, value in enumerate(values) if _filled([value]))


def _rows(
    cells: Iterator[SheetRow], columns: list[str], margin: int, source: Source
) -> Iterator[Row]:
    end, blanks = margin + len(columns), []
    for number, values in cells:
        if not _filled(values):
            # In a lone column, an empty row between two others is a blank comment.
            blanks += [(number, dict.fromkeys(columns))] * (len(columns) == 1)
            continue
        yield from blanks
        blanks.clear()
        outside = chain(range(min(margin, len(values))), range(end, len(values)))
        if (stray := next((i for i in outside if _filled([values[i]])), None)) is not None:
            source.bad_rows.report(
                f"{source.name}, row {number}: column {get_column_letter(stray + 1)} holds a value "
                "but has no name. Name it, and remove any rows above the column names."
            )
            continue
        yield number, dict.fromkeys(columns) | dict(zip(columns, values[margin:], strict=False))


def _sheet_rows(source: Source) -> Iterator[SheetRow]:
    with source.open_seekable() as file, _naming_damage(source.name):
        _check_size(file, source.name)
        sheet = _chosen_sheet(_load(file, data_only=False), source)
        results = None
        for number, cells in enumerate(_cells(sheet), 1):
            if number > _MOST_ROWS:
                raise OlidError(f"{source.name} has over {_MOST_ROWS:,} rows. Save it as .csv.")
            values = list(map(_value, cells))
            if any(cell.data_type == "f" for cell in cells):
                # openpyxl gives formulas or their results, so having both takes a second reading.
                results = results or enumerate(_cells(_load(file, data_only=True)[sheet.title]), 1)
                computed = next(row for at, row in results if at == number)
                # A program that saves a post such as "=)" makes a formula that has no result.
                values = [
                    value if cell.value is None and cell.data_type != "str" else _value(cell)
                    for value, cell in zip(values, computed, strict=True)
                ]
            yield number, values


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except OlidError:
        raise
    # openpyxl passes on whatever its zip and XML readers raise.
    except Exception as error:
        raise OlidError(
            f"{name} is not a whole .xlsx workbook ({str(error)[:100]!r}), or it has a password. "
            "Save it as .csv, or again as .xlsx."
        ) from None


def _check_size(file: IO[bytes], name: str) -> None:
    # zipfile never unpacks more than an entry declares.
    with ZipFile(file) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    limits.check_packing(name, os.fstat(file.fileno()).st_size, unpacked)
    if unpacked > limits.MOST_WORKBOOK_BYTES:
        raise OlidError(
            f"{name} unpacks to over {limits.MOST_WORKBOOK_BYTES // 10**6} MB, the limit for a "
            "workbook. Save it as .csv, which may be of any size."
        )


def _load(file: IO[bytes], data_only: bool) -> openpyxl.Workbook:
    # Its warnings are about styles and the like, which are not read.
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)


def _chosen_sheet(workbook: openpyxl.Workbook, source: Source) -> Any:
    sheets = workbook.worksheets
    listed = ", ".join(repr(sheet.title) for sheet in sheets)
    if source.sheet is not None:
        for sheet in sheets:
            if sheet.title.casefold() == source.sheet.casefold():
                return sheet
        raise OlidError(f"{source.name} has no sheet {source.sheet!r}. Its sheets are: {listed}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    openings = {sheet: _opening_cells(sheet, source.skip_rows) for sheet in visible}
    in_use = [sheet for sheet in visible if openings[sheet]] or sheets[:1]
    # The posts may follow a cover sheet.
    names = [source.text_column] if source.text_column else TEXT_COLUMNS
    with_posts = (x for x in visible if any(looks_like_a_header(r, names) for r in openings[x]))
    alone = (x for x in visible if names_any(chain(*openings[x][:1]), names))
    chosen = next(chain(with_posts, alone), in_use[0])
    if len(in_use) > 1:
        logger.warning(
            "Only the sheet %r of %s is read. Its sheets are: %s.",
            *(chosen.title, source.name, listed),
        )
    return chosen


def _opening_cells(sheet: Any, skip_rows: int) -> list[list[str]]:
    rows = islice(_cells(sheet), skip_rows, _MOST_ROWS)
    filled = filter(None, (_filled([cell.value for cell in cells]) for cells in rows))
    return list(islice(filled, MOST_TITLE_ROWS + 1))


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Many programs declare a wrong size, which would cut rows and columns off.
    sheet.reset_dimensions()
    return sheet.iter_rows()


def _value(cell: Any) -> Any:
    # An array formula is an object that has its text.
    value = getattr(cell.value, "text", cell.value)
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime) and value.time() == time():
        return value if "h" in cell.number_format.lower() else value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def write_workbook(
    batches: Iterable[list[dict[str, Any]]], columns: Sequence[str], path: Path
) -> None:
    """One sheet, in which text is always text and never a formula."""
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Posts")
    sheet.freeze_panes = "A2"
    records = chain([dict(zip(columns, columns, strict=True))], chain.from_iterable(batches))
    try:
        for number, record in enumerate(records, 1):
            if number > _MOST_ROWS or len(columns) > _MOST_COLUMNS:
                raise OlidError(
                    f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. "
                    "Write .csv or .parquet instead."
                )
            sheet.append([_cell(sheet, record.get(name), number, name) for name in columns])
        workbook.save(path)
    except BaseException:
        # Or the rows so far stay in a temporary file until the process ends.
        with suppress(Exception):
            sheet.close()
        with suppress(Exception):
            sheet._writer.cleanup()
        raise


def _cell(sheet: Any, value: Any, row: int, column: str) -> Any:
    if value is None or _is_held_exactly(value):
        return value
    is_number = _is_a_number_in_excel(value)
    text = as_text(value).encode(errors="backslashreplace").decode()
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(text) > _MOST_CELL_CHARACTERS:
        raise OlidError(
            f"Row {row} of the output has over {_MOST_CELL_CHARACTERS:,} characters in {column!r}, "
            "more than a workbook's cell holds. Write .csv or .jsonl instead."
        )
    # Left to itself, openpyxl would take "=1" for a formula, and drop a float's last digit.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if is_number else "s"
    return cell


def _is_held_exactly(value: Any) -> bool:
    """Excel has no time zones, nothing finer than a millisecond, and no dates before 1900."""
    if isinstance(value, date | time):
        is_plain = (
            not getattr(value, "tzinfo", None) and not getattr(value, "microsecond", 0) % 1000
        )
        return is_plain and getattr(value, "year", 1900) >= 1900
    return isinstance(value, bool | timedelta)


def _is_a_number_in_excel(value: Any) -> bool:
    """A longer number, such as a tweet's id, is written as text so that it is not rounded."""
    if isinstance(value, Decimal):
        value = Number(str(value))
    if isinstance(value, Number):
        return value.fits_a_float
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < 10**_MOST_DIGITS
