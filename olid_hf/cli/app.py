"""The `olid-hf` command. Each subcommand's module imports what is heavy only when it runs."""

from typing import Annotated, NoReturn

import typer

from olid_hf import __version__
from olid_hf.cli.evaluate import audit, evaluate
from olid_hf.cli.predict import predict
from olid_hf.cli.publish import export, push
from olid_hf.cli.serve import demo, serve
from olid_hf.cli.train import distill, reproduce, train
from olid_hf.errors import OlidError

app = typer.Typer(
    help="Find offensive language, and train and check the models that do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(predict)
app.command()(serve)
app.command()(demo)
app.command()(evaluate)
app.command()(audit)
app.command()(train)
app.command()(distill)
app.command()(reproduce)
app.command()(export)
app.command()(push)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"olid-hf {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (OlidError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package == "olid_hf":
            raise
        _fail(
            f"This needs the full install, since the slim one leaves out {package or 'a package'} "
            "among others. Run `pip uninstall olid-hf`, then `pip install .` in a clone or "
            "`pip install git+URL`."
        )


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise SystemExit(1) from None
