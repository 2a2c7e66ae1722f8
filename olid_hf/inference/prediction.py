"""What a `Classifier` answers, and the rule that turns logits into it."""

from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, LEVELS, Heads, column_of


@dataclass(slots=True)
class Prediction:
    """What a model says of one post.

    Attributes:
        subtask_a, subtask_b, subtask_c: A label, or None where the hierarchy stops or the model
            lacks the level.
        scores: Each label's probability within its level.
        span: For a post too long to read at once, the start and end of the passage that decided.
        skipped: Why the post has no label: "blank", "too long", or "language" if a passage is in
            a language that the model does not read and nothing was found in the post. It then has
            no scores or categories either.
        categories: The probability of each label that holds or not by itself, such as "threat".
        english: False if the post seems to be in another language; None if it was not checked.
        other_labels: For a model with exclusive heads other than OLID's, each one's label.
        action: Under a policy, "allow", "review" or "remove".
        rule: What called for that action, such as "threat" or "block: a phrase"; None if nothing.
        listed: Under a policy, the entries of its word lists that the post has, and what the
            model says of any text that the policy left out. None if there is neither.
        spans: The start and end of each run of offending characters, as `find_spans` gives them.
            None unless `predict` was asked for them. None too for a post that was not read, since
            an empty list would pass it as clean, unless a policy allows it or lists a word in it.
        passages: With `spans`, the start and end of each passage that a moderator should read:
            one that offends, tells of self-harm or is in `unread_language`. It may be the post.
        language: The ISO 639-1 code of the post's main language, such as "es". None if there is
            too little to tell, and "und" for a language that is neither read nor recognised.
        unread_language: Likewise, the language of a passage that the model does not read, if any.
    """

    subtask_a: str | None = None
    subtask_b: str | None = None
    subtask_c: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    skipped: str | None = None
    categories: dict[str, float] = field(default_factory=dict)
    english: bool | None = None
    other_labels: dict[str, str | None] = field(default_factory=dict)
    action: str | None = None
    rule: str | None = None
    listed: "Listed | None" = field(default=None, repr=False)
    spans: list[tuple[int, int]] | None = None
    passages: list[tuple[int, int]] | None = None
    language: str | None = None
    unread_language: str | None = None

    @property
    def is_unread(self) -> bool:
        """Whether it has no scores, or scores that say nothing of a part in another language."""
        is_doubted = self.subtask_a == "NOT" or self.rule == "language"
        return bool(self.skipped) or bool(self.unread_language and is_doubted)

    def label(self, head: str) -> str | None:
        """The label on any exclusive head, or None where it does not apply."""
        return getattr(self, column_of(head)) if head in LEVELS else self.other_labels.get(head)


@dataclass(slots=True)
class Listed:
    """The first entry that a post has from each of a policy's word lists.

    Attributes:
        with_allowed: What the model says when it reads the allowed words too.
        with_skipped: What it says of the whole post, if quotations or code were left out.
    """

    block: str | None = None
    review: str | None = None
    allow: str | None = None
    with_allowed: Prediction | None = None
    with_skipped: Prediction | None = None


@dataclass(slots=True)
class Word:
    """`post[start:end]`, and how much probability it adds to the label being explained."""

    text: str
    start: int
    end: int
    weight: float


class _Path(NamedTuple):
    """The labels that a post gets on one way down the hierarchy of heads."""

    levels: tuple[str | None, str | None, str | None]
    other_labels: dict[str, str | None]
    not_applying: list[str]  # categories whose head depends on a label that the post lacks


def probabilities(heads: Heads, logits: np.ndarray) -> np.ndarray:
    """A softmax within each exclusive head, and a sigmoid for every other label."""
    totals = np.logaddexp(logits, 0)
    for head in heads.exclusive:
        columns = heads.columns[head.name]
        totals[:, columns] = np.logaddexp.reduce(logits[:, columns], axis=1, keepdims=True)
    return np.exp(logits - totals)


class DecisionRule:
    """Turns logits into predictions, by walking down the hierarchy of heads.

    Scores are computed as arrays and paths are cached, or this would be slower than the fast model.
    """

    def __init__(self, heads: Heads) -> None:
        self.heads = heads
        self.levels = tuple(head.name for head in heads.exclusive)
        self.scored = tuple(label for head in heads.exclusive for label in head.labels)
        # Older checkpoints have a language head, whose answer is no longer used.
        self.categories = tuple(x for x in heads.independent_labels if x not in LANGUAGE.labels)
        # A path also depends on each independent label that is the parent of another head.
        parents = {head.parent for head in heads}
        self._parents = [label for label in heads.independent_labels if label in parents]
        self._scored_columns, self._category_columns, self._parent_columns = (
            np.array([heads.labels.index(label) for label in labels], np.intp)
            for labels in (self.scored, self.categories, self._parents)
        )
        self._paths: dict[tuple[str | None, tuple[int, ...]], _Path] = {}

    def first_level(self, subtask: str | None, threshold: float | None = None) -> str | None:
        """Check these options of `predict`, and return the head at which deciding starts."""
        level = next(iter(self.levels), None) if subtask is None else subtask
        if subtask is not None and level not in self.levels:
            raise OlidError(
                f"This model has no level {subtask!r}. Choose from: {', '.join(self.levels)}."
            )
        if threshold is not None and not 0 <= threshold <= 1:
            raise OlidError(f"The threshold is a probability, from 0 to 1, not {threshold}.")
        if threshold is not None and (level is None or "OFF" not in self.heads.named(level).labels):
            raise OlidError(
                f"A threshold decides between NOT and OFF, so it does not apply to level {level}. "
                "Leave it out."
            )
        return level

    def decide(
        self, logits: np.ndarray, first: str | None, threshold: float | None
    ) -> list[Prediction]:
        scores, winners = probabilities(self.heads, logits), []
        for head in self.heads.exclusive:
            own = scores[:, self.heads.columns[head.name]]
            if threshold is not None and head.name == first:
                offensive = head.labels.index("OFF")
                winners.append(np.where(own[:, offensive] >= threshold, offensive, offensive == 0))
            else:
                winners.append(own.argmax(1))
        winners += list((scores[:, self._parent_columns] >= 0.5).T)
        choices = zip(*(w.tolist() for w in winners), strict=True) if winners else repeat(())

        scored, categories = self.scored, self.categories
        predictions = []
        for choice, by_label, by_category in zip(
            choices,
            scores[:, self._scored_columns].tolist(),
            scores[:, self._category_columns].tolist(),
            strict=False,
        ):
            path = self._paths.get((first, choice)) or self._path(first, choice)
            one = Prediction(*path.levels, dict(zip(scored, by_label)))  # noqa: B905
            one.categories.update(zip(categories, by_category))  # noqa: B905
            one.other_labels.update(path.other_labels)
            for label in path.not_applying:
                del one.categories[label]
            predictions.append(one)
        return predictions

    def _path(self, first: str | None, choice: tuple[int, ...]) -> _Path:
        """Walk down the heads, given each exclusive one's winner and which `_parents` hold."""
        heads, given = self.heads, set()
        above = heads.named(first) if first else None
        while above and above.parent:  # The labels that lead to `first` are taken as given.
            given.add(above.parent)
            above = heads.owner(above.parent)

        holding = given | set(compress(self._parents, choice[len(self.levels) :]))
        labels: dict[str, str | None] = dict.fromkeys(self.levels)
        not_applying: list[str] = []
        for head in heads:
            if head.parent in heads.labels and head.parent not in holding:
                holding -= set(head.labels)
                not_applying += set(head.labels) & set(self.categories)
            elif head.exclusive:
                winner = head.labels[choice[self.levels.index(head.name)]]
                labels[head.name] = label = min(given & set(head.labels), default=winner)
                holding.add(label)
        levels = labels.pop("a", None), labels.pop("b", None), labels.pop("c", None)
        path = self._paths[first, choice] = _Path(levels, labels, not_applying)
        return path
