"""Opens a user's file in any supported format, as a stream of rows with unchanged values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from olid_hf.errors import OlidError, Remedy
from olid_hf.tables import limits
from olid_hf.tables.delimited import read_delimited, read_lines, table_format
from olid_hf.tables.json_rows import read_json_document, read_json_lines
from olid_hf.tables.source import BadRows, Quotes, Source, TextLines, encoding_name, unpacked_name
from olid_hf.tables.stream import NumberedRow, RowStream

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
    quotes: Quotes | None = None,
) -> RowStream:
    """Open a file, or standard input for "-".

    Args:
        columns: The names of the columns of a CSV that has no header.
        text_column: If the user chose one, it helps to find the header, or a JSON file's list.
        sheet: The name of a workbook's sheet; by default the first that has a column of posts.
        skip_rows: How many lines, or rows of a sheet, stand above the header.
        no_header: The table's first row is data. Its columns are then `column_1` and so on, or
            `text` if it has only one.
        skip_bad_rows: Log each row that cannot be read and go on, instead of stopping.
        quotes: In a CSV or TSV, "literal" reads every quote as part of the text, and "csv" as
            the format has it. By default they are as "csv", unless they seem to join rows.
    """
    bad_rows = BadRows(skip_bad_rows)
    source = Source(
        Path(path), encoding, text_column, sheet, skip_rows, bad_rows, no_header, quotes
    )
    if not source.is_piped and (source.path.is_dir() or not source.path.exists()):
        raise OlidError(f"There is no file {source.name}. Check the path.")
    if skip_rows < 0:
        raise OlidError(f"The number of rows to skip cannot be {skip_rows}. Give 0 or more.")
    is_utf8 = encoding_name(encoding) in ("utf-8", "ascii")
    chosen = file_format or _format_of(source)
    if sheet is not None and chosen != "xlsx":
        raise OlidError(
            f"{source.name} is not a workbook, so it has no sheets.",
            Remedy("To read it", "sheet", False),
        )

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
    """Each row's post. One that is missing is blank."""
    rows = read_rows(path, encoding, text_column=text_column)
    column = rows.text_column(text_column)
    return (rows.text(row, column) or "" for row in rows)


_MOST_WAITING = 2048
_SECONDS_BETWEEN_LOOKS = 0.1


def live_rows(rows: RowStream, is_stopped: Callable[[], bool]) -> Iterator[NumberedRow | None]:
    """Each row, and None whenever no other is waiting. Once stopped, only those already read."""
    waiting: Queue[NumberedRow | Exception | None] = Queue(_MOST_WAITING)

    def read() -> None:
        size_when_empty = 0
        try:
            for row in rows:
                waiting.put(row)
                if rows.size_read() - size_when_empty > limits.MOST_SIZE_GATHERED:
                    waiting.join()
                    size_when_empty = rows.size_read()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    def arrivals() -> Iterator[NumberedRow | Exception | None]:
        while not is_stopped():
            with suppress(Empty):
                yield waiting.get(timeout=_SECONDS_BETWEEN_LOOKS)
                waiting.task_done()
        yield from [waiting.get() for _ in range(waiting.qsize())]

    Thread(target=read, daemon=True).start()
    for item in arrivals():
        # The signal that stops us may also cut off the program that writes the stream.
        if item is None or (isinstance(item, Exception) and is_stopped()):
            return
        if isinstance(item, Exception):
            yield None
            raise item
        yield item
        if waiting.empty():
            yield None
