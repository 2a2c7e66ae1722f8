"""Tables of results in the terminal."""

import sys

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from olid_hf.evaluation.text_table import Table, printable


def print_table(table: Table) -> None:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in table.header:
        drawn.add_column(_text(heading), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    console = Console()
    console.print(_text(table.title), style="bold")
    if table.rows:
        console.print(drawn)
    if table.note:
        console.print(_text(table.note))
    console.print()


def _text(cell: str) -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(cell).encode(encoding, "backslashreplace").decode(encoding))
