"""`olid-hf evaluate`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS
from olid_hf.saving import read_json

if TYPE_CHECKING:
    from olid_hf.evaluation.thresholds import Measure

_SYSTEMS, _TRUTH, _THRESHOLDS = "What to score: one, or two to compare", "Labels", "Thresholds"


def _option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False)


def evaluate(
    model: Annotated[
        list[str] | None,
        _option(_SYSTEMS, "A checkpoint's folder or Hub id, or `default`."),
    ] = None,
    predictions: Annotated[
        list[Path] | None, _option(_SYSTEMS, "A file of ids and labels, with or without scores.")
    ] = None,
    prediction_column: Annotated[
        str | None, _option(_SYSTEMS, "That file's column of labels.")
    ] = None,
    score_column: Annotated[
        str | None, _option(_SYSTEMS, "That file's column with the probability of OFF.")
    ] = None,
    prediction_encoding: Annotated[
        str, _option(_SYSTEMS, "That file's encoding, if not UTF-8.")
    ] = "utf-8",
    data: Annotated[
        Path | None, _option(_TRUTH, "Your labelled file, in place of OLID.", "--data", "--input")
    ] = None,
    text_column: Annotated[str | None, _option(_TRUTH, "The file's column of posts.")] = None,
    label_column: Annotated[str | None, _option(_TRUTH, "The file's column of labels.")] = None,
    encoding: Annotated[str, _option(_TRUTH, "The file's encoding, if not UTF-8.")] = "utf-8",
    split: Annotated[
        Literal["test", "train"] | None,
        _option(_TRUTH, "OLID's test set, or train for a run's out-of-fold predictions."),
    ] = None,
    target_precision: Annotated[
        float | None, _option(_THRESHOLDS, "Find a threshold with this precision, such as 0.9.")
    ] = None,
    target_recall: Annotated[
        float | None, _option(_THRESHOLDS, "Find a threshold with this recall.")
    ] = None,
    threshold: Annotated[
        float | None, _option(_THRESHOLDS, "Call a post OFF from this probability up.")
    ] = None,
    subtask: Annotated[
        Literal["a", "b", "c"] | None,
        typer.Option(help="The level; by default a, or the model's own.", case_sensitive=False),
    ] = None,
    mistakes: Annotated[int, typer.Option(help="How many mistakes to list.", min=0)] = 10,
    output: Annotated[
        Path | None,
        typer.Option(help="A folder for evaluation.json and the pictures.", file_okay=False),
    ] = None,
) -> None:
    """Score a model or a predictions file, compare two, or pick a threshold."""
    files = predictions or []
    models = model or ([] if files else ["default"])
    if len(models) + len(files) > 2:
        raise OlidError("Give at most two of --model and --predictions together.")
    if (text_column or label_column) and not data:
        raise OlidError("--text-column and --label-column describe a file. Give it with --data.")
    if (prediction_column or score_column) and not files:
        raise OlidError(
            "--prediction-column and --score-column describe a file. Give it with --predictions."
        )
    if split and data:
        raise OlidError("--split chooses a part of OLID, and --data replaces OLID. Give one.")

    from olid_hf.cli.table_printing import print_table
    from olid_hf.corpora.olid import read_split
    from olid_hf.evaluation.prediction_files import file_answers
    from olid_hf.evaluation.report import build_report, save_report
    from olid_hf.evaluation.report_tables import report_tables
    from olid_hf.evaluation.system_predictions import model_answers
    from olid_hf.files.labelled import read_labelled
    from olid_hf.inference.classifier import Classifier

    classifiers = [Classifier(name) for name in models]
    level: str = subtask or max(["a", *(classifier.levels[0] for classifier in classifiers)])
    targets = _targets(level, target_precision, target_recall, threshold)
    if score_column and level != "a":
        raise OlidError(
            f"--score-column is the probability of OFF. For level {level}, name the file's "
            f"columns {', '.join(f'score_{label}' for label in LABELS[level])}."
        )
    if data:
        data_name = str(data)
        rows = read_labelled(data, text_column, label_column, encoding, level, bool(models))
    else:
        data_name, rows = f"OLID's {split or 'test'} set", read_split(split or "test")

    # Files first: their faults show at once, and a model may take minutes.
    from_files = [
        file_answers(path, rows, level, prediction_encoding, prediction_column, score_column)
        for path in files
    ]
    _warn_of_repeated_ids([row["id"] for row in rows])
    systems = []
    for name, classifier in zip(models, classifiers, strict=True):
        if data or split == "train":
            _warn_if_trained_on(name, data.name if data else "OLID", level)
        systems.append(model_answers(classifier, name, rows, level))
    systems += from_files

    report = build_report(rows, level, systems, targets, mistakes, threshold)
    written = save_report(report, rows, systems, output) if output else []
    for table in report_tables(report, data_name):
        print_table(table)
    if written:
        typer.echo(f"Wrote {', '.join(written)} in {output}.", err=True)


def _targets(
    level: str, precision: float | None, recall: float | None, threshold: float | None
) -> "dict[Measure, float]":
    from olid_hf.evaluation.thresholds import check_target

    given: dict[Measure, float | None] = {"precision": precision, "recall": recall}
    targets = {measure: target for measure, target in given.items() if target is not None}
    if level != "a" and (targets or threshold is not None):
        raise OlidError(
            f"A threshold decides between NOT and OFF, so it does not apply to level {level}. "
            "Leave it out, or use --subtask a."
        )
    for measure, target in targets.items():
        check_target(measure, target)
    return targets


def _warn_of_repeated_ids(ids: list[str]) -> None:
    from olid_hf.evaluation.system_predictions import name_ids

    if repeated := [row_id for row_id, count in Counter(ids).items() if count > 1]:
        typer.echo(f"Some ids repeat, and each row counts: {name_ids(repeated)}.", err=True)


def _warn_if_trained_on(model: str, data_name: str, level: str) -> None:
    record = Path(model) / f"record-{level}.json"
    trained_on = read_json(record)["data"]["name"] if record.exists() else None
    if data_name == ("OLID" if model in ("default", DEFAULT_MODEL) else trained_on):
        typer.echo(
            f"Warning: {model} was trained on {data_name}. Posts that it has seen flatter its "
            "scores and void a threshold's bound. Score it on others.",
            err=True,
        )
