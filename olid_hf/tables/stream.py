"""A user's rows, whatever their format, and finding the column that holds the posts."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.tables.headers import NO_HEADER_ADVICE, TEXT_COLUMNS, is_usual_for_text, plain_name
from olid_hf.tables.source import BadRow, BadRows, UnclearHeader
from olid_hf.tables.values import as_text, joined_text, nested_fields, value_at

logger = logging.getLogger(__name__)

NumberedRow = tuple[int, dict[str, Any]]
_MOST_LISTED = 50
_WORDS_OF_A_POST = 3
_ABSENT = object()
# All that a spreadsheet saves of a post that it took for a formula.
_SPREADSHEET_ERRORS = frozenset(
    ["#NAME?", "#VALUE!", "#REF!", "#N/A", "#NULL!", "#NUM!", "#DIV/0!", "#SPILL!", "#ERROR!"]
)
# An id or a date. Not 0, which is what pandas calls a column that has no name.
_DATUM = re.compile(r"(?!0$)\d[\d\WTZ]*")


@dataclass
class RowStream:
    """Iterates once over (line number, {column: value}).

    Attributes:
        format: "csv" for any delimited text, "lines", "jsonl", "json", "parquet" or "xlsx".
        live: The rows come through a pipe, so the next may be long in coming.
        sample: Some rows, to show which fields are nested in others.
        within: The path of the list that holds the rows, in a JSON document that has more.
        separator: What a CSV was split at.
        needs_mark: The program that saved them opens a UTF-8 CSV only with a byte-order mark.
        has_header: The columns' names were taken from a table's first row.
        size_read: About how many characters the rows so far have held, in all their columns.
        arrow: A Parquet file's `ArrowTable`, which has its columns in their own types.
    """

    name: str
    columns: list[str]
    source: Iterator[NumberedRow]
    format: str = "lines"
    live: bool = False
    bad_rows: BadRows = field(default_factory=BadRows)
    sample: Sequence[dict[str, Any]] = ()
    within: str = ""
    separator: str = ","
    needs_mark: bool = False
    has_header: bool = False
    size_read: Callable[[], int] = lambda: 0
    arrow: Any = None

    def __iter__(self) -> Iterator[NumberedRow]:
        return self.source

    @property
    def ragged(self) -> bool:
        """Whether a row may bring keys that `columns` lacks."""
        return self.format in ("json", "jsonl")

    def place(self, line: int) -> str:
        unit = {"parquet": "row", "xlsx": "row", "json": "item"}.get(self.format, "line")
        return f"{self.name}, {unit} {line}"

    def find_column(self, *names: str) -> str | None:
        """The first of `names` that is a column, whatever its case and spacing."""
        return _find(names, self.columns)

    def column(self, role: str, chosen: str | None, usual: Sequence[str]) -> str:
        """The column that the user chose for a role, else one with a usual name."""
        found = self.find_column(*usual) if chosen is None else self.find_column(chosen)
        if found is not None:
            return found
        lack = f"no obvious {role} column" if chosen is None else f"no column {chosen!r}"
        names = [*self.columns, *(self._nested_texts() if role == "text" else ())]
        listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED])
        fault = f"{self.name} has {lack}. Its columns are: {listed}."
        if not self.has_header:
            raise OlidError(f"{fault} Choose one with --{role}-column.")
        raise UnclearHeader(
            f"{fault} Choose one with --{role}-column if these are its names. {NO_HEADER_ADVICE} "
            "Otherwise remove any title above the header."
        )

    def path(self, role: str, chosen: str | None, usual: Sequence[str]) -> str:
        """As `column`, but the user may choose a nested field. Read it with `value_at`."""
        if chosen is not None and self.find_column(chosen) is None:
            for path in (chosen, chosen.removeprefix(f"{self.within}.")):
                if any(value_at(fields, path) is not None for fields in self.sample):
                    return path
            if found := _find([chosen], self._nested_texts()):
                return found
        return self.column(role, chosen, usual)

    def holder_of(self, path: str) -> str:
        """The column that a nested field is in."""
        return max((x for x in self.columns if f"{path}.".startswith(f"{x}.")), key=len)

    def text_column(self, chosen: str | None = None) -> str:
        if chosen is not None:
            path = self.path("text", chosen, TEXT_COLUMNS)
            if self.has_header and len(path.split()) >= _WORDS_OF_A_POST:
                logger.warning(
                    "%r is taken for a column's name in %s, and is not judged. %s",
                    *(path[:60], self.name, NO_HEADER_ADVICE),
                )
            return path
        usual = [name for name in self.columns if is_usual_for_text(name)]
        values = {name: [row[name] for row in self.sample if name in row] for name in usual}
        flat = [name for name in usual if not _holds_only_fields(values[name])]
        in_parts = [name for name in usual if any(map(joined_text, values[name]))]
        usual = flat or in_parts
        found = _find(TEXT_COLUMNS, usual)
        if found is None:
            inner = [x for x in self._nested_texts() if is_usual_for_text(x.rpartition(".")[2])]
            return inner[0] if len(inner) == 1 else self.column("text", None, ())
        # In a row such as `17,comment,you idiot`, the usual name is only the kind of post.
        if self.has_header and _DATUM.fullmatch(self.columns[0].strip()):
            raise OlidError(
                f"{self.name} starts with {self.columns[0]!r}, an odd name for a column. "
                f"{NO_HEADER_ADVICE} Otherwise give --text-column {found!r}."
            )
        if others := [name for name in usual if name != found]:
            logger.warning(
                "The posts of %s are taken from %r, not %r. --text-column chooses another.",
                *(self.name, found, others[0]),
            )
        return found

    def text(self, row: NumberedRow, column: str) -> str | None:
        """A row's post, or None if the row lacks it. An empty cell or a null is a blank post."""
        value = value_at(row[1], column, _ABSENT)
        if value is _ABSENT:
            return None
        if isinstance(value, str):
            return None if value in _SPREADSHEET_ERRORS and self.format != "lines" else value
        # A spreadsheet turns a post such as "100" into a number.
        if value is None or self.format == "xlsx":
            return as_text(value)
        if (text := joined_text(value)) is not None:
            return text
        raise BadRow(
            f"{self.place(row[0])}: {column!r} holds {value!r:.60}, which is not text. "
            "Correct it, or choose another column with --text-column."
        )

    def _nested_texts(self) -> list[str]:
        found = (pair for fields in self.sample for pair in nested_fields(fields))
        paths = dict.fromkeys(path for path, value in found if isinstance(value, str))
        columns = set(self.columns)
        return [path for path in paths if path not in columns]


def _holds_only_fields(values: list[Any]) -> bool:
    is_nested = any(isinstance(value, dict | list) for value in values)
    return is_nested and not any(isinstance(value, str) for value in values)


def _find(names: Iterable[str], columns: Sequence[str]) -> str | None:
    for name in names:
        if name in columns:
            return name
        for column in columns:
            if plain_name(column) == plain_name(name):
                return column
    return None
