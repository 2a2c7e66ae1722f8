"""Labelled posts, cut into stratified folds."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from olid_hf.corpora.catalogue import CORPORA
from olid_hf.corpora.entry import Row
from olid_hf.corpora.labels import class_ids, given_probabilities
from olid_hf.corpora.pooling import text_hash
from olid_hf.errors import OlidError
from olid_hf.heads import Heads, column_of, title_of

FOLDS = 5
# Corpora taken by name are large, so a fold holds out a tenth. The first five can be fitted.
POOLED_FOLDS = 10


@dataclass(frozen=True)
class Corpus:
    name: str
    heads: Heads
    rows: list[Row]  # the training rows that have a label on one of `heads`
    folds: np.ndarray  # the fold that holds each of them out
    other_rows: list[Row]  # the training rows that have none, and so are never scored
    test_rows: list[Row]
    sources: tuple[str, ...] = ()  # the catalogue's names, if the rows come from there

    @cached_property
    def description(self) -> dict[str, Any]:
        content = json.dumps([self.rows, self.other_rows], sort_keys=True).encode()
        sha256 = hashlib.sha256(content).hexdigest()
        return {"name": self.name, "rows": len(self.rows), "sha256": sha256}

    @property
    def is_pooled(self) -> bool:
        return "corpus" in self.rows[0]

    @property
    def languages(self) -> list[str]:
        """Empty for a user's own file, of whose language nothing is known."""
        return sorted({CORPORA[name].language for name in self.sources})

    def split(self, fold: int) -> tuple[list[Row], list[Row]]:
        """The rows to train on, and the rows held out."""
        held_out = self.folds == fold
        return take(self.rows, ~held_out), take(self.rows, held_out)


def make_corpus(
    name: str,
    train: list[Row],
    test: list[Row],
    heads: Heads,
    seed: int,
    sources: tuple[str, ...] = (),
) -> Corpus:
    """The folds are stratified, or for pooled rows go by the text, so that repeats share one."""
    applies = _is_labelled(train, heads)
    rows = take(train, applies)
    _check_enough_examples(name, rows, heads)
    if "corpus" in rows[0]:
        folds = np.array([pooled_fold(row["text"], seed) for row in rows])
    else:
        # Not at the top: `evaluate` needs this module on the slim install.
        from sklearn.model_selection import StratifiedKFold

        folds = np.empty(len(rows), dtype=int)
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        for fold, (_, held_out) in enumerate(splitter.split(rows, strata(rows, heads))):
            folds[held_out] = fold
    test_rows = take(test, _is_labelled(test, heads))
    return Corpus(name, heads, rows, folds, take(train, ~applies), test_rows, sources)


def pooled_fold(text: str, seed: int) -> int:
    # Not the hash's order, by which samples are drawn, but its last digits.
    return text_hash(text) // (seed + 1) % POOLED_FOLDS


def set_aside(rows: list[Row], heads: Heads, one_in: int, seed: int) -> tuple[list[Row], list[Row]]:
    """The rest, and a stratified share. Unlike scikit-learn's split, this takes rare classes."""
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    by_class = shuffled[np.argsort(strata(rows, heads)[shuffled], kind="stable")]
    chosen = np.zeros(len(rows), dtype=bool)
    chosen[by_class[::one_in]] = True
    return take(rows, ~chosen), take(rows, chosen)


def take(rows: Sequence[Row], chosen: np.ndarray) -> list[Row]:
    return [rows[int(index)] for index in np.flatnonzero(chosen)]


def texts_of(rows: Sequence[Row]) -> list[str]:
    return [row["text"] for row in rows]


def strata(rows: Sequence[Row], heads: Heads) -> np.ndarray:
    """One number for each combination of the exclusive heads' labels."""
    ids = [np.zeros(len(rows), int), *(class_ids(rows, head) for head in heads.exclusive)]
    return np.unique(np.column_stack(ids), axis=0, return_inverse=True)[1].ravel()


def _is_labelled(rows: Sequence[Row], heads: Heads) -> np.ndarray:
    return ~np.isnan(given_probabilities(rows, heads)).all(1)


def _check_enough_examples(name: str, rows: Sequence[Row], heads: Heads) -> None:
    for head in heads.exclusive:
        counts = Counter(row.get(column_of(head.name)) for row in rows)
        if scarce := [label for label in head.labels if counts[label] < FOLDS]:
            found = " and ".join(f"{counts[label]} {label}" for label in scarce)
            raise OlidError(
                f"{name} has only {found} examples on {title_of(head.name).lower()}, and {FOLDS} "
                f"folds need at least {FOLDS} of each class. Label more, or choose another "
                "--subtask."
            )
    if len(rows) < FOLDS:
        raise OlidError(f"{name} has only {len(rows)} labelled posts. Label more.")
