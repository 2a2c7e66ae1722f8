"""Help texts and option helpers that several commands share."""

from typing import Any, Literal

import typer

Quotes = Literal["csv", "literal"]

LABEL_MAP_HELP = "What the file's words mean, such as removed=OFF,ok=NOT."
NO_HEADER_HELP = "The first row is data. The columns are then column_1, column_2 and so on."
QUOTES_HELP = (
    "In a CSV or TSV, `literal` reads every quote as part of the text, and `csv` lets quotes join "
    "lines even if those look like rows."
)
SHEET_HELP = "The name of a workbook's sheet; else the first with posts."
SKIP_ROWS_HELP = "Pass over this many lines of title at the top of the file."


def panel_option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    """An option that `--help` lists under the heading `panel`."""
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)
