"""The values of a sheet's cells, as a person who opens it would read them.

This uses openpyxl's parser directly. Its `iter_rows` pads each row out to the last cell that has
any formatting, which may be 16,384 columns away, and gives formulas or their results but not both.
"""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from typing import IO, Any
from xml.etree.ElementTree import Element

from openpyxl import Workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

# A row's number, and the value in each column that has one. Both count from 1.
SheetRow = tuple[int, dict[int, Any]]

# UTF-16 code units, so that an emoji takes two.
_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """openpyxl undoes one of the escapes here, after which the others cannot be told."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, node in iterparse(xml):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


class _Parser(WorkSheetParser):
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


def load_workbook(file: IO[bytes]) -> Workbook:
    # Its warnings are about styles and the like, which are not read.
    with warnings.catch_warnings(action="ignore"):
        reader = _Reader(file, read_only=True, keep_links=False)
        reader.read()
    return reader.wb


def rows_of(sheet: Any) -> Iterator[SheetRow]:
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
