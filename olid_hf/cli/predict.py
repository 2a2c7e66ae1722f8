"""`olid-hf predict`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.cli.terminal import InertStream, with_progress
from olid_hf.errors import OlidError

if TYPE_CHECKING:
    from olid_hf.files.reading import Rows


def predict(
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="Posts, each in quotes.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--input", help="A .csv, .tsv, .jsonl, .parquet or .txt file; - for a pipe."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv, .jsonl or .parquet file to write.")
    ] = None,
    text_column: Annotated[
        str | None, typer.Option(help="The column of posts, if its name is not a usual one.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A checkpoint's folder or Hub id; else the default model.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Call a post OFF from this probability up.")
    ] = None,
    subtask: Annotated[
        Literal["a", "b", "c"] | None,
        typer.Option(help="Answer this level for every post, taking those above it as given."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Weigh each word.")] = False,
    output_format: Annotated[
        Literal["table", "jsonl", "csv", "tsv", "parquet", "offenseval"] | None,
        typer.Option("--format", help="By default what the output's name says, or else a table."),
    ] = None,
    input_format: Annotated[
        Literal["lines", "jsonl", "csv", "tsv", "parquet"] | None,
        typer.Option(help="By default what the input's name says, or else a post a line."),
    ] = None,
    encoding: Annotated[str, typer.Option(help="The input's, such as cp1252.")] = "utf-8",
    id_column: Annotated[
        str | None, typer.Option(help="The column of ids, for --format offenseval.")
    ] = None,
    escape_formulas: Annotated[
        bool, typer.Option(help="In CSV and TSV, put ' before a cell that a spreadsheet would run.")
    ] = True,
) -> None:
    """Label posts: offensive or not, targeted or not, and at whom."""
    from olid_hf.cli.post_table import write_table
    from olid_hf.inference.classifier import Classifier
    from olid_hf.moderation import output as writers
    from olid_hf.moderation.labelling import Labelling, summary

    source = _source(texts, source)
    output = None if str(output) == "-" else output
    if output:
        writers.check_output(output, source)
    file_format = output_format or (writers.format_of(output) if output else "table")
    if file_format == "parquet" and not output:
        raise OlidError("Parquet goes to a file. Add --output labelled.parquet.")
    if file_format == "offenseval" and explain:
        raise OlidError("OffensEval's format has no place for reasons. Leave out --explain.")

    rows = _rows(texts, source, encoding, input_format)
    column = rows.text_column(text_column)
    classifier = Classifier(model or DEFAULT_MODEL)
    labelling = Labelling(classifier, rows, column, subtask, threshold, explain)
    # Rows that scroll past are their own progress.
    batches = labelling if not output and sys.stdout.isatty() else with_progress(labelling)

    if output and file_format == "parquet":
        writers.save_parquet(labelling, batches, output)
    else:
        with writers.text_file(output) if output else _standard_output(file_format) as stream:
            if file_format == "table":
                write_table(labelling, batches, stream)
            elif file_format == "offenseval":
                writers.write_submission(labelling, batches, stream, id_column, escape_formulas)
            else:
                writers.write_text(labelling, batches, stream, file_format, escape_formulas)
    if source or output:
        typer.echo(summary(labelling.counts) + (f" Wrote {output}." if output else ""), err=True)


def _source(texts: list[str] | None, source: Path | None) -> Path | None:
    """The file to read, "-" for standard input, or None if the posts are on the command line."""
    if texts and source:
        raise OlidError("Give posts or --input, not both.")
    if texts == ["-"]:
        return Path("-")
    if texts or source:
        return source
    if sys.stdin is None or sys.stdin.isatty():
        raise OlidError('There is nothing to label. Try olid-hf predict "a post", or --input FILE.')
    return Path("-")


def _rows(
    texts: list[str] | None, source: Path | None, encoding: str, file_format: str | None
) -> "Rows":
    from olid_hf.files.reading import FORMAT_OF_SUFFIX, Rows, read_rows

    if source:
        return read_rows(source, encoding, file_format)
    for text in texts or []:
        if Path(text).suffix in FORMAT_OF_SUFFIX.keys() - {""} and os.path.isfile(text):
            typer.echo(f"Labelling the name {text!r}. To label that file, use --input.", err=True)
    return Rows("the command line", ["text"], enumerate(({"text": t} for t in texts or []), 1))


@contextmanager
def _standard_output(file_format: str) -> Iterator[TextIO]:
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # A table suits the terminal's encoding. Data is UTF-8 wherever it is written.
        encoding = stream.encoding if file_format == "table" else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="")
    is_raw = file_format not in ("table", "jsonl")
    yield InertStream(stream) if is_raw and stream.isatty() else stream
