"""A user's heads, and a file that labels posts on them."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import ID_COLUMNS
from olid_hf.files.labelled import UNLABELLED, YES_OR_NO
from olid_hf.files.reading import Rows, read_rows
from olid_hf.files.row_errors import refuse_faults
from olid_hf.heads import Head, Heads, column_of


def read_heads(path: Path) -> Heads:
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))["heads"]
        if not all(isinstance(entry["labels"], list) for entry in entries):
            raise TypeError("`labels` must be a list")
        heads = Heads.from_list(entries)
        if orphans := [h.parent for h in heads if h.parent and h.parent not in heads.labels]:
            raise ValueError(f"no head has the label {orphans[0]!r}")
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise OlidError(
            f"Cannot read the heads in {path}: {cause}. Give each a [[heads]] table with `name` "
            "and `labels`, and if need be `exclusive = false` or a `parent` label."
        ) from None
    return heads


def read_head_labels(
    path: Path, heads: Heads, text_column: str | None = None, encoding: str = "utf-8"
) -> list[dict[str, Any]]:
    """An exclusive head's label stands in a column named for the head. Any label may instead have
    a column of its own, with yes, no or a probability. An empty cell is unknown.
    """
    rows = read_rows(path, encoding)
    text_column, id_column = rows.text_column(text_column), rows.find_column(*ID_COLUMNS)
    by_head = {h: found for h in heads.exclusive if (found := rows.find_column(column_of(h.name)))}
    by_label = {label: found for label in heads.labels if (found := rows.find_column(label))}
    _check_columns(rows, heads, by_head, by_label)

    examples, faults = [], []
    for number, (line, fields) in enumerate(rows, 1):
        row_id = fields.get(id_column) if id_column else number
        row: dict[str, Any] = {
            "id": str(row_id).strip(),
            "text": rows.text((line, fields), text_column),
        }
        cells = {name: str(value).strip() for name, value in fields.items()}
        known = {name: cell for name, cell in cells.items() if cell.upper() not in UNLABELLED}
        try:
            soft = {x: _probability(known[c], c) for x, c in by_label.items() if c in known}
            for head in heads.exclusive:
                cell = cells.get(by_head.get(head, ""), "")
                row[column_of(head.name)] = _label(cell, head) or _likeliest(soft, head)
        except OlidError as error:
            faults.append((rows.place(line), str(error)))
            continue
        if row["text"].strip():
            examples.append(row | {"probabilities": soft})
    refuse_faults(faults)
    return examples


def _check_columns(
    rows: Rows, heads: Heads, by_head: dict[Head, str], by_label: dict[str, str]
) -> None:
    if not by_head and not by_label:
        wanted = [*(column_of(head.name) for head in heads.exclusive), *heads.independent_labels]
        raise OlidError(f"{rows.name} has no column of labels. Name one: {', '.join(wanted)}.")


def _label(cell: str, head: Head) -> str | None:
    found = next((label for label in head.labels if label.casefold() == cell.casefold()), None)
    if found is None and cell.upper() not in UNLABELLED:
        raise OlidError(
            f"unknown label {cell!r:.60} for {head.name}. Use {', '.join(head.labels)}."
        )
    return found


def _likeliest(soft: dict[str, float], head: Head) -> str | None:
    given = [label for label in head.labels if label in soft]
    if given and (
        len(given) < len(head.labels) or abs(sum(map(soft.__getitem__, given)) - 1) > 0.02
    ):
        raise OlidError(f"give a probability for each of {', '.join(head.labels)}, summing to 1.")
    return max(given, key=soft.__getitem__, default=None)


def _probability(cell: str, column: str) -> float:
    if cell.upper() in YES_OR_NO:
        return float(YES_OR_NO[cell.upper()] == "OFF")
    with suppress(ValueError):
        if 0 <= (number := float(cell.replace(",", "."))) <= 1:
            return number
    raise OlidError(f"{column!r} holds {cell!r:.60}. Give yes, no, or a probability from 0 to 1.")
