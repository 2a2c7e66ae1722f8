"""Sends labelled rows to a file or a stream, in the chosen format."""

import csv
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from olid_hf.errors import OlidError
from olid_hf.files.column_names import ID_COLUMNS
from olid_hf.files.reading import FORMAT_OF_SUFFIX, STANDARD_INPUT, read_rows
from olid_hf.files.writing import (
    Batches,
    as_text,
    escape_formula,
    surveyed,
    write_csv,
    write_jsonl,
    write_parquet,
)
from olid_hf.inference.classifier import Classifier
from olid_hf.moderation.columns import AddedColumns
from olid_hf.moderation.labelling import Labelled, Labelling
from olid_hf.saving import staged

WRITTEN_SUFFIXES = {suffix for suffix, kind in FORMAT_OF_SUFFIX.items() if kind != "lines"}


def label_file(
    source: str | Path,
    output: str | Path,
    classifier: Classifier | None = None,
    *,
    text_column: str | None = None,
    encoding: str = "utf-8",
    subtask: str | None = None,
    threshold: float | None = None,
    explain: bool = False,
    escape_formulas: bool = True,
    progress: Callable[[int], object] = lambda rows: None,
) -> Counter[str]:
    """Do what `olid-hf predict --input source --output output` does.

    Args:
        progress: Called after each batch with the number of rows so far.

    Returns:
        The number of rows with each label, and of those that were "blank" or "too long".
    """
    output = Path(output)
    check_output(output, source)
    file_format = format_of(output)
    rows = read_rows(source, encoding)
    column = rows.text_column(text_column)
    labelling = Labelling(classifier or Classifier(), rows, column, subtask, threshold, explain)

    def batches() -> Iterator[list[Labelled]]:
        for batch in labelling:
            yield batch
            progress(labelling.counts.total())

    if file_format == "parquet":
        save_parquet(labelling, batches(), output)
    else:
        with text_file(output) as stream:
            write_text(labelling, batches(), stream, file_format, escape_formulas)
    return labelling.counts


def format_of(output: Path) -> str:
    if output.suffix.lower() not in WRITTEN_SUFFIXES:
        raise OlidError(
            f"Cannot tell how to write {output}. "
            "End its name with .csv, .tsv, .jsonl or .parquet, or give --format."
        )
    return FORMAT_OF_SUFFIX[output.suffix.lower()]


def check_output(output: Path, source: str | Path | None) -> None:
    if not output.exists():
        return
    if not output.is_file():
        raise OlidError(f"{output} is not an ordinary file. Give the name of a file to write.")
    read = 0 if str(source) == STANDARD_INPUT else source
    if read is not None and os.path.exists(read) and os.path.samefile(read, output):
        raise OlidError(f"{output} is the input. Give the output another name.")


@contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    # Half an emoji has no UTF-8, so it is written as JSON would write it.
    with (
        staged(path.resolve()) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream


def write_text(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    stream: TextIO,
    file_format: str,
    escape_formulas: bool,
) -> None:
    """Write "jsonl", "csv" or "tsv"."""
    added = AddedColumns(labelling, flat=file_format != "jsonl")
    if file_format == "jsonl":
        return write_jsonl(_records(added, batches), stream)
    with _as_table(labelling, added, batches) as (own, records):
        delimiter = "\t" if file_format == "tsv" else ","
        write_csv(records, [*own, *added.names], stream, delimiter, escape_formulas)


def save_parquet(labelling: Labelling, batches: Iterable[list[Labelled]], path: Path) -> None:
    import pyarrow

    added, schema = AddedColumns(labelling, flat=True), labelling.rows.schema
    with staged(path.resolve()) as draft, _as_table(labelling, added, batches) as (own, records):
        schema = pyarrow.schema(own.items()) if schema is None else schema
        # The metadata is where pandas keeps its index and its own types.
        schema = pyarrow.schema([*schema, *added.arrow_fields()], schema.metadata)
        write_parquet(records, schema, draft)


def write_submission(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    stream: TextIO,
    id_column: str | None,
    escape_formulas: bool,
) -> None:
    """OffensEval's format: `id,label` for one level, with no header."""
    column = labelling.rows.column("id", id_column, ID_COLUMNS)
    writer = csv.writer(stream, lineterminator="\n")
    for batch in batches:
        for row in batch:
            row_id = as_text(row.fields.get(column))
            label = row.prediction.label(labelling.level)
            writer.writerow([escape_formula(row_id) if escape_formulas else row_id, label])
        stream.flush()


def _records(added: AddedColumns, batches: Iterable[list[Labelled]]) -> Batches:
    return (list(map(added.record, batch)) for batch in batches)


@contextmanager
def _as_table(
    labelling: Labelling, added: AddedColumns, batches: Iterable[list[Labelled]]
) -> Iterator[tuple[dict[str, str], Batches]]:
    """All the input's columns with their types, and the records."""
    if not labelling.rows.ragged:
        yield dict.fromkeys(labelling.rows.columns, "string"), _records(added, batches)
        return
    with surveyed(_records(added, batches)) as (types, records):
        yield {name: kind for name, kind in types.items() if name not in added.names}, records
