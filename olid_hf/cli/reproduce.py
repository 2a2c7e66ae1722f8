"""`olid-hf reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from olid_hf.cli.run_summary import describe
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS


def reproduce(
    recipe: Annotated[
        list[str] | None, typer.Option(help="Only this row of the tables. Repeatable.")
    ] = None,
    subtask: Annotated[
        list[str] | None, typer.Option(help="Only this level: a, b or c. Repeatable.")
    ] = None,
    vectors: Annotated[
        str | None, typer.Option(help="Word vectors in place of each paper's GloVe.")
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            help="Holds model_cards/, docs/ and runs/. Name a new folder to run everything afresh.",
            file_okay=False,
        ),
    ] = Path(),
    fits: Annotated[
        int, typer.Option(help="Train only this many of the five folds.", min=1, max=5)
    ] = 5,
    quick: Annotated[
        bool, typer.Option("--quick", help="One epoch on a sample. Nothing is recorded.")
    ] = False,
) -> None:
    """Run each experiment that has no record yet, then write the results page and the cards."""
    levels = [level.lower() for level in subtask or ()]
    if unknown := [level for level in levels if level not in LEVELS]:
        raise OlidError(f"There is no level {unknown[0]!r}. Choose a, b or c.")

    from olid_hf.publishing.results import RESULTS_PAGE, write_results
    from olid_hf.training.papers.reproduction import record_path, run_experiment, select
    from olid_hf.training.progress import quieten_libraries

    quieten_libraries()
    chosen = select(recipe or (), levels)
    missing = [one for one in chosen if quick or not record_path(output, one).exists()]
    typer.echo(f"{len(missing)} of {len(chosen)} experiments to run.", err=True)
    for number, experiment in enumerate(missing, 1):
        name = experiment[0].name
        typer.echo(f"{number} of {len(missing)}: {name}, level {experiment[1]}", err=True)
        typer.echo(f"{name}: {describe(run_experiment(experiment, output, vectors, fits, quick))}")
    if quick:
        return
    page = output / RESULTS_PAGE
    if write_results(output):
        typer.echo(f"Wrote {page} and the cards.")
    else:
        typer.echo(
            f"Wrote the cards, and left {page} alone because this command did not write it. "
            "In a clone of olid-hf, `python -m reports` rewrites it."
        )
