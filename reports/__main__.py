"""`python -m reports [FOLDER]`."""

from pathlib import Path
from typing import Annotated

import typer

from olid_hf.errors import OlidError
from reports.comparisons import write_comparisons
from reports.pages import write_pages


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)] = Path(),
) -> None:
    """Rewrite the results page, the cards and the README's table from FOLDER's model_cards/."""
    try:
        write_comparisons(folder)
        write_pages(folder)
    except OlidError as error:
        raise SystemExit(f"Error: {error}") from None


typer.run(main)
