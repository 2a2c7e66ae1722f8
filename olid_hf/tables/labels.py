"""Reads the labels in a user's file, into the same rows that a corpus gives."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from olid_hf.data.rows import Row, is_labelled
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, LANGUAGE, LEVELS, OFFENCES, OLID, Head, Heads, column_of, title_of
from olid_hf.tables.headers import ID_COLUMNS, LABEL_COLUMNS, TEXT_COLUMNS
from olid_hf.tables.reading import format_of_name, read_rows
from olid_hf.tables.stream import RowStream
from olid_hf.tables.values import value_at

logger = logging.getLogger(__name__)

_YES_OR_NO = {
    **dict.fromkeys(("0", "0.0", "FALSE", "NO"), "NOT"),
    **dict.fromkeys(("1", "1.0", "TRUE", "YES"), "OFF"),
}
_UNLABELLED = ("", "NULL", "NONE", "NA", "N/A", "NAN")
_MOST_FAULTS_SHOWN = 10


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
    """Read every row of a labelled file, in order.

    A row has `id`, `text`, a label or None for each exclusive head, such as `subtask_a`, and any
    `probabilities`. A row with no label or no text is reported, and kept with no labels.

    Args:
        subtask: The head that the caller needs. Some row must have a label for it.
        needs_text: If False, a file of ids and labels alone will do.
        reading: Options for `read_rows`.
    """
    open_file = _open_table if needs_text else open_labels
    rows = open_file(Path(path), encoding, text_column=text_column, **reading)
    if needs_text or text_column or rows.find_column(*TEXT_COLUMNS):
        text_column = rows.text_column(text_column)
    id_column = rows.find_column(*ID_COLUMNS)
    cells = LabelCells(rows, heads, label_column, subtask, label_map or {})

    examples, with_named_label, unusable, faults = [], [], [], []
    for number, (line, fields) in enumerate(rows, 1):
        text = (rows.text((line, fields), text_column) if text_column else None) or ""
        try:
            labels, probabilities = cells.read(fields)
        except OlidError as error:
            faults.append((rows.place(line), str(error)))
            continue
        row_id = fields.get(id_column) if id_column else number
        example: Row = {"id": _text(row_id), "text": text}
        if not (labels or probabilities) or (text_column and not text.strip()):
            unusable.append(line)
            labels, probabilities = {}, {}
        elif heads.independent_labels and cells.names_a_label(fields):
            with_named_label.append(example)
        example |= {column_of(head.name): labels.get(head.name) for head in heads.exclusive}
        example |= {"probabilities": probabilities} if probabilities else {}
        examples.append(example)
    refuse_faults(faults)

    _add_negatives(with_named_label, cells.categories_without_columns)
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


def _add_negatives(examples: list[dict[str, Any]], categories: list[str]) -> None:
    """If any row's label is a category, give the other rows a probability of 0 for it."""
    named = {label for example in examples for label in example.get("probabilities", ())}
    if negatives := {label: 0.0 for label in categories if label in named}:
        for example in examples:
            example["probabilities"] = negatives | example.get("probabilities", {})


def open_labels(
    path: Path, encoding: str, known_ids: Collection[str] = (), **reading: Any
) -> RowStream:
    """Open a table with a header, or OffensEval's `id,label` lines, which have none."""
    # Looking at the first line would use up a pipe.
    if _is_delimited(path) and path.is_file():
        with suppress(OlidError, StopIteration):
            _, first = next(iter(read_rows(path, encoding, "csv", ("id", "label"), **reading)))
            is_label = parse_label(first["label"], OLID.labels, yes_is_off=True)
            if is_label or first["id"].strip() in known_ids:
                return read_rows(path, encoding, "csv", ("id", "label"), **reading)
    return _open_table(path, encoding, **reading)


def _open_table(path: Path, encoding: str, **reading: Any) -> RowStream:
    return read_rows(path, encoding, "csv" if _is_delimited(path) else None, **reading)


def _is_delimited(path: Path) -> bool:
    # Plain lines have no place for a label, and spreadsheets save tab-separated tables as .txt.
    return format_of_name(path) in ("csv", "tsv", "lines")


class LabelCells:
    """Finds a file's columns of labels, and reads each row's labels from them.

    Labels stand in a column for each exclusive head, or in one column for all heads. Any label may
    also have a column of its own, with yes, no or a probability. An empty cell is unknown.
    """

    def __init__(
        self,
        rows: RowStream,
        heads: Heads,
        chosen: str | None,
        subtask: str | None,
        label_map: Mapping[str, str],
    ) -> None:
        self._heads, self._subtask, self._label_map = heads, subtask, label_map
        self._spellings = {label.upper(): label for label in heads.labels}
        if unknown := [x for x in label_map.values() if x and x.upper() not in self._spellings]:
            raise OlidError(
                f"--label-map gives {unknown[0]!r}, which is not a label. After each =, "
                f"put one of: {', '.join(heads.labels)}."
            )
        self._columns_by_label = _columns_by_label(rows, heads)
        wanted = [head for head in heads if head.name == subtask and not head.exclusive]
        is_enough = wanted and self._columns_by_label.keys() & wanted[0].labels
        self._columns = {} if is_enough and not chosen else self._label_columns(rows, chosen)

    def read(self, fields: dict[str, Any]) -> tuple[dict[str, str], dict[str, float]]:
        """The label on each exclusive head that the row states or implies, and probabilities."""
        cells = {label: _cell(fields, column) for label, column in self._columns_by_label.items()}
        probabilities = {
            label: _probability(cell, self._columns_by_label[label])
            for label, cell in cells.items()
            if cell.upper() not in _UNLABELLED
        }
        path: dict[str, str] = {}
        for column, head in self._columns.items():
            if label := self._label(_cell(fields, column), column, head):
                self._imply(label, path, probabilities)
        for head in self._heads.exclusive:
            if likeliest := _likeliest(probabilities, head):
                path.setdefault(head.name, likeliest)
        return path, probabilities

    def names_a_label(self, fields: dict[str, Any]) -> bool:
        return any(self._label(_cell(fields, c), c, head) for c, head in self._columns.items())

    @property
    def categories_without_columns(self) -> list[str]:
        """The categories that have no column of their own, and so appear only as a row's label."""
        return [x for x in self._heads.independent_labels if x not in self._columns_by_label]

    def _label_columns(self, rows: RowStream, chosen: str | None) -> dict[str, Head | None]:
        """Each column of labels, with the head that it is limited to."""
        # The review page's name for a moderator's corrections, in a file that had labels before.
        corrected = [x for x in rows.columns if re.fullmatch("(reviewed_)+label", x)]
        if chosen is None and corrected:
            return {max(corrected, key=len): None}
        by_head: dict[str, Head | None] = {
            column: head
            for head in self._heads.exclusive
            if (column := rows.find_column(column_of(head.name)))
        }
        if chosen is None and by_head:
            # `predict` adds these columns, and a model must not be scored on its own answers.
            if rows.find_column("scores", *(f"score_{x}" for x in self._heads.labels)):
                if own_labels := rows.find_column(*LABEL_COLUMNS):
                    return {own_labels: None}
                logger.warning(
                    "The labels in %s look like a model's own answers, from `predict`. Unless you "
                    "corrected them, name your column of labels with --label-column.",
                    rows.name,
                )
            return by_head
        usual = [name for name in LABEL_COLUMNS if name.upper() not in self._spellings]
        if chosen is None and self._columns_by_label and not rows.find_column(*usual):
            return {}
        return {rows.path("label", chosen, LABEL_COLUMNS): None}

    def _label(self, cell: str, column: str, head: Head | None) -> str | None:
        word = self._label_map.get(cell.upper(), cell).upper()
        level = head.name if head else self._subtask
        binary = "a" in self._heads.names and (level == "a" if head else level not in ("b", "c"))
        known = head.labels if head else self._heads.labels
        if label := parse_label(word, known, yes_is_off=binary):
            return label
        if word in _UNLABELLED:
            return None
        also = "; for level a, also 0/1, false/true or no/yes" if binary else ""
        raise OlidError(
            f"unknown label {cell!r:.60} in {column!r}. Use {', '.join(known)}{also}. "
            "--label-map says what other words mean."
        )

    def _imply(self, label: str, path: dict[str, str], probabilities: dict[str, float]) -> None:
        """Record a label and those that it implies, as IND implies TIN and OFF."""
        implied: str | None = label
        while implied and (head := self._heads.owner(implied)):
            if not head.exclusive:
                probabilities.setdefault(implied, 1.0)
            elif path.setdefault(head.name, implied) != implied:
                raise OlidError(
                    f"{label} applies only to {implied} posts, but this one is "
                    f"{path[head.name]}. Correct one of the two."
                )
            implied = head.parent or ("OFF" if implied in OFFENCES else None)


def _columns_by_label(rows: RowStream, heads: Heads) -> dict[str, str]:
    """The column that is named after each label, for the labels that have one."""
    # A column named "ind" or "off" is more likely something else than one of OLID's labels.
    # `english` is a column of `predict`'s own answers.
    labelled = [head for head in heads if head.name not in LEVELS and head != LANGUAGE]
    labels = [label for head in labelled for label in head.labels]
    taken = [rows.find_column(column_of(head.name)) for head in heads.exclusive]
    found = {label: rows.find_column(label) for label in labels}
    return {label: column for label, column in found.items() if column and column not in taken}


def _cell(fields: dict[str, Any], column: str) -> str:
    return _text(value_at(fields, column))


def _likeliest(probabilities: dict[str, float], head: Head) -> str | None:
    given = {label: probabilities[label] for label in head.labels if label in probabilities}
    if given and (len(given) < len(head.labels) or abs(sum(given.values()) - 1) > 0.02):
        raise OlidError(f"give a probability for each of {', '.join(head.labels)}, summing to 1.")
    return max(given, key=given.__getitem__, default=None)


def parse_label(value: Any, labels: Sequence[str], yes_is_off: bool = False) -> str | None:
    """The one of `labels` that a cell names, in any case."""
    word, spellings = _text(value).upper(), {label.upper(): label for label in labels}
    return spellings.get(word) or spellings.get(_YES_OR_NO.get(word, "") if yes_is_off else "")


def parse_probability(value: Any) -> float | None:
    with suppress(ValueError):
        # Below 1, a comma can only be a decimal mark.
        if 0 <= (number := float(_text(value).replace(",", "."))) <= 1:
            return number
    return None


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _probability(cell: str, column: str) -> float:
    if answer := parse_label(cell, LABELS["a"], yes_is_off=True):
        return float(answer == "OFF")
    if (probability := parse_probability(cell)) is None:
        raise OlidError(
            f"{column!r} holds {cell!r:.60}. Give yes, no, or a probability from 0 to 1."
        )
    return probability


def with_category_column(
    rows: list[Row], categories: Sequence[str], path: Path, encoding: str, **reading: Any
) -> list[Row]:
    """Add probabilities to the file's `rows` from its `category` column, if it has one.

    A post lacks a category if it is NOT or names another. Other words, such as a forum's
    sections, say nothing.
    """
    # A pipe cannot be read again.
    table = open_labels(path, encoding, **reading) if categories and path.is_file() else None
    if table is None or not (column := table.find_column("category")):
        return rows
    cells = (_cell(fields, column) for _, fields in table)
    named = [
        parse_label(cell.replace(" ", "_"), categories) or parse_label(cell, categories)
        for cell in cells
    ]
    used = {name for name in named if name}

    def completed(row: Row, own: str | None) -> Row:
        if not (row["text"].strip() and (own or row.get("subtask_a") == "NOT")):
            return row
        said = {name: float(name == own) for name in used}
        return row | {"probabilities": said | row.get("probabilities", {})}

    return [completed(*pair) for pair in zip(rows, named, strict=True)] if used else rows


def refuse_faults(faults: Sequence[tuple[str, str]]) -> None:
    """Raise one error for all (place, message) pairs. Each message shows at its first place."""
    if not faults:
        return
    counts = Counter(message for _, message in faults)
    first_place = {message: place for place, message in reversed(faults)}
    shown = list(counts.items())[:_MOST_FAULTS_SHOWN]
    lines = [
        f"{first_place[message]}: {message}" + (f" ({count:,} such rows)" if count > 1 else "")
        for message, count in shown
    ]
    if rest := len(faults) - sum(count for _, count in shown):
        lines.append(f"Rows with other faults: {rest:,}.")
    raise OlidError("\n".join(lines))


def read_label_map(options: Iterable[str]) -> dict[str, str]:
    """Parse `removed=OFF,ok=NOT` into upper-case words and their labels, which may be empty."""
    pairs = [pair.rpartition("=") for option in options for pair in option.split(",")]
    for _, equals, rest in pairs:
        if not equals:
            raise OlidError(f"--label-map takes pairs such as removed=OFF,ok=NOT, not {rest!r}.")
    return {word.strip().upper(): label.strip() for word, _, label in pairs}
