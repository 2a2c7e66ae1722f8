"""What a user asks of `evaluate`: the head that is meant, and whether the rest suits it."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from olid_hf.corpora.catalogue import find_corpus
from olid_hf.errors import OlidError
from olid_hf.evaluation.scored_posts import Posts, was_trained_on
from olid_hf.evaluation.system_predictions import labelled_on, name_ids
from olid_hf.evaluation.thresholds import Measure, check_target
from olid_hf.heads import KNOWN, LANGUAGE, LEVELS, OLID, Head, Heads, title_of
from olid_hf.inference.checkpoint import locate, read_config
from olid_hf.inference.classifier import Classifier

SPANS = "spans"


def shared_heads(classifiers: Collection[Classifier]) -> Heads:
    """Those that every model has; with no model, those that the package knows."""
    first, *others = [classifier.heads for classifier in classifiers] or [KNOWN]
    shared = [head for head in first if all(head in heads for heads in others)]
    if not shared:
        raise OlidError("The two models have no head in common. Score each by itself.")
    return Heads(shared)


def choose_head(subtask: str | None, heads: Heads, corpus: str | None) -> Head | None:
    """The one that is named, or the first that the posts can score. None stands for spans."""
    spoken = {*(find_corpus(corpus).labels if corpus else heads.labels)}
    if subtask is None:
        for head in heads:
            if spoken >= {*head.labels} if head.exclusive else spoken & {*head.labels}:
                return head
        if SPANS not in spoken:
            raise OlidError(
                f"{corpus} cannot score any head of this model ({', '.join(heads.names)}). "
                "Choose another --corpus, or give a labelled file with --data."
            )
    if subtask is None or subtask.lower() == SPANS:
        if SPANS not in spoken:
            raise OlidError("These posts have no marked words. Try --corpus toxic-spans-test.")
        return None
    for name in (subtask, subtask.lower()):
        if name in heads.names:
            return heads.named(name)
    raise OlidError(f"This model has no level {subtask!r}. Choose from: {', '.join(heads.names)}.")


def heads_to_read(head: Head, heads: Heads, with_categories: bool) -> Heads:
    """A file's other columns are left alone. A lower level's label implies those above it."""
    exclusive = OLID if head.name in LEVELS else heads.exclusive
    others = [one for one in heads if not one.exclusive and with_categories and one != LANGUAGE]
    order = OLID if head.name in LEVELS else ()
    wanted = {head, *exclusive, *others}
    return Heads(one for one in dict.fromkeys([*order, *heads]) if one in wanted)


def marks_words(model: str) -> bool:
    return read_config(locate(model)).get("span_threshold") is not None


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


def check_posts(posts: Posts, head: Head | None, models: Sequence[str]) -> list[str]:
    """Returns warnings of what would flatter the scores."""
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
