"""Streams a user's file, in any supported format, as rows whose values are left unchanged."""

import codecs
import io
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import (
    TEXT_COLUMNS,
    is_usual_for_text,
    looks_like_a_header,
    plain_name,
)
from olid_hf.files.delimited import distinct_columns, parse_delimited

if TYPE_CHECKING:
    import pyarrow

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"
FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".txt": "lines",
    "": "lines",
}
_JSON_ROWS_FOR_COLUMNS = 1000

Row = tuple[int, dict[str, Any]]


@dataclass
class Rows:
    """Iterates once over (line number, {column: value}). Parquet counts rows instead of lines."""

    name: str
    columns: list[str]
    source: Iterator[Row]
    # JSON objects may bring keys that `columns` lacks, and values of any type.
    ragged: bool = False
    schema: "pyarrow.Schema | None" = None
    # The rows come through a pipe, so the next may be long in coming.
    live: bool = False

    def __iter__(self) -> Iterator[Row]:
        return self.source

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.schema is None else 'row'} {line}"

    def find_column(self, *names: str) -> str | None:
        """The first of `names` that is a column, whatever its case and spacing."""
        for name in names:
            if name in self.columns:
                return name
            for column in self.columns:
                if plain_name(column) == plain_name(name):
                    return column
        return None

    def column(self, role: str, chosen: str | None, usual: Sequence[str]) -> str:
        """The column that the user chose for a role, else one with a usual name."""
        found = self.find_column(*usual) if chosen is None else self.find_column(chosen)
        if found is not None:
            return found
        lack = f"no obvious {role} column" if chosen is None else f"no column {chosen!r}"
        listed = ", ".join(repr(column[:60]) for column in self.columns[:50])
        raise OlidError(
            f"{self.name} has {lack}. Its columns are: {listed}. Choose one with --{role}-column; "
            "if these are not its columns, make the first line name them: remove any title above."
        )

    def text_column(self, chosen: str | None = None) -> str:
        found = self.column("text", chosen, TEXT_COLUMNS)
        others = [one for one in self.columns if one != found and is_usual_for_text(one)]
        if chosen is None and others:
            logger.warning(
                "The posts of %s are taken from %r, not %r. --text-column chooses another.",
                *(self.name, found, others[0]),
            )
        return found

    def text(self, row: Row, column: str) -> str:
        """A row's post; a missing one is blank."""
        value = row[1].get(column)
        if isinstance(value, str):
            return value
        if value is None:
            return ""
        raise OlidError(
            f"{self.place(row[0])}: {column!r} holds {value!r:.60}, which is not text. "
            "Correct it, or choose another column with --text-column."
        )


def read_rows(
    path: str | Path,
    encoding: str = "utf-8",
    file_format: str | None = None,
    columns: Sequence[str] | None = None,
) -> Rows:
    """Open a file, or standard input for "-". `columns` names those of a CSV with no header."""
    path = Path(path)
    piped = str(path) == STANDARD_INPUT
    name = "standard input" if piped else str(path)
    if not piped and (path.is_dir() or not path.exists()):
        raise OlidError(f"There is no file {name}. Check the path.")

    is_guessed = file_format is None
    file_format = file_format or FORMAT_OF_SUFFIX.get(path.suffix.lower())
    if file_format == "parquet":
        return _parquet_rows(io.BytesIO(sys.stdin.buffer.read()) if piped else path, name)
    lines = _lines(sys.stdin.fileno() if piped else path, name, encoding)
    live = piped or not path.is_file()
    if file_format in ("csv", "tsv"):
        return Rows(name, *parse_delimited(lines, name, columns, live), live=live)
    if file_format == "jsonl":
        objects = _json_objects(lines, name)
        # A live stream must not wait for more rows.
        first = list(islice(objects, 1 if live else _JSON_ROWS_FOR_COLUMNS))
        if not first:
            raise OlidError(f"{name} is empty.")
        keys = dict.fromkeys(key for _, fields in first for key in fields)
        return Rows(name, list(keys), chain(first, objects), ragged=True, live=live)
    if file_format == "lines":
        if is_guessed:
            lines = _warning_of_a_table(lines, name)
        posts = ({"text": line.rstrip("\r\n")} for line in lines)
        return Rows(name, ["text"], enumerate(posts, 1), live=live)
    raise OlidError(
        f"Cannot tell how to read {name}. Save it as .csv, .tsv, .jsonl, .parquet or .txt."
    )


def read_texts(
    path: str | Path, text_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[str]:
    """Each row's post, blank ones included."""
    rows = read_rows(path, encoding)
    column = rows.text_column(text_column)
    return (rows.text(row, column) for row in rows)


def _lines(source: Path | int, name: str, encoding: str) -> Iterator[str]:
    count = 0
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with open(source, encoding=codec, newline="", closefd=isinstance(source, Path)) as file:
            for count, line in enumerate(file, 1):  # noqa: B007
                yield line
    except LookupError:
        raise OlidError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            count += error.object[: error.start].count(b"\n")
        raise OlidError(
            f"{name}, line {count + 1}: this is not {encoding} text. "
            "Give the file's encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None


def _warning_of_a_table(lines: Iterator[str], name: str) -> Iterator[str]:
    """A pipe has no name to tell its format, and spreadsheets save tables as .txt."""
    for first in islice(lines, 1):
        is_json = first.startswith('{"')
        if is_json or looks_like_a_header(first):
            logger.warning(
                "Each line of %s is read as one post, but it looks like a table. "
                "If it is, add --input-format %s.",
                name,
                "jsonl" if is_json else "csv",
            )
        yield first
    yield from lines


def _json_objects(lines: Iterator[str], name: str) -> Iterator[Row]:
    advice = 'Each line must be one whole JSON object, such as {"text": "a post"}.'
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise OlidError(f"{name}, line {number}: broken JSON ({reason}). {advice}") from None
        if not isinstance(fields, dict):
            raise OlidError(f"{name}, line {number}: not a JSON object. {advice}")
        yield number, fields


def _parquet_rows(source: Path | io.BytesIO, name: str) -> Rows:
    import pyarrow.parquet

    def damaged(error: Exception) -> OlidError:
        return OlidError(f"{name} is not a whole Parquet file ({error}). Export it again.")

    def records() -> Iterator[dict[str, Any]]:
        try:
            with file:
                for batch in file.iter_batches(batch_size=1024, use_threads=False):
                    yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged(error) from None
        except (OverflowError, ValueError) as error:
            raise OlidError(
                f"{name} holds a value that Python cannot ({error}). Export that column as text."
            ) from None

    try:
        # Without these settings a whole row group, often the whole file, is held in memory.
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20)
    except pyarrow.ArrowException as error:
        raise damaged(error) from None
    schema = file.schema_arrow
    return Rows(name, distinct_columns(schema.names, name), enumerate(records(), 1), schema=schema)
