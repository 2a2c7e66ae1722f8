"""What the training commands print at the end."""

from typing import Any

import typer


def describe(record: dict[str, Any]) -> str:
    parts = [
        f"{name} {scores['macro_f1']:.3f}"
        for name, scores in (("held-out", record["cv"]), ("test", record["test"]))
        if scores
    ]
    warning = " (a quick run: these figures mean nothing)" if record["quick"] else ""
    return f"Level {record['subtask'].upper()} macro-F1: {', '.join(parts)}{warning}"


def show_records(records: dict[str, dict[str, Any]]) -> None:
    for record in records.values():
        typer.echo(describe(record))
