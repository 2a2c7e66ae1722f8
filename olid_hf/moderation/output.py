"""Sends labelled rows to a file or a stream, in the chosen format."""

import csv
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from olid_hf.errors import OlidError
from olid_hf.files.column_names import ID_COLUMNS
from olid_hf.files.nesting import value_at
from olid_hf.files.reading import BINARY_FORMATS, FORMAT_OF_SUFFIX, format_of_name, read_rows
from olid_hf.files.rows import Rows
from olid_hf.files.source import STANDARD_INPUT
from olid_hf.files.text_lines import BYTE_ORDER_MARK
from olid_hf.files.values import as_text
from olid_hf.files.writing import (
    Batches,
    draft_of,
    escape_formula,
    surveyed,
    text_file,
    write_csv,
    write_json_array,
    write_jsonl,
)
from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.columns import AddedColumns
from olid_hf.moderation.counts import Counts
from olid_hf.moderation.labelling import Labelled, Labelling

WRITTEN_SUFFIXES = {suffix for suffix, kind in FORMAT_OF_SUFFIX.items() if kind != "lines"}


def label_file(
    source: str | Path,
    output: str | Path,
    classifier: Classifier | None = None,
    *,
    text_column: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    skip_rows: int = 0,
    no_header: bool = False,
    skip_bad_rows: bool = False,
    subtask: str | None = None,
    threshold: float | None = None,
    explain: bool = False,
    spans: bool = False,
    censor: bool = False,
    escape_formulas: bool = True,
    progress: Callable[[int], object] = lambda rows: None,
) -> Counts:
    """Do what `olid-hf predict --input source --output output` does.

    Args:
        classifier: Give it a policy to get the columns `action` and `rule`.
        progress: Called after each batch with the number of rows so far.

    Returns:
        A `Counter` of the rows with each label, and of those that were skipped as "blank",
        "missing", "too long" or "language". It also has the attributes `not_english`, `actions`
        and `bad_rows`.
    """
    output = Path(output)
    check_output(output, source, {})
    rows = read_rows(
        source,
        encoding,
        text_column=text_column,
        sheet=sheet,
        skip_rows=skip_rows,
        no_header=no_header,
        skip_bad_rows=skip_bad_rows,
    )
    file_format, column = format_of(output, rows), rows.text_column(text_column)
    classifier = classifier or Classifier()
    labelling = Labelling(classifier, rows, column, subtask, threshold, explain, spans, censor)

    def batches() -> Iterator[list[Labelled]]:
        for batch in labelling:
            yield batch
            progress(labelling.counts.total())

    save(labelling, batches(), output, file_format, escape_formulas)
    return labelling.counts


def format_of(output: Path, rows: Rows | None = None) -> str:
    """A `.json` name gets an array if the rows came in one, and JSON Lines otherwise."""
    file_format = format_of_name(output)
    if file_format is None or file_format == "lines":
        raise OlidError(
            f"Cannot tell how to write {output}. "
            "End its name with .csv, .tsv, .xlsx, .json, .jsonl or .parquet, or give --format."
        )
    is_array = rows is not None and rows.format == "json"
    return "jsonl" if file_format == "json" and not is_array else file_format


def check_output(output: Path, source: str | Path | None, others: Mapping[Path, str]) -> None:
    """Refuse to replace the input, or any of `others`, which say what each file is."""
    if not output.exists():
        return
    if not output.is_file():
        raise OlidError(f"{output} is not an ordinary file. Give the name of a file to write.")
    if role := _role_of(output.stat(), source, others):
        raise OlidError(f"{output} is {role}. Give the output another name.")


def check_redirection(
    stream: TextIO, source: str | Path | None, others: Mapping[Path, str]
) -> None:
    """Rows that `>>` adds to the input would be read in their turn, without end."""
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError):
        return
    if stat.S_ISREG(status.st_mode) and (role := _role_of(status, source, others)):
        raise OlidError(f"The output is redirected into {role}. Send it to another file.")


def _role_of(
    written: os.stat_result, source: str | Path | None, others: Mapping[Path, str]
) -> str | None:
    files: list[tuple[str | Path | int, str]] = list(others.items())
    if source is not None:
        files.append((0 if str(source) == STANDARD_INPUT else source, "the input"))
    for file, role in files:
        if os.path.exists(file) and os.path.samestat(os.stat(file), written):
            return role
    return None


def save(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    path: Path,
    file_format: str,
    escape_formulas: bool,
) -> None:
    if file_format in BINARY_FORMATS:
        write = _write_parquet if file_format == "parquet" else _write_workbook
        with draft_of(path) as draft:
            write(labelling, batches, draft)
    else:
        with text_file(path) as stream:
            write_text(labelling, batches, stream, file_format, escape_formulas)


def write_text(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    stream: TextIO,
    file_format: str,
    escape_formulas: bool,
) -> None:
    """Write "json", "jsonl", "csv" or "tsv"."""
    rows, is_json = labelling.rows, file_format in ("json", "jsonl")
    added = AddedColumns(labelling, flat=not is_json)
    if is_json:
        write = write_jsonl if file_format == "jsonl" else write_json_array
        return write(_records(added, batches), stream)
    # The spreadsheet that saved the input needs the same separator and mark to open the output.
    separator = "\t" if file_format == "tsv" else rows.separator if rows.separator in ";|" else ","
    with _as_table(rows, added, batches, survey=rows.ragged) as (own, records):
        if rows.needs_mark and not stream.isatty():
            stream.write(BYTE_ORDER_MARK)
        write_csv(records, [*own, *added.names], stream, separator, escape_formulas)


def write_submission(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    stream: TextIO,
    id_column: str | None,
    escape_formulas: bool,
) -> None:
    """OffensEval's format: `id,label` for one level, with no header."""
    column = labelling.rows.path("id", id_column, ID_COLUMNS)
    writer = csv.writer(stream, lineterminator="\n")
    for batch in batches:
        for row in batch:
            row_id = as_text(value_at(row.fields, column))
            label = row.prediction.label(labelling.level)
            writer.writerow([escape_formula(row_id) if escape_formulas else row_id, label])
        stream.flush()


def _write_parquet(labelling: Labelling, batches: Iterable[list[Labelled]], path: Path) -> None:
    from olid_hf.files.parquet import write_beside, write_parquet

    rows, added = labelling.rows, AddedColumns(labelling, flat=True)
    if rows.arrow:
        rows.arrow.converted = [rows.holder_of(labelling.text_column)]
        results = ((row.line, added.values(row)) for row in chain.from_iterable(batches))
        return write_beside(rows.arrow, results, added.types, path)
    is_typed = rows.ragged or rows.format == "xlsx"
    with _as_table(rows, added, batches, survey=is_typed) as (own, records):
        write_parquet(records, own | added.types, path)


def _write_workbook(labelling: Labelling, batches: Iterable[list[Labelled]], path: Path) -> None:
    from olid_hf.files.workbook import write_workbook

    rows, added = labelling.rows, AddedColumns(labelling, flat=True)
    with _as_table(rows, added, batches, survey=rows.ragged) as (own, records):
        write_workbook(records, [*own, *added.names], path)


def _records(added: AddedColumns, batches: Iterable[list[Labelled]]) -> Batches:
    return (list(map(added.record, batch)) for batch in batches)


@contextmanager
def _as_table(
    rows: Rows, added: AddedColumns, batches: Iterable[list[Labelled]], survey: bool
) -> Iterator[tuple[dict[str, str], Batches]]:
    """The input's columns with their types, and the records. A survey reads every row first."""
    known = dict.fromkeys(rows.columns, "string")
    if not survey:
        yield known, _records(added, batches)
        return
    with surveyed(_records(added, batches)) as (types, records):
        yield known | {name: types[name] for name in types if name not in added.types}, records
