"""A user's labelled file, as the same rows that a corpus gives."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import ID_COLUMNS, TEXT_COLUMNS
from olid_hf.files.label_cells import YES_OR_NO, LabelCells
from olid_hf.files.reading import format_of_name, read_rows
from olid_hf.files.row_errors import refuse_faults
from olid_hf.files.rows import Rows
from olid_hf.heads import OLID, Head, Heads, column_of, title_of

logger = logging.getLogger(__name__)


def read_labelled(
    path: str | Path,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str = "utf-8",
    subtask: str | None = None,
    needs_text: bool = True,
    heads: Heads = OLID,
    label_map: Mapping[str, str] | None = None,
    **reading: Any,
) -> list[dict[str, Any]]:
    """Every row in file order, as `id`, `text`, a label or None for each exclusive head, such as
    `subtask_a`, and any `probabilities`.

    A row with no label or no text is kept, with no labels, and reported. `subtask` is the head
    that the caller needs: some row must have it. Without `needs_text`, a file of ids and labels
    alone will do. `reading` goes to `read_rows`.
    """
    rows = (_open_table if needs_text else open_labels)(
        Path(path), encoding, text_column=text_column, **reading
    )
    if needs_text or text_column or rows.find_column(*TEXT_COLUMNS):
        text_column = rows.text_column(text_column)
    id_column = rows.find_column(*ID_COLUMNS)
    cells = LabelCells(rows, heads, label_column, subtask, label_map or {})

    examples, naming, unusable, faults = [], [], [], []
    for number, (line, fields) in enumerate(rows, 1):
        text = (rows.text((line, fields), text_column) if text_column else None) or ""
        try:
            labels, soft = cells.read(fields)
        except OlidError as error:
            faults.append((rows.place(line), str(error)))
            continue
        row_id = fields.get(id_column) if id_column else number
        example: dict[str, Any] = {
            "id": "" if row_id is None else str(row_id).strip(),
            "text": text,
        }
        if not (labels or soft) or (text_column and not text.strip()):
            unusable.append(line)
            labels, soft = {}, {}
        elif heads.independent_labels and cells.names_a_label(fields):
            naming.append(example)
        example |= {column_of(head.name): labels.get(head.name) for head in heads.exclusive}
        example |= {"probabilities": soft} if soft else {}
        examples.append(example)
    refuse_faults(faults)

    _deny_unnamed(naming, cells.categories_by_name)
    needed = [heads.named(subtask)] if subtask in heads.names else heads
    if not any(is_labelled(example, head) for example in examples for head in needed):
        raise OlidError(
            f"{rows.name} has no post with a label for {title_of(needed[0].name).lower()}. "
            f"Label some as {' or '.join(needed[0].labels)}."
        )
    if unusable:
        logger.warning(
            "Rows with no label or no text are not used: %d, the first at %s.",
            len(unusable),
            rows.place(unusable[0]),
        )
    return examples


def is_labelled(row: Mapping[str, Any], head: Head) -> bool:
    if head.exclusive:
        return bool(row.get(column_of(head.name)))
    return not row.get("probabilities", {}).keys().isdisjoint(head.labels)


def _deny_unnamed(examples: list[dict[str, Any]], categories: list[str]) -> None:
    """Where some rows' label is a category, a row with another label is not in that category."""
    named = {label for example in examples for label in example.get("probabilities", ())}
    if denied := {label: 0.0 for label in categories if label in named}:
        for example in examples:
            example["probabilities"] = denied | example.get("probabilities", {})


def open_labels(path: Path, encoding: str, known_ids: Collection[str] = (), **reading: Any) -> Rows:
    """A table with a header, or OffensEval's `id,label` lines, which have none."""
    # Looking at the first line would use up a pipe.
    if _is_delimited(path) and path.is_file():
        with suppress(OlidError, StopIteration):
            _, first = next(iter(read_rows(path, encoding, "csv", ("id", "label"), **reading)))
            is_label = first["label"].strip().upper() in (*OLID.labels, *YES_OR_NO)
            if is_label or first["id"].strip() in known_ids:
                return read_rows(path, encoding, "csv", ("id", "label"), **reading)
    return _open_table(path, encoding, **reading)


def _open_table(path: Path, encoding: str, **reading: Any) -> Rows:
    return read_rows(path, encoding, "csv" if _is_delimited(path) else None, **reading)


def _is_delimited(path: Path) -> bool:
    # Plain lines have no place for a label, and spreadsheets save tab-separated tables as .txt.
    return format_of_name(path) in ("csv", "tsv", "lines")
