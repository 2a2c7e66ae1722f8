"""Labelled posts, cut into stratified folds."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, NO_LABEL

FOLDS = 5
Row = dict[str, Any]


@dataclass(frozen=True)
class Corpus:
    name: str
    levels: tuple[str, ...]
    rows: list[Row]  # the training rows that have a label on one of `levels`
    folds: np.ndarray  # the fold that holds each of them out
    other_rows: list[Row]  # the training rows that have none, and so are never scored
    test_rows: list[Row]

    @property
    def description(self) -> dict[str, Any]:
        content = json.dumps([self.rows, self.other_rows], sort_keys=True).encode()
        sha256 = hashlib.sha256(content).hexdigest()
        return {"name": self.name, "rows": len(self.rows), "sha256": sha256}

    def split(self, fold: int) -> tuple[list[Row], list[Row]]:
        """The rows to train on, and the rows held out."""
        held_out = self.folds == fold
        return take(self.rows, ~held_out), take(self.rows, held_out)


def make_corpus(
    name: str, train: list[Row], test: list[Row], levels: tuple[str, ...], seed: int
) -> Corpus:
    applies = (class_ids(train, levels) != NO_LABEL).any(1)
    rows = take(train, applies)
    _check_enough_examples(name, rows, levels)
    folds = np.empty(len(rows), dtype=int)
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(rows, _strata(rows, levels))):
        folds[held_out] = fold
    test_rows = take(test, (class_ids(test, levels) != NO_LABEL).any(1))
    return Corpus(name, levels, rows, folds, take(train, ~applies), test_rows)


def class_ids(rows: Sequence[Row], levels: Sequence[str]) -> np.ndarray:
    """[rows, levels], with NO_LABEL where a level does not apply."""
    ids = [
        [
            LABELS[level].index(label) if (label := row[f"subtask_{level}"]) else NO_LABEL
            for level in levels
        ]
        for row in rows
    ]
    return np.array(ids, dtype=int).reshape(len(rows), len(levels))


def set_aside(
    rows: list[Row], levels: Sequence[str], one_in: int, seed: int
) -> tuple[list[Row], list[Row]]:
    """The rest, and a stratified share. Unlike scikit-learn's split, this takes rare classes."""
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    by_class = shuffled[np.argsort(_strata(rows, levels)[shuffled], kind="stable")]
    chosen = np.zeros(len(rows), dtype=bool)
    chosen[by_class[::one_in]] = True
    return take(rows, ~chosen), take(rows, chosen)


def take(rows: Sequence[Row], chosen: np.ndarray) -> list[Row]:
    return [rows[int(index)] for index in np.flatnonzero(chosen)]


def texts_of(rows: Sequence[Row]) -> list[str]:
    return [row["text"] for row in rows]


def _strata(rows: Sequence[Row], levels: Sequence[str]) -> np.ndarray:
    return np.unique(class_ids(rows, levels), axis=0, return_inverse=True)[1].ravel()


def _check_enough_examples(name: str, rows: Sequence[Row], levels: Sequence[str]) -> None:
    for level in levels:
        counts = Counter(row[f"subtask_{level}"] for row in rows)
        if scarce := [label for label in LABELS[level] if counts[label] < FOLDS]:
            found = " and ".join(f"{counts[label]} {label}" for label in scarce)
            raise OlidError(
                f"{name} has only {found} examples on level {level}, and {FOLDS} folds need at "
                f"least {FOLDS} of each class. Label more, or choose another --subtask."
            )
