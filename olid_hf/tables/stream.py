"""A user's rows, whatever their format, and finding the column that holds the posts."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits
from olid_hf.tables.headers import (
    NO_HEADER,
    SKIP_TITLE,
    TEXT_COLUMNS,
    is_usual_for_text,
    plain_name,
)
from olid_hf.tables.source import BadRow, BadRows, is_undecoded
from olid_hf.tables.values import as_text, joined_text, nested_fields, value_at

logger = logging.getLogger(__name__)

NumberedRow = tuple[int, dict[str, Any]]
ANOTHER_COLUMN = Remedy("If the posts are in another column", "text_column")
_MOST_LISTED = 50
_WORDS_OF_A_POST = 3
_ROWS_FOR_CHOOSING = 200
_START_OF_POST = 200
# The start of a word. Chinese and Japanese have no spaces, so each of their signs counts as one.
_WORD = re.compile(r"(?<!\S)[^\w\s]*[^\W\d_]|[\u3040-\u9fff]")
# Digits and slashes mark numbers, dates, ids and links.
_NOT_IN_WORDS = re.compile(r"\d|/")
_ABSENT = object()
# A spreadsheet saves one of these in place of a post that it took for a formula.
_SPREADSHEET_ERRORS = frozenset(
    ["#NAME?", "#VALUE!", "#REF!", "#N/A", "#NULL!", "#NUM!", "#DIV/0!", "#SPILL!", "#ERROR!"]
)
# This does not match 0, which is what pandas calls a column that has no name.
_ID_OR_DATE = re.compile(r"(?!0$)\d[\d\WTZ]*")


@dataclass
class RowStream:
    """Iterates once over (line number, {column: value}).

    Attributes:
        unread: The rows that have not been iterated over yet.
        format: "csv" for any delimited text, "lines", "jsonl", "json", "parquet" or "xlsx".
        live: The rows come through a pipe, so the next may take any time to arrive.
        sample: Some rows, to show which fields are nested in others.
        within: The path of the list that holds the rows, in a JSON document that has more.
        separator: The character between a CSV's fields.
        needs_mark: A CSV of these rows needs a byte-order mark, for Excel to open it as UTF-8.
        has_header: The columns' names were taken from a table's first row.
        size_read: About how many characters the rows so far have held, in all their columns.
        arrow: A Parquet file's `ArrowTable`, which has its columns in their own types.
    """

    name: str
    columns: list[str]
    unread: Iterator[NumberedRow]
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
        return self.unread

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
        """The column for a role such as "label": the user's choice, or else one named as usual."""
        found = self.find_column(*usual) if chosen is None else self.find_column(chosen)
        if found is not None:
            return found
        lack = f"no obvious {role} column" if chosen is None else f"no column {chosen!r}"
        names = [*self.columns, *(self._nested_texts() if role == "text" else ())]
        listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED])
        raise OlidError(
            f"{self.name} has {lack}. Its columns are: {listed}.",
            Remedy("To choose one", f"{role}_column"),
            *([NO_HEADER, SKIP_TITLE] if self.has_header else []),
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
        """The column or nested field of posts: the user's choice, or else the obvious one."""
        if chosen is not None:
            path = self.path("text", chosen, TEXT_COLUMNS)
            if self.has_header and len(path.split()) >= _WORDS_OF_A_POST:
                doubt = f"{self.name}: {path[:60]!r} names a column, so it is not judged."
                logger.warning(OlidError(doubt, NO_HEADER))
            return path
        usual = [name for name in self.columns if is_usual_for_text(name)]
        values = {name: [row[name] for row in self.sample if name in row] for name in usual}
        flat = [name for name in usual if not _is_only_nested(values[name])]
        in_parts = [name for name in usual if any(map(joined_text, values[name]))]
        usual = self._columns_with_posts(flat or in_parts)
        found = _find(TEXT_COLUMNS, usual)
        if found is None:
            inner = [x for x in self._nested_texts() if is_usual_for_text(x.rpartition(".")[2])]
            return inner[0] if len(inner) == 1 else self.column("text", None, ())
        # In a row such as `17,comment,you idiot`, the usual name is only the kind of post.
        if self.has_header and _ID_OR_DATE.fullmatch(self.columns[0].strip()):
            raise OlidError(
                f"{self.name} starts with {self.columns[0]!r}, an odd name for a column.",
                NO_HEADER,
                Remedy("Otherwise", "text_column", found),
            )
        if others := [name for name in usual if name != found]:
            logger.warning(
                OlidError(
                    f"The posts of {self.name} are taken from {found!r}, not {others[0]!r}.",
                    ANOTHER_COLUMN,
                )
            )
        return found

    def text(self, row: NumberedRow, column: str) -> str | None:
        """A row's post, or None if the row lacks it. An empty cell or a null is a blank post."""
        value = value_at(row[1], column, _ABSENT)
        if value is _ABSENT:
            return None
        if isinstance(value, str):
            is_error = value in _SPREADSHEET_ERRORS and self.format != "lines"
            return None if is_error or (self.bad_rows.undecoded and is_undecoded(value)) else value
        # A spreadsheet turns a post such as "100" into a number.
        if value is None or self.format == "xlsx":
            return as_text(value)
        if (text := joined_text(value)) is not None:
            return text
        raise BadRow(
            f"{self.place(row[0])}: {column!r} holds {value!r:.60}, which is not text.",
            ANOTHER_COLUMN,
        )

    def _columns_with_posts(self, usual: list[str]) -> list[str]:
        """Those of the columns with usual names whose values look like posts.

        Names such as `review` and `post` are also given to ratings and links. If only a column of
        another name looks like posts, the user is asked to choose.
        """
        if not usual or len(self.columns) == 1:
            return usual
        cells: dict[str, list[str]] = {name: [] for name in self.columns}
        for fields in self._first_rows():
            for name, value in fields.items():
                text = joined_text(value) if isinstance(value, list | dict) else as_text(value)
                if text := (text or "")[:_START_OF_POST].strip():
                    cells[name].append(text)
        # A stream shows only its first row, and one blank post says nothing about a column.
        if likely := [x for x in usual if _may_be_posts(x, cells[x], if_blank=self.live)]:
            return likely
        words = {
            name: sum(_count_words(x) >= _WORDS_OF_A_POST for x in cells[name]) for name in cells
        }
        if not words[wordiest := max(words, key=words.__getitem__)]:
            return usual
        is_data = self.has_header and any(name in cells[name] for name in usual)
        found = _find(TEXT_COLUMNS, usual) or usual[0]
        held = f"values such as {cells[found][0][:60]!r}" if cells[found] else "only blanks"
        raise OlidError(
            f"{self.name} has no obvious text column: {found!r} starts with {held}, not posts.",
            NO_HEADER
            if is_data
            else Remedy(f"If the posts are in {wordiest[:60]!r}", "text_column", wordiest),
            Remedy("Otherwise", "text_column"),
        )

    def _first_rows(self) -> Sequence[dict[str, Any]]:
        """Peek at the first rows. They stay in the stream, as does any error that follows them."""
        if self.arrow:
            return self.arrow.first_rows(_ROWS_FOR_CHOOSING)
        if self.sample:
            return self.sample[:_ROWS_FOR_CHOOSING]
        first, most_size = [], self.size_read() + limits.MOST_SIZE_GATHERED
        try:
            for row in islice(self.unread, 1 if self.live else _ROWS_FOR_CHOOSING):
                first.append(row)
                if self.size_read() > most_size:
                    break
        except OlidError as error:
            self.unread = _raising(error)
        self.unread = chain(first, self.unread)
        return [fields for _, fields in first]

    def _nested_texts(self) -> list[str]:
        """The paths of the nested fields that hold text in the sample."""
        found = (pair for fields in self.sample for pair in nested_fields(fields))
        paths = dict.fromkeys(path for path, value in found if isinstance(value, str))
        columns = set(self.columns)
        return [path for path in paths if path not in columns]


def _raising(error: Exception) -> Iterator[NumberedRow]:
    """An iterator that raises the error once it is reached."""
    yield from ()
    raise error


def _count_words(text: str) -> int:
    return len(_WORD.findall(text))


def _may_be_posts(name: str, cells: list[str], if_blank: bool) -> bool:
    """Posts have several words, or else are mostly different words, unlike codes and kinds."""
    # A name that is also a value, such as "text" for a kind of message, is itself data.
    if "text" in plain_name(name) and name not in cells:
        return True
    different_words = {x for x in cells if x != name and not _NOT_IN_WORDS.search(x)}
    return (
        any(_count_words(x) > 1 for x in cells)
        or 2 * len(different_words) > len(cells)
        or (if_blank and not cells)
    )


def _is_only_nested(values: list[Any]) -> bool:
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
