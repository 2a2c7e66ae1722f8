"""Labelled posts, cut into folds. A text that repeats across corpora stays in one fold."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from olid_hf.data.catalogue import CORPORA, find_corpus
from olid_hf.data.rows import Row, class_ids, given_probabilities, take
from olid_hf.errors import OlidError
from olid_hf.heads import Head, Heads, column_of, title_of

FOLDS = 5
# Pooled corpora are large, so each fold holds out only a tenth. A run uses up to five of them.
POOLED_FOLDS = 10


@dataclass(frozen=True)
class Corpus:
    """A run's labelled rows, their folds, and its test rows."""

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
        """Whether the rows come from `pooled_rows`, which joins corpora of the catalogue."""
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
    """Assign folds: stratified, or for pooled rows by the text's hash, so repeats share a fold."""
    labelled = _is_labelled(train, heads)
    rows = take(train, labelled)
    _check_enough_examples(name, rows, heads)
    if "corpus" in rows[0]:
        folds = np.array([pooled_fold(row["text"], seed) for row in rows])
    else:
        # Imported late, since `evaluate` needs this module in the slim install, which lacks it.
        from sklearn.model_selection import StratifiedKFold

        folds = np.empty(len(rows), dtype=int)
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        for fold, (_, held_out) in enumerate(splitter.split(rows, strata(rows, heads))):
            folds[held_out] = fold
    test_rows = take(test, _is_labelled(test, heads))
    return Corpus(name, heads, rows, folds, take(train, ~labelled), test_rows, sources)


def pooled_fold(text: str, seed: int) -> int:
    # Samples are drawn in the order of this hash, so the fold depends on its last digits instead.
    return text_hash(text) // (seed + 1) % POOLED_FOLDS


def set_aside(rows: list[Row], heads: Heads, one_in: int, seed: int) -> tuple[list[Row], list[Row]]:
    """Split the rows into the rest and a stratified sample of one row in `one_in`.

    Unlike scikit-learn's split, this accepts a class with a single row.
    """
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    by_class = shuffled[np.argsort(strata(rows, heads)[shuffled], kind="stable")]
    chosen = np.zeros(len(rows), dtype=bool)
    chosen[by_class[::one_in]] = True
    return take(rows, ~chosen), take(rows, chosen)


def strata(rows: Sequence[Row], heads: Heads) -> np.ndarray:
    """One number for each combination of the exclusive heads' labels."""
    ids = [np.zeros(len(rows), int), *(class_ids(rows, head) for head in heads.exclusive)]
    return np.unique(np.column_stack(ids), axis=0, return_inverse=True)[1].ravel()


def _is_labelled(rows: Sequence[Row], heads: Heads) -> np.ndarray:
    return ~np.isnan(given_probabilities(rows, heads)).all(1)


def scarce_labels(rows: Sequence[Row], heads: Iterable[Head]) -> dict[str, int]:
    """The classes that have fewer rows than there are folds, with their counts."""
    exclusive = [head for head in heads if head.exclusive]
    counts = {head: Counter(row.get(column_of(head.name)) for row in rows) for head in exclusive}
    return {x: own[x] for head, own in counts.items() for x in head.labels if own[x] < FOLDS}


def _check_enough_examples(name: str, rows: Sequence[Row], heads: Heads) -> None:
    for head in heads.exclusive:
        if scarce := scarce_labels(rows, [head]):
            found = " and ".join(f"{count} {label}" for label, count in scarce.items())
            raise OlidError(
                f"{name} has only {found} examples on {title_of(head.name).lower()}, and {FOLDS} "
                f"folds need at least {FOLDS} of each class. Label more, or choose another "
                "--subtask."
            )
    if len(rows) < FOLDS:
        raise OlidError(f"{name} has only {len(rows)} labelled posts. Label more.")


_IGNORED = re.compile(r"@\w+|\burl\b|https?://\S+|[\s!-/:-@\[-`{-~’]+")


def text_hash(text: str) -> int:
    """Equal for texts that differ only in case, spacing, punctuation, handles and links."""
    key = _IGNORED.sub("", text.lower()) or text
    digest = hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def pooled_rows(names: Sequence[str]) -> list[Row]:
    """The corpora's distinct training posts, each with its `corpus`, less any in a test set."""
    entries = list({entry.name: entry for entry in map(find_corpus, names)}.values())
    for entry in entries:
        if entry.report_only:
            raise OlidError(
                f"{entry.name} is kept for reporting, so nothing may be trained on it. "
                f"Leave it out, and score on it with: olid-hf evaluate --corpus {entry.name}"
            )
    tested = hashes_of_test_sets({entry.language for entry in entries})
    return [
        row | {"corpus": entry.name}
        for entry in entries
        for row in _distinct(entry.rows("train"), tested)
    ]


def hashes_of_test_sets(languages: Iterable[str] = ("en",)) -> set[int]:
    entries = [e for e in CORPORA.values() if "test" in e.splits and e.language in languages]
    return {text_hash(row["text"]) for entry in entries for row in entry.rows("test")}


def _distinct(rows: list[Row], tested: set[int]) -> list[Row]:
    """The first row with each text, unless the text is blank or its hash is in `tested`."""
    first = {row["text"]: row for row in reversed(rows)}
    kept = (row for row in rows if first[row["text"]] is row and row["text"].strip())
    return [row for row in kept if text_hash(row["text"]) not in tested]
