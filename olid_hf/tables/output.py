"""Adds our columns to labelled rows, and writes them in the chosen format."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from olid_hf.errors import OlidError, Remedy
from olid_hf.heads import LEVELS, column_of
from olid_hf.inference.classifier import Classifier
from olid_hf.tables.headers import ID_COLUMNS
from olid_hf.tables.labelling import Counts, Labelled, Labelling
from olid_hf.tables.reading import BINARY_FORMATS, format_of_name, read_rows
from olid_hf.tables.source import BYTE_ORDER_MARK, STANDARD_INPUT, Quotes
from olid_hf.tables.values import as_text, value_at
from olid_hf.tables.writing import (
    Batches,
    draft_of,
    escape_formula,
    text_file,
    with_column_types,
    write_csv,
    write_json_array,
    write_jsonl,
)

# Goes before the names of our columns, if the input already has columns of those names.
PREFIX = "predicted_"
# Goes before a row's own key that clashes with one of our columns after they were named.
OWN_PREFIX = "input_"
_MODEL_FILES = ("config.json", "model*.safetensors", "model.onnx*", "tokenizer*.json", "vocab.json")
_WORD_TYPE = {"text": "string", "start": "int64", "end": "int64", "weight": "double"}
_STDIN, _STDOUT = 0, 1  # file descriptors


class _Column(NamedTuple):
    name: str
    kind: Any  # as `write_parquet` takes it, or None for a column that only JSON has
    read: Callable[[Labelled], Any]


class AddedColumns:
    """The columns that labelling adds: a `Prediction`'s fields, nested for JSON or `flat`.

    If the input already uses one of the main names, as a labelled file does, all get a prefix.
    Any other name, such as `categories`, gets one only if it is itself taken.
    """

    def __init__(self, labelling: Labelling, flat: bool) -> None:
        rows = labelling.rows
        main = list(_main_columns(labelling, flat))
        prefix = ""
        while rows.find_column(*(prefix + column.name for column in main)):
            prefix += PREFIX
        columns = [*main, *_further_columns(labelling, flat)]
        self.types: dict[str, Any] = {}
        for column in columns:
            name = prefix + column.name
            while name in self.types or rows.find_column(name):
                name = PREFIX + name
            self.types[name] = column.kind
        self.names = list(self.types)
        self._readers = [column.read for column in columns]

    def values(self, row: Labelled) -> dict[str, Any]:
        return {name: read(row) for name, read in zip(self.names, self._readers)}  # noqa: B905

    def record(self, row: Labelled) -> dict[str, Any]:
        """The row's own fields, then ours. A field that clashes with ours gets `OWN_PREFIX`."""
        record = row.fields | self.values(row)
        if len(record) < len(row.fields) + len(self.names):
            for key in filter(row.fields.__contains__, self.names):
                name = key
                while name in record:
                    name = OWN_PREFIX + name
                record[name] = row.fields[key]
        return record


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
    quotes: Quotes | None = None,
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
    output, classifier = Path(output), classifier or Classifier()
    check_output(output, source, classifier.folder)
    rows = read_rows(
        source,
        encoding,
        text_column=text_column,
        sheet=sheet,
        skip_rows=skip_rows,
        no_header=no_header,
        skip_bad_rows=skip_bad_rows,
        quotes=quotes,
    )
    file_format, column = format_of(output), rows.text_column(text_column)
    labelling = Labelling(classifier, rows, column, subtask, threshold, explain, spans, censor)

    def batches() -> Iterator[list[Labelled]]:
        for batch in labelling:
            yield batch
            progress(labelling.counts.total())

    save(labelling, batches(), output, file_format, escape_formulas)
    return labelling.counts


def format_of(output: Path) -> str:
    file_format = format_of_name(output)
    if file_format is None or file_format == "lines":
        raise OlidError(
            f"Cannot tell how to write {output}. "
            "End its name with .csv, .tsv, .xlsx, .json, .jsonl or .parquet.",
            Remedy("To keep this name", "format"),
        )
    return file_format


def check_output(
    output: Path | None, source: str | Path | None, model_folder: Path, policy: str | None = None
) -> None:
    """Refuse to write over the input, the model or the policy. None is standard output.

    Standard output matters since rows that `>>` adds to the input would be read without end.
    """
    if output and output.exists() and not output.is_file():
        raise OlidError(f"{output} is not an ordinary file. Give the name of a file to write.")
    written = output or _STDOUT
    if not os.path.isfile(written):
        return
    roles: dict[str | Path | int, str] = {
        file: "part of the model" for pattern in _MODEL_FILES for file in model_folder.glob(pattern)
    }
    if policy:
        roles[Path(policy).expanduser()] = "the policy"
    if source:
        roles[_STDIN if str(source) == STANDARD_INPUT else source] = "the input"
    for file, role in roles.items():
        if os.path.exists(file) and os.path.samefile(file, written):
            if output:
                raise OlidError(f"{output} is {role}. Give the output another name.")
            raise OlidError(f"The output is redirected into {role}. Send it to another file.")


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
    if file_format in ("json", "jsonl"):
        write = write_jsonl if file_format == "jsonl" else write_json_array
        return write(_records(AddedColumns(labelling, flat=False), batches), stream)
    # The spreadsheet that saved the input needs the same separator and mark to open the output.
    rows = labelling.rows
    separator = "\t" if file_format == "tsv" else rows.separator if rows.separator in ";|" else ","
    with _as_table(labelling, batches) as (columns, records):
        if rows.needs_mark and not stream.isatty():
            stream.write(BYTE_ORDER_MARK)
        write_csv(records, list(columns), stream, separator, escape_formulas)


def write_submission(
    labelling: Labelling,
    batches: Iterable[list[Labelled]],
    stream: TextIO,
    id_column: str | None,
    escape_formulas: bool,
) -> None:
    """Write OffensEval's format: `id,label` for one level, with no header."""
    column = labelling.rows.path("id", id_column, ID_COLUMNS)
    writer = csv.writer(stream, lineterminator="\n")
    for batch in batches:
        for row in batch:
            row_id = as_text(value_at(row.fields, column))
            label = row.prediction.label(labelling.level)
            writer.writerow([escape_formula(row_id) if escape_formulas else row_id, label])
        stream.flush()


def _write_parquet(labelling: Labelling, batches: Iterable[list[Labelled]], path: Path) -> None:
    from olid_hf.tables.parquet import write_parquet, write_with_added_columns

    rows = labelling.rows
    if rows.arrow:
        added = AddedColumns(labelling, flat=True)
        rows.arrow.python_columns = [rows.holder_of(labelling.text_column)]
        results = ((row.line, added.values(row)) for row in chain.from_iterable(batches))
        return write_with_added_columns(rows.arrow, results, added.types, path)
    with _as_table(labelling, batches, find_types=rows.format == "xlsx") as (columns, records):
        write_parquet(records, columns, path)


def _write_workbook(labelling: Labelling, batches: Iterable[list[Labelled]], path: Path) -> None:
    from olid_hf.tables.workbook import write_workbook

    with _as_table(labelling, batches) as (columns, records):
        write_workbook(records, list(columns), path, is_stream=labelling.rows.live)


def _records(added: AddedColumns, batches: Iterable[list[Labelled]]) -> Batches:
    return (list(map(added.record, batch)) for batch in batches)


@contextmanager
def _as_table(
    labelling: Labelling, batches: Iterable[list[Labelled]], find_types: bool = False
) -> Iterator[tuple[dict[str, Any], Batches]]:
    """Yield the output's columns with their types, and its records.

    Every row is read first with `find_types`, and for JSON, where any row may bring a new key.
    """
    rows, added = labelling.rows, AddedColumns(labelling, flat=True)
    own, records = dict.fromkeys(rows.columns, "string"), _records(added, batches)
    if not (rows.ragged or find_types):
        yield own | added.types, records
        return
    with with_column_types(records) as (types, records):
        own |= {name: kind for name, kind in types.items() if name not in added.types}
        yield own | added.types, records


def _main_columns(labelling: Labelling, flat: bool) -> Iterator[_Column]:
    yield from (_field(column_of(level), "string") for level in LEVELS)
    if flat:
        heads = labelling.classifier.heads.exclusive
        yield from (_score(label, "scores") for head in heads for label in head.labels)
        yield _Column("span_start", "int64", lambda row: (x := row.prediction.span) and x[0])
        yield _Column("span_end", "int64", lambda row: (x := row.prediction.span) and x[1])
    else:
        yield from (_field("scores"), _field("span"))
    yield _field("skipped", "string")
    if labelling.explain:
        yield _Column("words", [_WORD_TYPE], _words)


def _further_columns(labelling: Labelling, flat: bool) -> Iterator[_Column]:
    classifier = labelling.classifier
    if flat:
        yield from (_score(label, "categories") for label in classifier.categories)
    elif classifier.categories:
        yield _field("categories")
    if classifier.tells_languages:
        yield from (_field("language", "string"), _field("english", "bool"))
    yield from (_label(head) for head in classifier.levels if head not in LEVELS)
    if labelling.spans:
        yield _field("spans", [["int64"]])
    if labelling.censor:
        yield _Column("censored", "string", attrgetter("censored"))
    if classifier.policy:
        yield from (_field("action", "string"), _field("rule", "string"))


def _field(name: str, kind: Any = None) -> _Column:
    return _Column(name, kind, attrgetter(f"prediction.{name}"))


def _score(label: str, field: str) -> _Column:
    scores = attrgetter(f"prediction.{field}")
    return _Column(f"score_{label}", "double", lambda row: scores(row).get(label))


def _label(head: str) -> _Column:
    return _Column(column_of(head), "string", lambda row: row.prediction.label(head))


def _words(row: Labelled) -> list[dict[str, Any]]:
    return [
        {
            "text": word.text.encode(errors="replace").decode(),
            "start": word.start,
            "end": word.end,
            "weight": word.weight,
        }
        for word in row.words or ()
    ]
