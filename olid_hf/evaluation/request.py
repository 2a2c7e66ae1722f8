"""What `evaluate` is asked to score: the posts, the head, and whether the options suit them."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from olid_hf.data.catalogue import Entry, find_corpus
from olid_hf.data.folds import pooled_fold
from olid_hf.data.rows import Row, given_probabilities, labelled_on
from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import name_ids
from olid_hf.evaluation.records import Record, read_record
from olid_hf.evaluation.thresholds import Measure, check_target
from olid_hf.heads import KNOWN, LANGUAGE, LEVELS, OLID, Head, Heads, title_of
from olid_hf.inference.checkpoint import BUILT_IN, locate
from olid_hf.inference.classifier import Classifier

HELD_OUT = "held-out tenth"
_PARTS = {"test": "test set", "train": "train set", HELD_OUT: HELD_OUT}


@dataclass(frozen=True)
class ScoredSet:
    """The posts that systems are scored on."""

    title: str
    rows: list[Row]
    corpus: Entry | None = None  # None for a user's file, whose path is the title
    part: str | None = None  # of a corpus: "test", "train" or HELD_OUT


def corpus_set(name: str, split: str | None) -> ScoredSet:
    """A corpus's test set or, where it has none, the first fold of `train --corpus`."""
    entry = find_corpus(name)
    part = "train" if split == "train" else "test" if "test" in entry.splits else HELD_OUT
    rows = [row for row in entry.rows("test" if part == "test" else "train") if row["text"].strip()]
    if part == HELD_OUT:
        rows = [row for row in rows if pooled_fold(row["text"], 0) == 0]
    owner = entry.title if entry.title.casefold() == entry.name else entry.name
    return ScoredSet(f"{owner}'s {_PARTS[part]}", rows, entry, part)


def was_trained_on(model: str, posts: ScoredSet) -> bool:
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


def _has_seen(record: Record, posts: ScoredSet) -> bool:
    if posts.corpus is None:
        return record.data.name == Path(posts.title).name
    if posts.corpus.name not in [corpus["name"] for corpus in record.corpora]:
        return False
    # Only the first fold's model leaves that tenth out. An ensemble's other members saw it.
    is_first_fold = (record.fits, record.fold_seed) == (1, 0) and not record.is_student
    return posts.part == "train" or not is_first_fold


SPANS = "spans"


def shared_heads(classifiers: Collection[Classifier]) -> Heads:
    """The heads that every model has. With no model, those that the package knows."""
    first, *others = [classifier.heads for classifier in classifiers] or [KNOWN]
    shared = [head for head in first if all(head in heads for heads in others)]
    if not shared:
        raise OlidError("The models have no head in common. Score each by itself.")
    return Heads(shared)


def choose_head(subtask: str | None, heads: Heads, posts: ScoredSet | None) -> Head | None:
    """The one that is named, or the first that a corpus's `posts` can score. None means spans."""
    spoken = {*(posts.corpus.labels if posts and posts.corpus else heads.labels)}
    scorable = [
        head
        for head in heads
        if spoken & {*head.labels} and (posts is None or _has_both_sides(posts.rows, head))
    ]
    if subtask is None:
        if scorable:
            return scorable[0]
        if SPANS not in spoken:
            assert posts
            assert posts.corpus
            raise OlidError(
                f"{posts.corpus.name} cannot score any head of this model "
                f"({', '.join(heads.names)}). Choose another --corpus, or give a labelled file "
                "with --data."
            )
    if subtask is None or subtask.lower() == SPANS:
        if SPANS not in spoken:
            raise OlidError("These posts have no marked words. Try --corpus toxic-spans-test.")
        return None
    for name in (subtask, subtask.lower()):
        if name in heads.names:
            head = heads.named(name)
            if posts and labelled_on(posts.rows, head) and not _has_both_sides(posts.rows, head):
                raise OlidError(
                    f"{posts.title} labels only one class on {title_of(name)}, so a score would "
                    "mean nothing. Leave out --subtask."
                )
            return head
    raise OlidError(f"This model has no level {subtask!r}. Choose from: {', '.join(heads.names)}.")


def _has_both_sides(rows: list[Row], head: Head) -> bool:
    given = given_probabilities(labelled_on(rows, head), Heads([head]))
    return bool(((given > 0.5).any(0) & (given < 0.5).any(0)).any())


def heads_to_read(head: Head, heads: Heads, with_categories: bool) -> Heads:
    """A file's other columns are left alone. A lower level's label implies those above it."""
    exclusive = OLID if head.name in LEVELS else heads.exclusive
    others = [one for one in heads if not one.exclusive and with_categories and one != LANGUAGE]
    order = OLID if head.name in LEVELS else ()
    wanted = {head, *exclusive, *others}
    return Heads(one for one in dict.fromkeys([*order, *heads]) if one in wanted)


def check_targets(precision: float | None, recall: float | None) -> dict[Measure, float]:
    given: dict[Measure, float | None] = {"precision": precision, "recall": recall}
    targets = {measure: target for measure, target in given.items() if target is not None}
    for measure, target in targets.items():
        check_target(measure, target)
    return targets


def check_options(
    head: Head | None, has_threshold: bool, score_column: str | None, files: Sequence[Path]
) -> None:
    name = head.name if head else SPANS
    if has_threshold and name != "a":
        raise OlidError(
            f"A threshold decides between NOT and OFF, so it does not apply to level {name}. "
            "Leave it out, or use --subtask a. --write-policy finds thresholds for categories."
        )
    if files and not head:
        raise OlidError("A predictions file has no spans. Give a model with --model.")
    if score_column and head and name != "a":
        raise OlidError(
            f"--score-column is the probability of OFF. For {title_of(name)}, name the file's "
            f"columns {', '.join(f'score_{label}' for label in head.labels)}."
        )


def check_posts(posts: ScoredSet, head: Head | None, models: Sequence[str]) -> list[str]:
    """Refuse posts that cannot be scored, and return warnings of what would flatter scores."""
    if head and not labelled_on(posts.rows, head):
        raise OlidError(
            f"{posts.title} has no label for {title_of(head.name)}. Choose another --subtask."
        )
    counts = Counter(row["id"] for row in posts.rows)
    repeated = [row_id for row_id, count in counts.items() if count > 1]
    return [f"Some ids repeat, and each row counts: {name_ids(repeated)}."] * bool(repeated) + [
        f"Warning: {model} was trained on {posts.title}. Posts that it has seen flatter its "
        "scores and void a threshold's bound. Score it on others."
        for model in models
        if was_trained_on(model, posts)
    ]
