"""The `olid-hf` command. Each subcommand's module imports what is heavy only when it runs."""

import os
import sys

import typer

from olid_hf.cli.audit import audit
from olid_hf.cli.demo import demo
from olid_hf.cli.distill import distill
from olid_hf.cli.evaluate import evaluate
from olid_hf.cli.export import export
from olid_hf.cli.predict import predict
from olid_hf.cli.push import push
from olid_hf.cli.reproduce import reproduce
from olid_hf.cli.train import train
from olid_hf.errors import OlidError

app = typer.Typer(
    help="Find offensive language, and train and check the models that do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(predict)
app.command()(demo)
app.command()(evaluate)
app.command()(audit)
app.command()(train)
app.command()(distill)
app.command()(reproduce)
app.command()(export)
app.command()(push)


def main() -> None:
    if not sys.stderr.isatty():
        # Or a bar for every file that transformers loads ends up in the log.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        app()
    except (OlidError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
