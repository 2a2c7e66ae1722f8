"""Chooses the posts and the head that `olid-hf evaluate` scores, and checks the options."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from olid_hf.data.catalogue import Entry, find_corpus
from olid_hf.data.folds import pooled_fold
from olid_hf.data.rows import Row, given_probabilities, labelled_on
from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import quote_some
from olid_hf.evaluation.records import Record, read_record
from olid_hf.evaluation.thresholds import Measure, check_target
from olid_hf.heads import KNOWN, LANGUAGE, LEVELS, OLID, Head, Heads, title_of
from olid_hf.inference.checkpoint import BUILT_IN, locate
from olid_hf.inference.classifier import Classifier

SPANS = "spans"
HELD_OUT = "held-out tenth"
_PARTS = {"test": "test set", "train": "train set", HELD_OUT: HELD_OUT}


@dataclass(frozen=True)
class ScoredSet:
    """The posts that systems are scored on, and the head that is scored."""

    title: str
    rows: list[Row]
    head: Head | None  # None to score spans alone
    corpus: Entry | None = None  # None for a user's file, whose path is the title
    part: str | None = None  # of a corpus: "test", "train" or HELD_OUT


def corpus_set(name: str, split: str | None, subtask: str | None, heads: Heads) -> ScoredSet:
    """A corpus's test set or, where it has none, the first fold of `train --corpus`."""
    entry = find_corpus(name)
    part = "train" if split == "train" else "test" if "test" in entry.splits else HELD_OUT
    rows = [row for row in entry.rows("test" if part == "test" else "train") if row["text"].strip()]
    if part == HELD_OUT:
        rows = [row for row in rows if pooled_fold(row["text"], 0) == 0]
    owner = entry.title if entry.title.casefold() == entry.name else entry.name
    title = f"{owner}'s {_PARTS[part]}"
    head = _corpus_head(entry, rows, subtask, heads)
    if head and labelled_on(rows, head) and not _has_both_classes(rows, head):
        raise OlidError(
            f"{title} labels only one class on {title_of(head.name)}, so a score would "
            "mean nothing. Leave out --subtask."
        )
    return ScoredSet(title, rows, head, entry, part)


def shared_heads(classifiers: Collection[Classifier]) -> Heads:
    """The heads that every model has. With no model, those that the package knows."""
    first, *others = [classifier.heads for classifier in classifiers] or [KNOWN]
    shared = [head for head in first if all(head in heads for heads in others)]
    if not shared:
        raise OlidError("The models have no head in common. Score each by itself.")
    return Heads(shared)


def choose_head(subtask: str | None, heads: Heads) -> Head:
    """The head that `--subtask` names, or by default the first."""
    if subtask is None:
        return heads[0]
    if subtask.lower() == SPANS:
        raise OlidError("These posts have no marked words. Try --corpus toxic-spans-test.")
    for name in (subtask, subtask.lower()):
        if name in heads.names:
            return heads.named(name)
    raise OlidError(f"This model has no level {subtask!r}. Choose from: {', '.join(heads.names)}.")


def _corpus_head(corpus: Entry, rows: list[Row], subtask: str | None, heads: Heads) -> Head | None:
    """The head that is named, or else the first that the corpus can score. None means spans."""
    has_spans = SPANS in corpus.labels
    if subtask is not None:
        return None if has_spans and subtask.lower() == SPANS else choose_head(subtask, heads)
    for head in heads:
        if {*corpus.labels} & {*head.labels} and _has_both_classes(rows, head):
            return head
    if has_spans:
        return None
    raise OlidError(
        f"{corpus.name} cannot score any head of this model ({', '.join(heads.names)}). "
        "Choose another --corpus, or give a labelled file with --data."
    )


def _has_both_classes(rows: list[Row], head: Head) -> bool:
    given = given_probabilities(labelled_on(rows, head), Heads([head]))
    return bool(((given > 0.5).any(0) & (given < 0.5).any(0)).any())


def heads_to_read(head: Head, heads: Heads, with_categories: bool) -> Heads:
    """The heads whose labels are read from a user's file. Its other columns are ignored.

    Every exclusive head is read, since a label on a lower level implies those above it.
    """
    categories = [x for x in heads if with_categories and not x.exclusive and x != LANGUAGE]
    if head.name in LEVELS:
        return Heads([*OLID, *categories])
    return Heads(x for x in heads if x.exclusive or x == head or x in categories)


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


def check_posts(posts: ScoredSet, models: Iterable[str]) -> Iterator[str]:
    """Refuse posts that cannot be scored, and yield a warning of whatever would flatter scores."""
    if posts.head and not labelled_on(posts.rows, posts.head):
        raise OlidError(
            f"{posts.title} has no label for {title_of(posts.head.name)}. Choose another --subtask."
        )
    counts = Counter(row["id"] for row in posts.rows)
    if repeated := [row_id for row_id, count in counts.items() if count > 1]:
        yield f"Some ids repeat, and each row counts: {quote_some(repeated)}."
    for model in models:
        if _was_trained_on(model, posts):
            yield (
                f"Warning: {model} was trained on {posts.title}. Posts that it has seen flatter "
                "its scores and void a threshold's bound. Score it on others."
            )


def _was_trained_on(model: str, posts: ScoredSet) -> bool:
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
