"""`olid-hf audit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.cli.options import LABEL_MAP_HELP, NO_HEADER_HELP, SHEET_HELP, SKIP_ROWS_HELP
from olid_hf.errors import OlidError


def audit(
    model: Annotated[
        str, typer.Option(help="A checkpoint's folder or Hub id.", show_default="default")
    ] = DEFAULT_MODEL,
    output: Annotated[
        Path | None, typer.Option(help="A folder for audit.json and audit.png.", file_okay=False)
    ] = None,
    split: Annotated[
        Literal["report", "development"],
        typer.Option(help="Choose between models on development, and publish report."),
    ] = "report",
    data: Annotated[
        Path | None,
        typer.Option(
            "--data", "--input", help="Disguise the posts of this labelled file, not OLID's."
        ),
    ] = None,
    text_column: Annotated[str | None, typer.Option(help="The posts' column in --data.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The labels' column in --data.")] = None,
    label_map: Annotated[list[str] | None, typer.Option(help=LABEL_MAP_HELP)] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of --data.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help=SHEET_HELP)] = None,
    skip_rows: Annotated[int, typer.Option(help=SKIP_ROWS_HELP)] = 0,
    no_header: Annotated[bool, typer.Option("--no-header", help=NO_HEADER_HELP)] = False,
) -> None:
    """Measure whether a model flags people for who they are, and whether disguises fool it."""
    if (text_column or label_column or label_map) and not data:
        raise OlidError(
            "--text-column, --label-column and --label-map describe a file. Give it with --data."
        )

    from olid_hf.cli.table_printing import print_table
    from olid_hf.evaluation.audit import audit_model
    from olid_hf.evaluation.audit_tables import audit_tables
    from olid_hf.evaluation.report_files import can_draw
    from olid_hf.files.head_labels import read_label_map
    from olid_hf.files.labelled import read_labelled
    from olid_hf.saving import write_json

    posts = None
    if data:
        words = read_label_map(label_map or ())
        how = text_column, label_column, encoding, "a"
        rows = read_labelled(
            data, *how, label_map=words, sheet=sheet, skip_rows=skip_rows, no_header=no_header
        )
        posts = data.name, rows
    report = audit_model(model, split, posts)
    for table in audit_tables(report):
        print_table(table)
    if not output:
        return
    # An earlier audit's picture would pass for this one's.
    (output / "audit.png").unlink(missing_ok=True)
    if is_drawn := can_draw():
        from olid_hf.evaluation.audit_figure import save_audit_figure

        save_audit_figure(report, output / "audit.png")
    write_json(output / "audit.json", report)
    typer.echo(f"Wrote audit.json{' and audit.png' * is_drawn} in {output}.", err=True)
