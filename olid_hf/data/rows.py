"""Labelled posts as rows, and their labels as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from olid_hf.heads import NO_LABEL, Head, Heads, column_of

# A post: `id`, `text` and, where known, each exclusive head's label under `column_of(head)`.
# It may also have `probabilities`, from label to soft or yes-or-no value, and `spans`, a list of
# (start, end, share of raters who marked it). Whatever a row leaves out is unknown.
Row = dict[str, Any]


def take(rows: Sequence[Row], chosen: np.ndarray) -> list[Row]:
    return [rows[int(index)] for index in np.flatnonzero(chosen)]


def texts_of(rows: Sequence[Row]) -> list[str]:
    return [row["text"] for row in rows]


def is_labelled(row: Mapping[str, Any], head: Head) -> bool:
    if head.exclusive:
        return bool(row.get(column_of(head.name)))
    return not row.get("probabilities", {}).keys().isdisjoint(head.labels)


def labelled_on(rows: Sequence[Row], head: Head) -> list[Row]:
    """The rows that a head is scored on."""
    return [row for row in rows if is_labelled(row, head)]


def class_ids(rows: Sequence[Row], head: Head) -> np.ndarray:
    """Each row's label on an exclusive head, or NO_LABEL where it has none."""
    labels = (row.get(column_of(head.name)) for row in rows)
    return np.array([head.labels.index(x) if x else NO_LABEL for x in labels], dtype=int)


def given_probabilities(rows: Sequence[Row], heads: Heads) -> np.ndarray:
    """[rows, labels], with NaN for what a row leaves unknown. A soft label wins over a hard one."""
    soft = [[row.get("probabilities", {}).get(x, np.nan) for x in heads.labels] for row in rows]
    given = np.array(soft, np.float32).reshape(len(rows), len(heads.labels))
    for head in heads.exclusive:
        own, ids = given[:, heads.columns[head.name]], class_ids(rows, head)
        is_hard = np.isnan(own).any(1) & (ids != NO_LABEL)
        own[is_hard] = ids[is_hard, None] == np.arange(len(head.labels))
    return given


def weigh_by_reach(probabilities: np.ndarray, heads: Heads) -> np.ndarray:
    """Training targets, in which each head is weighted by the probability of its parent label."""
    targets = probabilities.astype(np.float32)
    for head in heads:
        if head.parent in heads.labels:
            own = targets[:, heads.columns[head.name]]
            reach = targets[:, heads.labels.index(head.parent)]
            if head.exclusive:
                own *= reach[:, None]
            else:
                own[~(reach >= 0.5)] = np.nan
    return targets
