"""Anyone's predictions file, joined on id to the labelled rows. No row is dropped in silence."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from olid_hf.data.labelled import LEVEL_OF_LABEL, YES_OR_NO
from olid_hf.data.reading import FORMAT_OF_SUFFIX, ID_COLUMNS, Rows, read_rows
from olid_hf.data.writing import escape_formula
from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import Answers, Row, name_ids, rows_at_level
from olid_hf.tasks import LABELS

# In order of preference: beside a column named for predictions, "label" is usually the truth.
_PREDICTION_COLUMNS = ("prediction", "predicted", "predicted_label", "pred")
# `predict` puts this before its columns when the input has columns of the same names.
_PREFIX = "predicted_"


def file_answers(path: Path, rows: Sequence[Row], level: str, encoding: str = "utf-8", column: str | None = None) -> Answers:
    """The file may also answer for rows that have no label at `level`; those are not scored."""
    known = {row["id"] for row in rows}
    try:
        table = _open(path, encoding, known)
        lines = list(table)
    except OlidError as error:
        raise OlidError(str(error).replace("--encoding", "--prediction-encoding")) from None
    prefix, own = "", f"subtask_{level}"
    while table.find_column(_PREFIX + prefix + own):
        prefix += _PREFIX
    names = [prefix + own] if prefix else [*_PREDICTION_COLUMNS, own, "label"]
    id_column, label_column = _id_column(table), table.column("prediction", column, names)
    ids = [_id(fields.get(id_column), known) for _, fields in lines]
    scored = rows_at_level(rows, level)
    _check_ids(table.name, ids, [row["id"] for row in rows], [row["id"] for row in scored])

    by_id = dict(zip(ids, lines, strict=True))
    score_columns = {label: table.find_column(f"{prefix}score_{label}") for label in LABELS[level]}
    nested = f"{prefix}scores"
    has_scores = any(score_columns.values()) or any(
        isinstance(fields.get(nested), dict) for _, fields in lines
    )
    predicted, probabilities = [], []
    for row in scored:
        line, fields = by_id[row["id"]]
        try:
            predicted.append(_class_id(fields.get(label_column), level))
            if has_scores:
                probabilities.append(_probabilities(fields, nested, score_columns))
        except OlidError as error:
            raise OlidError(f"{table.place(line)}, id {row['id']!r}: {error}") from None
    return Answers(
        str(path),
        np.array(predicted),
        np.array(probabilities) if has_scores else None,
        label_column,
    )


def _open(path: Path, encoding: str, known: set[str]) -> Rows:
    if not path.is_file():
        raise OlidError(f"There is no file {path}. Check the path.")
    if FORMAT_OF_SUFFIX.get(path.suffix.lower()) not in ("csv", "tsv", "lines"):
        return read_rows(path, encoding)
    # OffensEval's submissions are `id,label` with no header.
    with suppress(OlidError, StopIteration):
        _, first = next(iter(read_rows(path, encoding, "csv", columns=("id", "label"))))
        is_label = first["label"].strip().upper() in LEVEL_OF_LABEL | YES_OR_NO
        if is_label or first["id"].strip() in known:
            return read_rows(path, encoding, "csv", columns=("id", "label"))
    return read_rows(path, encoding, "csv")


def _id_column(table: Rows) -> str:
    column = table.find_column(*ID_COLUMNS)
    if column is None:
        raise OlidError(
            f"{table.name} has no id column; its first line gives {name_ids(table.columns)}. "
            "Name a column id there, or write `id,label` lines with no header. If the labelled "
            "file has no ids, its rows count from 1."
        )
    return column


def _id(value: Any, known: set[str]) -> str:
    row_id = "" if value is None else str(value).strip()
    # pandas may write 12 as 12.0, and `predict` escapes an id that a spreadsheet would run.
    unescaped = row_id[1:] if escape_formula(row_id[1:]) == row_id else row_id
    spellings = row_id, unescaped, row_id.removesuffix(".0"), f"{row_id}.0"
    return next((spelling for spelling in spellings if spelling in known), row_id)


def _check_ids(name: str, given: list[str], labelled: list[str], needed: list[str]) -> None:
    known, answered = set(labelled), Counter(given)
    repeated = {row_id for row_id, count in Counter(labelled).items() if count > 1}
    problems = {
        "repeated in the labelled data": [i for i in dict.fromkeys(needed) if i in repeated],
        "repeated in the predictions": [i for i, count in answered.items() if count > 1],
        "missing from the predictions": [i for i in dict.fromkeys(needed) if i not in answered],
        "not in the labelled data": [i for i in answered if i not in known],
    }
    found = [f"\n  {len(ids):,} {what}: {name_ids(ids)}" for what, ids in problems.items() if ids]
    if found:
        raise OlidError(
            f"The ids in {name} do not match the labelled rows one to one.{''.join(found)}\n"
            "Give each labelled row one prediction, and check --subtask and --data."
        )


def _class_id(value: Any, level: str) -> int:
    label = "" if value is None else str(value).strip().upper()
    label = YES_OR_NO.get(label, label) if level == "a" else label
    if label in LABELS[level]:
        return LABELS[level].index(label)
    advice = f"Level {level} takes {' or '.join(LABELS[level])}"
    if not label:
        raise OlidError(f"no prediction. {advice}; `predict --subtask {level}` answers every row.")
    if label in LEVEL_OF_LABEL:
        advice += f"; to score {label}, pass --subtask {LEVEL_OF_LABEL[label]}"
    raise OlidError(f"unknown label {value!r:.60}. {advice}.")


def _probabilities(
    fields: dict[str, Any], nested: str, columns: dict[str, str | None]
) -> list[float]:
    """From a `scores` object or `score_<label>` columns. One left out is what the others leave."""
    scores = fields.get(nested)
    if not isinstance(scores, dict):
        scores = {label: fields.get(column) for label, column in columns.items() if column}
    given = {label: _probability(scores[label], label) for label in columns if label in scores}
    if len(given) < len(columns) - 1:
        raise OlidError(f"scores are missing. Give one for each of {', '.join(columns)}, or none.")
    return [given.get(label, max(0, 1 - sum(given.values()))) for label in columns]


def _probability(value: Any, label: str) -> float:
    with suppress(ValueError):
        # Below 1, a comma can only be a decimal mark.
        number = float(str(value).replace(",", "."))
        if 0 <= number <= 1:
            return number
    raise OlidError(f"the score for {label} is {value!r:.60}. Give a probability, from 0 to 1.")
