"""The scores that the training commands print when a run ends."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import typer

from olid_hf.cli.display import print_table
from olid_hf.evaluation.formatting import Table, decimal
from olid_hf.evaluation.records import Record, RunRecords, any_head
from olid_hf.heads import title_of
from olid_hf.saving import write_json

_POSTS = {"own": "of your posts, held out", "general": "general posts, model-written"}
_ADVICE = {
    "own": "Check the labels, or keep the model that you started from.",
    "general": "That is to be expected if your rules differ from the model's. If they do not, "
    "train again with more --rehearsal or fewer --epochs.",
}


def describe(record: Record) -> str:
    measure, figures = _main_scores(record)
    parts = [f"{name} {decimal(x)}" for name, x in figures.items()]
    warning = " (a quick run: these figures mean nothing)" if record.quick else ""
    return f"{measure}: {', '.join(parts)}{warning}"


def show_seeds(runs: list[RunRecords], path: Path) -> None:
    """Prints each figure's mean and standard deviation over the runs, and saves them."""
    summary: dict[str, Any] = {}
    for head, first in runs[0].items():
        measure, names = _main_scores(first)
        figures = {x: [_main_scores(run[head])[1][x] for run in runs] for x in names}
        summary[head] = {
            name: {"mean": fmean(values), "standard_deviation": stdev(values), "runs": values}
            for name, values in figures.items()
            if None not in values
        }
        parts = [
            "{} {mean:.3f} ± {standard_deviation:.3f}".format(name, **spread)
            for name, spread in summary[head].items()
        ]
        typer.echo(f"{measure}, mean ± SD of {len(runs)} seeds: {', '.join(parts)}")
    write_json(path, summary)


def _main_scores(record: Record) -> tuple[str, dict[str, Any]]:
    """The title of a head's main measure, and its values by split, language or label."""
    if record.head.exclusive:
        results = {"held-out": record.held_out, "test": record.test}
        every = {**results, **(record.test or record.held_out).by_language}
        measure, figures = "macro-F1", {name: x.macro_f1 for name, x in every.items() if x}
    else:
        measure = "held-out ROC AUC"
        figures = {label: scores["roc_auc"] for label, scores in record.per_label.items()}
    title = title_of(record.subtask)
    return f"{title[0].upper()}{title[1:]} {measure}", figures


def show_records(records: RunRecords) -> None:
    for record in records.values():
        typer.echo(describe(record))
    for posts, changes in any_head(records).before_and_after.items():
        if changes["measures"]:
            _show_changes(posts, changes)


def _show_changes(posts: str, changes: dict[str, Any]) -> None:
    measures, scored_on = changes["measures"], f"{changes['rows']:,} {_POSTS[posts]}"
    rows = [[name, decimal(x["before"]), decimal(x["after"])] for name, x in measures.items()]
    print_table(Table(f"On {scored_on}", ["Measure", "Before", "After"], rows))
    if worse := [name for name, change in measures.items() if change["is_worse"]]:
        warning = f"Warning: the model got worse on {scored_on}: {'; '.join(worse)}."
        typer.echo(f"{warning} {_ADVICE[posts]}", err=True)
