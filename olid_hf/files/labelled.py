"""A user's labelled file, as the same rows that OLID gives."""

import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import ID_COLUMNS, LABEL_COLUMNS, TEXT_COLUMNS
from olid_hf.files.reading import FORMAT_OF_SUFFIX, Rows, read_rows
from olid_hf.files.row_errors import refuse_faults
from olid_hf.heads import LABELS, LEVELS, PARENT_LABEL

logger = logging.getLogger(__name__)

LEVEL_OF_LABEL = {label: level for level in LEVELS for label in LABELS[level]}
YES_OR_NO = {
    **dict.fromkeys(("0", "0.0", "FALSE", "NO"), "NOT"),
    **dict.fromkeys(("1", "1.0", "TRUE", "YES"), "OFF"),
}
UNLABELLED = ("", "NULL", "NONE", "NA", "N/A", "NAN")


def read_labelled(
    path: str | Path,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str = "utf-8",
    subtask: str | None = None,
    needs_text: bool = True,
) -> list[dict[str, Any]]:
    """Every row as `id`, `text` and `subtask_a`, `_b`, `_c` (a label or None), in file order.

    A row with no label or no text is kept, with None at every level, and reported. `subtask` is
    the level that the caller needs: some row must have it. Without `needs_text`, a file of ids
    and labels alone will do.
    """
    rows = (_open_table if needs_text else open_labels)(Path(path), encoding)
    if needs_text or text_column or rows.find_column(*TEXT_COLUMNS):
        text_column = rows.text_column(text_column)
    id_column = rows.find_column(*ID_COLUMNS)
    label_columns = _label_columns(rows, label_column)

    examples, unusable, faults = [], [], []
    for number, (line, fields) in enumerate(rows, 1):
        text = rows.text((line, fields), text_column) if text_column else ""
        try:
            labels = _labels(fields, label_columns, subtask)
        except OlidError as error:
            faults.append((rows.place(line), str(error)))
            continue
        if not labels or (text_column and not text.strip()):
            unusable.append(line)
            labels = {}
        row_id = fields.get(id_column) if id_column else number
        examples.append(
            {"id": "" if row_id is None else str(row_id).strip(), "text": text}
            | {f"subtask_{level}": labels.get(level) for level in LEVELS}
        )

    refuse_faults(faults)
    needed = subtask if subtask in LEVELS else "a"
    if not any(example[f"subtask_{needed}"] for example in examples):
        raise OlidError(
            f"{rows.name} has no post with a label for level {needed}. "
            f"Label some as {' or '.join(LABELS[needed])}."
        )
    if unusable:
        logger.warning(
            "Rows with no label or no text are not used: %d, the first at %s.",
            len(unusable),
            rows.place(unusable[0]),
        )
    return examples


def open_labels(path: Path, encoding: str, known_ids: Collection[str] = ()) -> Rows:
    """A table with a header, or OffensEval's `id,label` lines, which have none."""
    # Looking at the first line would use up a pipe.
    if _is_delimited(path) and path.is_file():
        with suppress(OlidError, StopIteration):
            _, first = next(iter(read_rows(path, encoding, "csv", columns=("id", "label"))))
            is_label = first["label"].strip().upper() in LEVEL_OF_LABEL | YES_OR_NO
            if is_label or first["id"].strip() in known_ids:
                return read_rows(path, encoding, "csv", columns=("id", "label"))
    return _open_table(path, encoding)


def _open_table(path: Path, encoding: str) -> Rows:
    return read_rows(path, encoding, "csv" if _is_delimited(path) else None)


def _is_delimited(path: Path) -> bool:
    # Plain lines have no place for a label, and spreadsheets save tab-separated tables as .txt.
    return FORMAT_OF_SUFFIX.get(path.suffix.lower()) in ("csv", "tsv", "lines")


def _label_columns(rows: Rows, chosen: str | None) -> dict[str, str | None]:
    """Each column of labels, with the level that it is limited to."""
    by_level: dict[str, str | None] = {
        column: level for level in LEVELS if (column := rows.find_column(f"subtask_{level}"))
    }
    if chosen is None and by_level:
        # `predict` adds these columns, and a model must not be scored on its own answers.
        if rows.find_column("scores", *(f"score_{x}" for x in LEVEL_OF_LABEL)):
            if own_labels := rows.find_column(*LABEL_COLUMNS):
                return {own_labels: None}
            logger.warning(
                "The labels in %s look like a model's own answers, from `predict`. Unless you "
                "corrected them, name your column of labels with --label-column.",
                rows.name,
            )
        return by_level
    return {rows.column("label", chosen, LABEL_COLUMNS): None}


def _labels(
    fields: dict[str, Any], columns: dict[str, str | None], subtask: str | None
) -> dict[str, str]:
    """A row's label at each level that it states or implies."""
    path: dict[str, str] = {}
    for column, level in columns.items():
        label = str(fields.get(column)).strip().upper()
        if label in UNLABELLED:
            continue
        binary = (level or subtask) not in ("b", "c")
        label = YES_OR_NO.get(label, label) if binary else label
        known = LABELS[level] if level else tuple(LEVEL_OF_LABEL)
        if label not in known:
            also = "; for level a, also 0/1, false/true or no/yes" if binary else ""
            raise OlidError(
                f"unknown label {fields[column]!r:.60} in {column!r}. Use {', '.join(known)}{also}."
            )
        for implied_level, implied in _path_to(label).items():
            if path.setdefault(implied_level, implied) != implied:
                raise OlidError(
                    f"{label} applies only to {implied} posts, but this one is "
                    f"{path[implied_level]}. Correct one of the two."
                )
    return path


def _path_to(label: str) -> dict[str, str]:
    level = LEVEL_OF_LABEL[label]
    above = _path_to(PARENT_LABEL[level]) if level in PARENT_LABEL else {}
    return above | {level: label}
