"""The `olid-hf` command. Each subcommand's module imports what is heavy only when it runs."""

from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from olid_hf import __version__
from olid_hf.cli.evaluate import audit, evaluate
from olid_hf.cli.predict import predict
from olid_hf.cli.publish import export, push
from olid_hf.cli.serve import demo, serve
from olid_hf.cli.train import distill, reproduce, train
from olid_hf.errors import OlidError, as_option


class _Commands(TyperGroup):
    """Keeps an error from advising an option that the command does not have."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except OlidError as error:
            options = {option.name for option in self.commands[ctx.invoked_subcommand].params}
            text = error.worded(lambda x: as_option(x) if x.setting in options else None)
            raise OlidError(text) from None


app = typer.Typer(
    cls=_Commands,
    help="Find offensive language, and train and check the models that do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (predict, serve, demo, evaluate, audit, train, distill, reproduce, export, push):
    app.command()(command)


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
        # On Windows, Typer would expand the *, ~ and $NAME in a post or an origin.
        app(windows_expand_args=False)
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
