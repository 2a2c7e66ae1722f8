"""Which columns of a user's file hold labels, and what a row's cells in them say."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.files.column_names import LABEL_COLUMNS
from olid_hf.files.nesting import value_at
from olid_hf.files.rows import Rows
from olid_hf.heads import LANGUAGE, LEVELS, OFFENCES, Head, Heads, column_of

logger = logging.getLogger(__name__)

YES_OR_NO = {
    **dict.fromkeys(("0", "0.0", "FALSE", "NO"), "NOT"),
    **dict.fromkeys(("1", "1.0", "TRUE", "YES"), "OFF"),
}
_UNLABELLED = ("", "NULL", "NONE", "NA", "N/A", "NAN")


class LabelCells:
    """Labels stand in a column for each exclusive head, or in one column for all heads. Any label
    may also have a column of its own, with yes, no or a probability. An empty cell is unknown.
    """

    def __init__(
        self,
        rows: Rows,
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
        self._own_columns = _own_columns(rows, heads)
        wanted = [head for head in heads if head.name == subtask and not head.exclusive]
        is_enough = wanted and self._own_columns.keys() & wanted[0].labels
        self._columns = {} if is_enough and not chosen else self._label_columns(rows, chosen)

    def read(self, fields: dict[str, Any]) -> tuple[dict[str, str], dict[str, float]]:
        """The label on each exclusive head that the row states or implies, and probabilities."""
        cells = {label: _cell(fields, column) for label, column in self._own_columns.items()}
        soft = {
            label: _probability(cell, self._own_columns[label])
            for label, cell in cells.items()
            if cell.upper() not in _UNLABELLED
        }
        path: dict[str, str] = {}
        for column, head in self._columns.items():
            if label := self._label(_cell(fields, column), column, head):
                self._imply(label, path, soft)
        for head in self._heads.exclusive:
            if likeliest := _likeliest(soft, head):
                path.setdefault(head.name, likeliest)
        return path, soft

    def names_a_label(self, fields: dict[str, Any]) -> bool:
        return any(self._label(_cell(fields, c), c, head) for c, head in self._columns.items())

    @property
    def categories_by_name(self) -> list[str]:
        """The independent labels that a row can only get by naming them."""
        return [x for x in self._heads.independent_labels if x not in self._own_columns]

    def _label_columns(self, rows: Rows, chosen: str | None) -> dict[str, Head | None]:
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
        if chosen is None and self._own_columns and not rows.find_column(*usual):
            return {}
        return {rows.path("label", chosen, LABEL_COLUMNS): None}

    def _label(self, cell: str, column: str, head: Head | None) -> str | None:
        word = self._label_map.get(cell.upper(), cell).upper()
        level = head.name if head else self._subtask
        binary = "a" in self._heads.names and (level == "a" if head else level not in ("b", "c"))
        known = head.labels if head else self._heads.labels
        for spelling in (word, YES_OR_NO.get(word, "") if binary else ""):
            if self._spellings.get(spelling) in known:
                return self._spellings[spelling]
        if word in _UNLABELLED:
            return None
        also = "; for level a, also 0/1, false/true or no/yes" if binary else ""
        raise OlidError(
            f"unknown label {cell!r:.60} in {column!r}. Use {', '.join(known)}{also}. "
            "--label-map says what other words mean."
        )

    def _imply(self, label: str, path: dict[str, str], soft: dict[str, float]) -> None:
        """A label holds, and so do those that lead to it."""
        implied: str | None = label
        while implied and (head := self._heads.owner(implied)):
            if not head.exclusive:
                soft.setdefault(implied, 1.0)
            elif path.setdefault(head.name, implied) != implied:
                raise OlidError(
                    f"{label} applies only to {implied} posts, but this one is "
                    f"{path[head.name]}. Correct one of the two."
                )
            implied = head.parent or ("OFF" if implied in OFFENCES else None)


def _own_columns(rows: Rows, heads: Heads) -> dict[str, str]:
    # A column named "ind" or "off" is more likely something else than one of OLID's labels.
    # `english` is a column of `predict`'s own answers.
    labelled = [head for head in heads if head.name not in LEVELS and head != LANGUAGE]
    labels = [label for head in labelled for label in head.labels]
    taken = [rows.find_column(column_of(head.name)) for head in heads.exclusive]
    found = {label: rows.find_column(label) for label in labels}
    return {label: column for label, column in found.items() if column and column not in taken}


def _cell(fields: dict[str, Any], column: str) -> str:
    value = value_at(fields, column)
    return "" if value is None else str(value).strip()


def _likeliest(soft: dict[str, float], head: Head) -> str | None:
    given = {label: soft[label] for label in head.labels if label in soft}
    if given and (len(given) < len(head.labels) or abs(sum(given.values()) - 1) > 0.02):
        raise OlidError(f"give a probability for each of {', '.join(head.labels)}, summing to 1.")
    return max(given, key=given.__getitem__, default=None)


def _probability(cell: str, column: str) -> float:
    if cell.upper() in YES_OR_NO:
        return float(YES_OR_NO[cell.upper()] == "OFF")
    with suppress(ValueError):
        if 0 <= (number := float(cell.replace(",", "."))) <= 1:
            return number
    raise OlidError(f"{column!r} holds {cell!r:.60}. Give yes, no, or a probability from 0 to 1.")
