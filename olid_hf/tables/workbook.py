"""Excel workbooks, in and out. Import this only when it is needed: openpyxl is slow to load.

`_Reader`, `_Parser` and `_SheetWriter` extend private parts of openpyxl, so its version is pinned.
Each says what openpyxl's public interface gets wrong.
"""

import logging
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from xml.etree.ElementTree import Element
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from olid_hf.errors import OlidError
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
from olid_hf.tables.source import Source
from olid_hf.tables.stream import NumberedRow, RowStream
from olid_hf.tables.values import Number, as_text

logger = logging.getLogger(__name__)

# Excel's own limits.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_MOST_CELL_CHARACTERS = 32_767
_MOST_DIGITS = 15
# A workbook spells a character that XML cannot hold as _x000D_, and openpyxl leaves that to us.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Each escape is a UTF-16 code unit, so an emoji takes two.
_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")

# A row's number, and the value in each column that has one. Both count from 1.
SheetRow = tuple[int, dict[int, Any]]


def read_workbook(source: Source) -> RowStream:
    """One sheet, with numbers and dates in their own types and formulas as their results."""
    name, cells = source.name, _sheet_rows(source)
    opening = list(islice(cells, MOST_TITLE_ROWS + 1))
    if not opening:
        raise OlidError(f"{name} is empty.")
    if not (source.skip_rows or source.no_header):
        title = title_rows(
            [_texts(values) for _, values in opening],
            source.text_column,
            is_padded=True,
            place=lambda index: f"{name}, row {opening[index][0]}",
        )
        opening = opening[title:]
    # A table need not start in column A, and its first column may have no name.
    margin = min(min(_filled_columns(values)) for _, values in opening)
    if source.no_header:
        above = opening[0][0] - 1
        end = max(max(_filled_columns(values)) for _, values in opening) + 1
        columns = numbered_columns(end - margin, name)
    else:
        above, header = opening.pop(0)
        columns = header_columns(
            [as_text(header.get(i)) for i in range(margin, max(header) + 1)], name
        )
    rows = _rows(chain(opening, cells), dict(enumerate(columns, margin)), above, source)
    return RowStream(name, columns, rows, "xlsx", bad_rows=source.bad_rows)


def _filled_columns(values: dict[int, Any]) -> list[int]:
    return [index for index, value in values.items() if not isinstance(value, str) or value.strip()]


def _texts(values: dict[int, Any]) -> list[str]:
    return [as_text(values[index]).strip() for index in _filled_columns(values)]


def _rows(
    cells: Iterator[SheetRow], columns: dict[int, str], above: int, source: Source
) -> Iterator[NumberedRow]:
    for number, values in cells:
        # In a table of one column, an empty row between two others is a blank post.
        if len(columns) == 1:
            yield from ((x, dict.fromkeys(columns.values())) for x in range(above + 1, number))
        above = number
        source.size_read += len(columns)
        if strays := [index for index in _filled_columns(values) if index not in columns]:
            source.bad_rows.report(
                f"{source.name}, row {number}: column {get_column_letter(strays[0])} holds a value "
                "but has no name. Name it, and remove any rows above the column names."
            )
            continue
        yield number, {name: values.get(index) for index, name in columns.items()}


def _sheet_rows(source: Source) -> Iterator[SheetRow]:
    """The non-empty rows of the chosen sheet, within the limits on size."""
    with source.open_seekable() as file:
        packed = os.fstat(file.fileno()).st_size
        try:
            _check_size(file, packed, source.name)
            sheet = _chosen_sheet(_load_workbook(file), source)
            for number, values in _filled_rows(sheet, source.skip_rows):
                if number > _MOST_ROWS:
                    raise OlidError(f"{source.name} has over {_MOST_ROWS:,} rows. Save it as .csv.")
                source.size_read += sum(len(x) for x in values.values() if isinstance(x, str))
                limits.check_repeats(source.name, packed, source.size_read)
                yield number, values
        except OlidError:
            raise
        # openpyxl passes on whatever its zip and XML readers raise.
        except Exception as error:
            raise OlidError(
                f"{source.name} is not a whole .xlsx workbook ({str(error)[:100]!r}), "
                "or it has a password. Save it as .csv, or again as .xlsx."
            ) from None


def _filled_rows(sheet: Any, skip_rows: int) -> Iterator[SheetRow]:
    return (row for row in _cells_by_row(sheet) if row[0] > skip_rows and _filled_columns(row[1]))


def _check_size(file: IO[bytes], packed: int, name: str) -> None:
    # zipfile never unpacks more than an entry declares.
    with ZipFile(file) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    limits.check_compression(name, packed, unpacked)
    if unpacked > limits.MOST_WORKBOOK_BYTES:
        raise OlidError(
            f"{name} unpacks to over {limits.MOST_WORKBOOK_BYTES // 10**6} MB, the limit for a "
            "workbook. Save it as .csv, which may be of any size."
        )


def _chosen_sheet(workbook: Workbook, source: Source) -> Any:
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
    rows = islice(_filled_rows(sheet, skip_rows), MOST_TITLE_ROWS + 1)
    return [_texts(values) for _, values in rows]


def write_workbook(
    batches: Iterable[list[dict[str, Any]]],
    columns: Sequence[str],
    path: Path,
    is_stream: bool = False,
) -> None:
    """Write a sheet in which text is always text and never a formula.

    What a sheet cannot hold is refused. But a stream cannot be read again, so its cells are cut
    and its rows go on in another sheet.
    """

    def over_limit(fault: str, instead: str | None) -> None:
        if not (is_stream and instead):
            raise OlidError(f"{fault}. Write .csv or .jsonl instead.")
        logger.warning("%s, so %s.", fault, instead)

    def append(record: dict[str, Any], number: int) -> None:
        sheet, cells = workbook.worksheets[-1], []
        for name in columns:
            cell, is_cut = _cell(sheet, record.get(name))
            cells.append(cell)
            if is_cut:
                fault = f"Row {number} of the output has over {_MOST_CELL_CHARACTERS:,} characters"
                over_limit(f"{fault} in {name!r}, more than a cell holds", "that cell is cut")
        sheet.append(cells)

    if len(columns) > _MOST_COLUMNS:
        over_limit(f"A sheet holds at most {_MOST_COLUMNS:,} columns", None)
    workbook, header = Workbook(write_only=True), dict(zip(columns, columns, strict=True))
    with ExitStack() as stack:
        _add_sheet(workbook, path.parent, stack)
        append(header, number := 1)
        for record in chain.from_iterable(batches):
            if number == _MOST_ROWS:
                over_limit(f"A sheet holds at most {_MOST_ROWS:,} rows", "the rest are in another")
                _add_sheet(workbook, path.parent, stack)
                append(header, number := 1)
            append(record, number := number + 1)
        # `workbook.save` leaves its archive open after an error, which then fails again at exit.
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(workbook, archive).write_data()


class _SheetWriter(WorksheetWriter):
    def cleanup(self) -> None:
        """openpyxl would delete its own temporary file here, but `_add_sheet` gave it another."""


def _add_sheet(workbook: Workbook, folder: Path, stack: ExitStack) -> None:
    """Add a sheet whose rows are buffered in `folder`, so a killed run leaves none in /tmp."""
    sheet = workbook.create_sheet("Posts")
    sheet.freeze_panes = "A2"
    spool = Path(stack.enter_context(TemporaryDirectory(dir=folder)), "sheet.xml")
    sheet._writer = _SheetWriter(sheet, str(spool))

    @stack.callback
    def close() -> None:
        """After an error, the sheet's open streams would otherwise report it again at exit."""
        for part in (sheet, sheet._writer):
            with suppress(Exception):
                part.close()

    sheet._writer.write_top()


def _cell(sheet: Any, value: Any) -> tuple[Any, bool]:
    """The cell, and whether its text had to be cut."""
    if value is None or _is_held_exactly(value):
        return value, False
    is_number = _is_a_number_in_excel(value)
    text = as_text(value).encode(errors="backslashreplace").decode()
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    # Left to itself, openpyxl would take "=1" for a formula, and drop a float's last digit.
    cell = WriteOnlyCell(sheet, text[:_MOST_CELL_CHARACTERS])
    cell.data_type = "n" if is_number else "s"
    return cell, len(text) > _MOST_CELL_CHARACTERS


def _is_held_exactly(value: Any) -> bool:
    """Whether Excel has a type for it. It lacks time zones, microseconds and years before 1900."""
    if isinstance(value, date | time):
        is_plain = (
            not getattr(value, "tzinfo", None) and not getattr(value, "microsecond", 0) % 1000
        )
        return is_plain and getattr(value, "year", 1900) >= 1900
    return isinstance(value, bool | timedelta)


def _is_a_number_in_excel(value: Any) -> bool:
    """Whether Excel keeps every digit. A longer number, such as an id, is written as text."""
    if isinstance(value, Decimal):
        value = Number(str(value))
    if isinstance(value, Number):
        return value.fits_a_float
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < 10**_MOST_DIGITS


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """Read the strings as they are. openpyxl deletes every "x005F_", which corrupts escapes."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, node in iterparse(xml):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


class _Parser(WorkSheetParser):
    """Reads only the cells that exist, each with both its formula and its result.

    The public `iter_rows` gives formulas or results but not both, and pads each row out to its last
    formatted cell, which may be 16,384 columns away.
    """

    def parse_cell(self, element: Element) -> dict[str, Any]:
        """A formula is read as its result, unless it is really a post, such as "-you idiot"."""
        cell = super().parse_cell(element)
        if element.find(FORMULA_TAG) is None:
            return cell
        formula = self.parse_formula(element)
        # An array formula is an object that has its text.
        text = getattr(formula, "text", formula)
        if not isinstance(text, str):
            return cell
        is_signed = text.startswith(("=-", "=+"))
        if cell["data_type"] == "e" and (is_signed or cell["value"] == "#NAME?"):
            # Excel put the = in front of the sign.
            cell["value"] = text[1:] if is_signed else text
        elif cell["value"] is None and cell["data_type"] != "str":
            # A program that saves a post such as "=)" makes a formula that has no result.
            cell["value"] = text
        return cell


def _load_workbook(file: IO[bytes]) -> Workbook:
    # Its warnings are about styles and the like, which are not read.
    with warnings.catch_warnings(action="ignore"):
        reader = _Reader(file, read_only=True, keep_links=False)
        reader.read()
    return reader.wb


def _cells_by_row(sheet: Any) -> Iterator[SheetRow]:
    book = sheet.parent
    with sheet._get_source() as xml:
        parser = _Parser(
            xml,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, parsed in parser.parse():
            cells = (ReadOnlyCell(sheet, **cell) for cell in parsed if cell["value"] is not None)
            yield number, {cell.column: _value(cell) for cell in cells}


def _value(cell: ReadOnlyCell) -> Any:
    """A cell's value as Excel shows it: a date without its midnight, and 007 with its zeros."""
    value = cell.value
    if isinstance(value, str):
        return _ESCAPES.sub(_unescaped, value)
    if isinstance(value, datetime) and value.time() == time():
        return value if "h" in cell.number_format.lower() else value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _unescaped(escapes: re.Match[str]) -> str:
    units = bytes.fromhex(re.sub("[_x]", "", escapes[0]))
    return units.decode("utf-16-be", errors="surrogatepass")
