"""What the training commands print at the end."""

from typing import Any

import typer

from olid_hf.heads import title_of


def describe(record: dict[str, Any]) -> str:
    if record["head"]["exclusive"]:
        measure, results = "macro-F1", {"held-out": record["cv"], "test": record["test"]}
        figures = {name: scores["macro_f1"] for name, scores in results.items() if scores}
    else:
        measure, results = "held-out ROC AUC", record["cv"]["per_label"]
        figures = {label: scores["roc_auc"] for label, scores in results.items()}
    parts = [f"{name} {'n/a' if x is None else f'{x:.3f}'}" for name, x in figures.items()]
    title = title_of(record["subtask"])
    warning = " (a quick run: these figures mean nothing)" if record["quick"] else ""
    return f"{title[0].upper()}{title[1:]} {measure}: {', '.join(parts)}{warning}"


def show_records(records: dict[str, dict[str, Any]]) -> None:
    for record in records.values():
        typer.echo(describe(record))
