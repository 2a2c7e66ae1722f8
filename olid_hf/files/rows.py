"""A user's rows, whatever their format, and finding the column that holds the posts."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import TEXT_COLUMNS, is_usual_for_text, plain_name
from olid_hf.files.nesting import nested_fields, value_at
from olid_hf.files.source import BadRow, BadRows, UnclearHeader
from olid_hf.files.values import as_text

if TYPE_CHECKING:
    from olid_hf.files.parquet import ArrowTable

logger = logging.getLogger(__name__)

Row = tuple[int, dict[str, Any]]
_MOST_LISTED = 50


@dataclass
class Rows:
    """Iterates once over (line number, {column: value}).

    Attributes:
        format: "csv" for any delimited text, "lines", "jsonl", "json", "parquet" or "xlsx".
        live: The rows come through a pipe, so the next may be long in coming.
        sample: Some rows, to show which fields are nested in others.
        within: The path of the list that holds the rows, in a JSON document that has more.
        separator, has_mark: How a CSV was saved, and whether with a byte-order mark.
        arrow: A Parquet file's columns in their own types.
    """

    name: str
    columns: list[str]
    source: Iterator[Row]
    format: str = "lines"
    live: bool = False
    bad_rows: BadRows = field(default_factory=BadRows)
    sample: Sequence[dict[str, Any]] = ()
    within: str = ""
    separator: str = ","
    has_mark: bool = False
    arrow: "ArrowTable | None" = None

    def __iter__(self) -> Iterator[Row]:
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
        fault = (
            f"{self.name} has {lack}. Its columns are: {listed}. Choose one with --{role}-column"
        )
        if self.format not in ("csv", "xlsx"):
            raise OlidError(f"{fault}.")
        raise UnclearHeader(f"{fault}. If these are wrong, remove any title above the header.")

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
            return self.path("text", chosen, TEXT_COLUMNS)
        holders = {k for row in self.sample for k, v in row.items() if isinstance(v, dict | list)}
        holders -= {k for row in self.sample for k, v in row.items() if isinstance(v, str)}
        usual = [name for name in self.columns if is_usual_for_text(name) and name not in holders]
        found = _find(TEXT_COLUMNS, usual)
        if found is None:
            inner = [x for x in self._nested_texts() if is_usual_for_text(x.rpartition(".")[2])]
            return inner[0] if len(inner) == 1 else self.column("text", None, ())
        if others := [name for name in usual if name != found]:
            logger.warning(
                "The posts of %s are taken from %r, not %r. --text-column chooses another.",
                *(self.name, found, others[0]),
            )
        return found

    def text(self, row: Row, column: str) -> str:
        """A row's post; a missing one is blank."""
        value = value_at(row[1], column)
        if isinstance(value, str):
            return value
        # A spreadsheet turns a post such as "100" into a number.
        if value is None or self.format == "xlsx":
            return as_text(value)
        raise BadRow(
            f"{self.place(row[0])}: {column!r} holds {value!r:.60}, which is not text. "
            "Correct it, or choose another column with --text-column."
        )

    def _nested_texts(self) -> list[str]:
        found = (pair for fields in self.sample for pair in nested_fields(fields))
        paths = dict.fromkeys(path for path, value in found if isinstance(value, str))
        columns = set(self.columns)
        return [path for path in paths if path not in columns]


def distinct_columns(columns: list[str], name: str) -> list[str]:
    for column, count in Counter(columns).items():
        if count > 1:
            raise OlidError(
                f"{name} has {count} columns named {column!r}. Give each a name of its own."
            )
    return columns


def header_columns(header: list[str], name: str) -> list[str]:
    """The names in a header row, less the empty cells that pad its end."""
    while header and not header[-1].strip():
        header.pop()
    return distinct_columns(header, name)


def _find(names: Iterable[str], columns: Sequence[str]) -> str | None:
    for name in names:
        if name in columns:
            return name
        for column in columns:
            if plain_name(column) == plain_name(name):
                return column
    return None
