"""Streams a user's file, in any supported format, as rows whose values are left unchanged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from olid_hf.errors import OlidError
from olid_hf.files.delimited import read_delimited
from olid_hf.files.json_rows import read_json, read_json_lines
from olid_hf.files.packing import unpacked_name
from olid_hf.files.plain_lines import read_lines, table_format
from olid_hf.files.rows import Rows
from olid_hf.files.source import BadRows, Source
from olid_hf.files.text_lines import TextLines, encoding_name

FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".txt": "lines",
    "": "lines",
}
BINARY_FORMATS = ("parquet", "xlsx")


def format_of_name(path: Path) -> str | None:
    """What a file's name says that it holds. A text format may be packed, as in `posts.csv.gz`."""
    inner = unpacked_name(path)
    file_format = FORMAT_OF_SUFFIX.get(inner.suffix.lower())
    return None if inner != path and file_format in BINARY_FORMATS else file_format


def read_rows(
    path: str | Path,
    encoding: str = "utf-8",
    file_format: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    text_column: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    no_header: bool = False,
    skip_bad_rows: bool = False,
) -> Rows:
    """Open a file, or standard input for "-".

    Args:
        columns: The names of the columns of a CSV that has no header.
        text_column: If the user chose one, it helps to find the header, or a JSON file's list.
        sheet: The name of a workbook's sheet; by default the first that has a column of posts.
        skip_rows: How many lines, or rows of a sheet, stand above the header.
        no_header: The table's first row is data. Its columns are then `column_1` and so on, or
            `text` if it has only one.
        skip_bad_rows: Log each row that cannot be read and go on, instead of stopping.
    """
    bad_rows = BadRows(skip_bad_rows)
    source = Source(Path(path), encoding, text_column, sheet, skip_rows, bad_rows, no_header)
    if not source.is_piped and (source.path.is_dir() or not source.path.exists()):
        raise OlidError(f"There is no file {source.name}. Check the path.")
    if skip_rows < 0:
        raise OlidError(f"The number of rows to skip cannot be {skip_rows}. Give 0 or more.")
    is_utf8 = encoding_name(encoding) in ("utf-8", "ascii")
    chosen = file_format or _format_of(source)
    if sheet is not None and chosen != "xlsx":
        raise OlidError(f"{source.name} is not a workbook, so it has no sheets. Leave out --sheet.")

    rows = _read(source, chosen, columns, is_guessed=file_format is None)
    rows.size_read = lambda: source.size_read
    # Excel takes a CSV with no mark for the computer's old encoding.
    rows.needs_mark |= chosen == "xlsx" or not is_utf8
    rows.has_header = chosen in ("csv", "tsv", "xlsx") and not (columns or no_header)
    return rows


def _format_of(source: Source) -> str | None:
    """Dumps such as `RC_2024-01.zst` have names that do not say that they are JSON."""
    if not source.live and not unpacked_name(source.path).suffix:
        first = next((line for line in TextLines(replace(source)) if line.strip()), "")
        if table_format(first) in ("json", "jsonl"):
            return "json"
    return format_of_name(source.path)


def _read(
    source: Source, file_format: str | None, columns: Sequence[str] | None, is_guessed: bool
) -> Rows:
    match file_format:
        case "csv" | "tsv":
            return read_delimited(source, columns, prefers_tabs=file_format == "tsv")
        case "jsonl":
            return read_json_lines(source)
        case "json":
            return read_json(source)
        case "lines":
            return read_lines(source, is_guessed)
        case "parquet":
            from olid_hf.files.parquet import read_parquet

            return read_parquet(source)
        case "xlsx":
            from olid_hf.files.workbook import read_workbook

            return read_workbook(source)
    raise OlidError(
        f"Cannot tell how to read {source.name}. "
        "Export or unpack its posts as .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt."
    )


def read_texts(
    path: str | Path, text_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[str]:
    """Each row's post. One that is missing is blank."""
    rows = read_rows(path, encoding, text_column=text_column)
    column = rows.text_column(text_column)
    return (rows.text(row, column) or "" for row in rows)
