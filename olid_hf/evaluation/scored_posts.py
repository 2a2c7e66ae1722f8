"""The posts that `evaluate` scores on, and whether a model has already learned from them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from olid_hf.corpora.catalogue import find_corpus
from olid_hf.corpora.entry import Entry, Row
from olid_hf.corpora.folds import pooled_fold
from olid_hf.errors import OlidError
from olid_hf.evaluation.saved_records import Record, is_student, read_record
from olid_hf.files.labelled import open_labels
from olid_hf.inference.checkpoint import BUILT_IN, locate

HELD_OUT = "held-out tenth"
_PARTS = {"test": "test set", "train": "train set", HELD_OUT: HELD_OUT}


@dataclass(frozen=True)
class Posts:
    title: str
    rows: list[Row]
    corpus: Entry | None = None  # None for a user's file, whose path is the title
    part: str | None = None  # of a corpus: "test", "train" or HELD_OUT


def corpus_posts(name: str, split: str | None) -> Posts:
    """By default the test set, or where there is none the first fold of `train --corpus`."""
    entry = find_corpus(name)
    part = "train" if split == "train" else "test" if "test" in entry.splits else HELD_OUT
    rows = [row for row in entry.rows("test" if part == "test" else "train") if row["text"].strip()]
    if part == HELD_OUT:
        rows = [row for row in rows if pooled_fold(row["text"], 0) == 0]
    owner = entry.title if entry.title.casefold() == entry.name else entry.name
    return Posts(f"{owner}'s {_PARTS[part]}", rows, entry, part)


def with_category_column(
    rows: list[Row], categories: Collection[str], path: Path, encoding: str, **reading: Any
) -> list[Row]:
    """The file's `rows`, with what a `category` column beside their labels says of them.

    A post lacks a category if it is NOT or names another. Other words, such as a forum's
    sections, say nothing.
    """
    # A pipe cannot be read again.
    table = open_labels(path, encoding, **reading) if categories and path.is_file() else None
    if table is None or not (column := table.find_column("category")):
        return rows
    spellings = {name.casefold(): name for name in categories}
    cells = (str(fields.get(column)).strip().casefold() for _, fields in table)
    named = [spellings.get(cell.replace(" ", "_"), spellings.get(cell)) for cell in cells]
    used = {name for name in named if name}

    def completed(row: Row, own: str | None) -> Row:
        if not (row["text"].strip() and (own or row.get("subtask_a") == "NOT")):
            return row
        said = {name: float(name == own) for name in used}
        return row | {"probabilities": said | row.get("probabilities", {})}

    return [completed(*pair) for pair in zip(rows, named, strict=True)] if used else rows


def was_trained_on(model: str, posts: Posts) -> bool:
    folder = locate(model)
    if posts.part == "test":
        return False
    if folder in map(locate, BUILT_IN):
        return posts.part == "train"
    for path in folder.glob("record-*.json"):
        # A record from a newer release must not stand in the way of scoring.
        with suppress(OlidError):
            return _has_seen(read_record(path), posts)
    return False


def _has_seen(record: Record, posts: Posts) -> bool:
    if posts.corpus is None:
        return bool(record["data"]["name"] == Path(posts.title).name)
    if posts.corpus.name not in [corpus["name"] for corpus in record["corpora"]]:
        return False
    # Only the first fold's model leaves that tenth out. An ensemble's other members saw it.
    is_first_fold = (record["fits"], record["fold_seed"]) == (1, 0) and not is_student(record)
    return posts.part == "train" or not is_first_fold
