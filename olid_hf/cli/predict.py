"""`olid-hf predict`."""

import io
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.cli.options import NO_HEADER_HELP, QUOTES_HELP, Quotes
from olid_hf.errors import OlidError

if TYPE_CHECKING:
    from olid_hf.tables.labelling import Labelled, Labelling
    from olid_hf.tables.stream import RowStream

# Windows has no SIGHUP.
_ENDING_SIGNALS = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def predict(
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="Posts, each in quotes.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--input",
            help="A .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt file; - for a pipe. "
            "Text may be packed as .gz, .zst, .bz2 or .xz.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="A .csv, .tsv, .xlsx, .json, .jsonl or .parquet file to write."),
    ] = None,
    text_column: Annotated[
        str | None,
        typer.Option(help="The column of posts, or a nested field such as data.body."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="`fast` for very large files, or a checkpoint's folder or Hub id. "
            "The default model is more accurate than `fast`, and much slower."
        ),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(help="Add an action by this policy: a file, strict, standard or relaxed."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Call a post OFF from this probability up.")
    ] = None,
    subtask: Annotated[
        str | None,
        typer.Option(
            help="Answer this level (a, b, c or another of the model's) for every post, "
            "taking those above it as given."
        ),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Weigh each word.")] = False,
    spans: Annotated[bool, typer.Option("--spans", help="Say which characters offend.")] = False,
    censor: Annotated[
        bool, typer.Option("--censor", help="Add the post with * for its offending characters.")
    ] = False,
    output_format: Annotated[
        Literal["table", "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "offenseval"] | None,
        typer.Option("--format", help="By default what the output's name says, or else a table."),
    ] = None,
    input_format: Annotated[
        Literal["lines", "jsonl", "json", "csv", "tsv", "xlsx", "parquet"] | None,
        typer.Option(help="By default what the input's name says, or else a post a line."),
    ] = None,
    encoding: Annotated[
        str, typer.Option(help="The input's, such as cp1252, if it has no byte-order mark.")
    ] = "utf-8",
    sheet: Annotated[
        str | None, typer.Option(help="The name of a workbook's sheet; else the first with posts.")
    ] = None,
    skip_rows: Annotated[
        int, typer.Option(help="Pass over this many lines of title at the top of the input.")
    ] = 0,
    no_header: Annotated[bool, typer.Option("--no-header", help=NO_HEADER_HELP)] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Report each unreadable row, and go on.")
    ] = False,
    quotes: Annotated[Quotes | None, typer.Option(help=QUOTES_HELP)] = None,
    id_column: Annotated[
        str | None, typer.Option(help="The column of ids, for --format offenseval.")
    ] = None,
    escape_formulas: Annotated[
        bool, typer.Option(help="In CSV and TSV, put ' before a cell that a spreadsheet would run.")
    ] = True,
) -> None:
    """Label posts: offensive or not, at whom, and what is wrong with them."""
    from olid_hf.cli.display import write_table
    from olid_hf.inference.checkpoint import locate
    from olid_hf.inference.classifier import Classifier
    from olid_hf.tables.labelling import Labelling
    from olid_hf.tables.output import (
        check_output,
        check_redirection,
        format_of,
        model_files,
        save,
        write_submission,
        write_text,
    )
    from olid_hf.tables.reading import BINARY_FORMATS, read_rows
    from olid_hf.tables.source import Source
    from olid_hf.tables.writing import text_file

    source = _source(texts, source)
    output = None if str(output) == "-" else output
    settings = model_files(locate(model or DEFAULT_MODEL))
    settings |= {Path(policy).expanduser(): "the policy"} if policy else {}
    if output:
        check_output(output, source, settings)
    else:
        check_redirection(sys.stdout, source, settings)
    if output_format in BINARY_FORMATS and not output:
        raise OlidError(f"That format goes to a file. Add --output labelled.{output_format}.")
    for option, is_given in {"--explain": explain, "--spans": spans, "--censor": censor}.items():
        if is_given and output_format == "offenseval":
            raise OlidError(f"OffensEval's format holds only labels. Leave out {option}.")

    if source:
        rows = read_rows(
            *(source, encoding, input_format),
            text_column=text_column,
            sheet=sheet,
            skip_rows=skip_rows,
            no_header=no_header,
            quotes=quotes,
            # A stream cannot be mended and read again, so it always goes on.
            skip_bad_rows=skip_bad_rows or Source(source).live,
        )
    else:
        rows = _typed_rows(texts or [])
    file_format = output_format or (format_of(output) if output else "table")
    column = rows.text_column(text_column)
    classifier = Classifier(model or DEFAULT_MODEL, policy)
    labelling = Labelling(classifier, rows, column, subtask, threshold, explain, spans, censor)
    # Rows that scroll past are their own progress, but a CSV of JSON's rows waits for the last.
    waits = rows.ragged and file_format in ("csv", "tsv")
    scrolls = not output and sys.stdout.isatty() and not waits
    batches: Iterable[list[Labelled]] = (
        labelling if scrolls else _with_progress_until_stopped(labelling)
    )
    errors: list[OlidError] = []
    if rows.live:
        batches = _until_an_error(batches, errors)

    with _ending_a_stream_on_signals(labelling) as received:
        if output and file_format in BINARY_FORMATS:
            save(labelling, batches, output, file_format, escape_formulas)
        else:
            with text_file(output) if output else _standard_output(file_format) as stream:
                if file_format == "table":
                    write_table(labelling, batches, stream)
                elif file_format == "offenseval":
                    write_submission(labelling, batches, stream, id_column, escape_formulas)
                else:
                    write_text(labelling, batches, stream, file_format, escape_formulas)

    if source or output:
        # After SIGHUP there is no terminal to write to.
        with suppress(OSError):
            _summarise(labelling, output)
    if received:
        raise typer.Exit(128 + received[0])
    if errors:
        raise errors[0]
    if rows.bad_rows.undecoded or (rows.bad_rows.count and not skip_bad_rows):
        raise typer.Exit(1)


def _until_an_error(
    batches: Iterable[list["Labelled"]], errors: list[OlidError]
) -> Iterator[list["Labelled"]]:
    """A stream cannot be read again, so an error ends it as a signal does, with the rows so far."""
    has_rows = False
    try:
        for batch in batches:
            has_rows = True
            yield batch
    except OlidError as error:
        if not has_rows:
            raise
        errors.append(error)


def _with_progress_until_stopped(labelling: "Labelling") -> Iterator[list["Labelled"]]:
    """The signal may have closed standard error too, and failing to write there would lose all."""
    from olid_hf.cli.display import with_row_count

    batches = iter(labelling)
    for batch in with_row_count(batches):
        yield batch
        if labelling.is_stopped:
            break
    yield from batches


def _summarise(labelling: "Labelling", output: Path | None) -> None:
    from olid_hf.tables.labelling import summary

    sentences = [summary(labelling.counts)]
    if labelling.rows.format != "lines":
        sentences.append(f"Read the column {labelling.text_column!r}.")
    if output:
        sentences.append(f"Wrote {output}.")
    typer.echo(" ".join(sentences), err=True)


@contextmanager
def _ending_a_stream_on_signals(labelling: "Labelling") -> Iterator[list[int]]:
    """A signal is how a stream ends, so it keeps the rows so far. Gives the signals that came."""
    handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
    usual = {
        x: handlers[x]
        for x in handlers
        if labelling.rows.live and handlers[x] is not signal.SIG_IGN
    }
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        labelling.stop()
        # A second Ctrl-C stops at once. Shells and `timeout` send the other signals twice unasked.
        if number == signal.SIGINT:
            signal.signal(number, usual[signal.SIGINT])

    for number in usual:
        signal.signal(number, stop)
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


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


def _typed_rows(texts: list[str]) -> "RowStream":
    from olid_hf.tables.reading import format_of_name
    from olid_hf.tables.stream import RowStream

    for text in texts:
        if Path(text).suffix and format_of_name(Path(text)) and os.path.isfile(text):
            typer.echo(f"Labelling the name {text!r}. To label that file, use --input.", err=True)
    return RowStream("the command line", ["text"], enumerate(({"text": t} for t in texts), 1))


@contextmanager
def _standard_output(file_format: str) -> Iterator[TextIO]:
    from olid_hf.cli.display import InertStream

    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # A table suits the terminal's encoding. Data is UTF-8 wherever it is written.
        encoding = stream.encoding if file_format == "table" else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="")
    is_raw = file_format not in ("table", "json", "jsonl")
    yield InertStream(stream) if is_raw and stream.isatty() else stream
