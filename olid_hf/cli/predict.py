"""`olid-hf predict`."""

import io
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.cli.options import NO_HEADER_HELP, QUOTES_HELP, SHEET_HELP, SKIP_ROWS_HELP, Quotes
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
        str,
        typer.Option(help="The input's encoding, such as cp1252, if it has no byte-order mark."),
    ] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help=SHEET_HELP)] = None,
    skip_rows: Annotated[int, typer.Option(help=SKIP_ROWS_HELP)] = 0,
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
    from olid_hf.cli.display import print_summary, with_progress, write_table
    from olid_hf.inference.checkpoint import locate
    from olid_hf.inference.classifier import Classifier
    from olid_hf.tables.labelling import Labelling
    from olid_hf.tables.output import check_output, format_of, save, write_submission, write_text
    from olid_hf.tables.reading import BINARY_FORMATS, read_rows
    from olid_hf.tables.source import Source
    from olid_hf.tables.writing import text_file

    source = _source(texts, source)
    output = None if str(output) == "-" else output
    check_output(output, source, locate(model or DEFAULT_MODEL), policy)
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
    # Rows that scroll past need no progress line. But JSON written as CSV appears only at the end.
    appears_at_end = rows.ragged and file_format in ("csv", "tsv")
    scrolls = not output and sys.stdout.isatty() and not appears_at_end
    batches: Iterable[list[Labelled]] = labelling if scrolls else with_progress(labelling)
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
        print_summary(labelling, output)
    if received:
        raise typer.Exit(128 + received[0])
    if errors:
        raise errors[0]
    if rows.bad_rows.undecoded or (rows.bad_rows.count and not skip_bad_rows):
        raise typer.Exit(1)


def _until_an_error(
    batches: Iterable[list["Labelled"]], errors: list[OlidError]
) -> Iterator[list["Labelled"]]:
    """End a stream at an error, which goes into `errors`, so that the rows so far are saved."""
    has_rows = False
    try:
        for batch in batches:
            has_rows = True
            yield batch
    except OlidError as error:
        if not has_rows:
            raise
        errors.append(error)


@contextmanager
def _ending_a_stream_on_signals(labelling: "Labelling") -> Iterator[list[int]]:
    """Let a signal end a stream, keeping the rows so far. Yield a list of the signals received."""
    ending = _ENDING_SIGNALS if labelling.rows.live else []
    previous = {x: signal.getsignal(x) for x in ending if signal.getsignal(x) is not signal.SIG_IGN}
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        labelling.stop()
        # A second Ctrl-C stops at once. Shells and `timeout` send the other signals twice unasked.
        if number == signal.SIGINT:
            signal.signal(number, previous[signal.SIGINT])

    for number in previous:
        signal.signal(number, stop)
    try:
        yield received
    finally:
        for number, handler in previous.items():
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
    """The posts that were typed on the command line, as rows."""
    from olid_hf.tables.reading import format_of_name
    from olid_hf.tables.stream import RowStream

    for text in texts:
        if Path(text).suffix and format_of_name(Path(text)) and os.path.isfile(text):
            typer.echo(f"Labelling the name {text!r}. To label that file, use --input.", err=True)
    return RowStream("the command line", ["text"], enumerate(({"text": t} for t in texts), 1))


@contextmanager
def _standard_output(file_format: str) -> Iterator[TextIO]:
    from olid_hf.cli.display import EscapingStream

    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # A table suits the terminal's encoding. Data is UTF-8 wherever it is written.
        encoding = stream.encoding if file_format == "table" else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="")
    escapes_itself = file_format in ("table", "json", "jsonl")
    yield EscapingStream(stream) if stream.isatty() and not escapes_itself else stream
