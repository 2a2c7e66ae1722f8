"""Opens a user's file in any supported format, as a stream of rows with unchanged values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables.delimited import read_delimited, read_lines, table_format
from olid_hf.tables.json_rows import read_json_document, read_json_lines
from olid_hf.tables.source import BadRows, Source, encoding_name, text_lines, unpacked_name
from olid_hf.tables.stream import RowStream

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
    """The format that a file's name says. Only text may be compressed, as in `posts.csv.gz`."""
    inner = unpacked_name(path)
    file_format = FORMAT_OF_SUFFIX.get(inner.suffix.lower())
    return None if inner != path and file_format in BINARY_FORMATS else file_format


def read_rows(
    path: str | Path,
    encoding: str = "utf-8",
    file_format: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    skip_bad_rows: bool = False,
    **options: Any,
) -> RowStream:
    """Open a file, or standard input for "-".

    Args:
        columns: The names of the columns of a CSV that has no header.
        skip_bad_rows: Log each row that cannot be read and go on, instead of stopping.
        options: Further fields of `Source`, such as `text_column`, `sheet` and `skip_rows`.
    """
    source = Source(Path(path), encoding, bad_rows=BadRows(skip_bad_rows), **options)
    if not source.is_piped and (source.path.is_dir() or not source.path.exists()):
        raise OlidError(f"There is no file {source.name}. Check the path.")
    if source.skip_rows < 0:
        raise OlidError(f"The number of rows to skip cannot be {source.skip_rows}. Give 0 or more.")
    is_utf8 = encoding_name(encoding) in ("utf-8", "ascii")
    chosen = file_format or _guess_format(source)
    if source.sheet is not None and chosen != "xlsx":
        raise OlidError(
            f"{source.name} is not a workbook, so it has no sheets.",
            Remedy("To read it", "sheet", False),
        )

    rows = _read(source, chosen, columns, is_guessed=file_format is None)
    rows.size_read = lambda: source.size_read
    # These probably came from Excel, which opens a CSV as UTF-8 only if it has a byte-order mark.
    rows.needs_mark |= chosen == "xlsx" or not is_utf8
    rows.has_header = chosen in ("csv", "tsv", "xlsx") and not (columns or source.no_header)
    return rows


def _guess_format(source: Source) -> str | None:
    """The format by the file's name, or its first line for a dump such as `RC_2024-01.zst`."""
    if not source.live and not unpacked_name(source.path).suffix:
        first = next((line for line in text_lines(replace(source)) if line.strip()), "")
        if table_format(first) in ("json", "jsonl"):
            return "json"
    return format_of_name(source.path)


def _read(
    source: Source, file_format: str | None, columns: Sequence[str] | None, is_guessed: bool
) -> RowStream:
    match file_format:
        case "csv" | "tsv":
            return read_delimited(source, columns, prefers_tabs=file_format == "tsv")
        case "jsonl":
            return read_json_lines(source)
        case "json":
            return read_json_document(source)
        case "lines":
            return read_lines(source, is_guessed)
        case "parquet":
            from olid_hf.tables.parquet import read_parquet

            return read_parquet(source)
        case "xlsx":
            from olid_hf.tables.workbook import read_workbook

            return read_workbook(source)
    raise OlidError(
        f"Cannot tell how to read {source.name}. "
        "Export or unpack its posts as .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt."
    )


def read_texts(
    path: str | Path, text_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[str]:
    """Each row's post, or an empty string where it is missing."""
    rows = read_rows(path, encoding, text_column=text_column)
    column = rows.text_column(text_column)
    return (rows.text(row, column) or "" for row in rows)
