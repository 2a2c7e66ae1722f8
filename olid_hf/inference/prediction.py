"""What a `Classifier` answers, and the rule that turns logits into it."""

import re
from dataclasses import dataclass, field
from itertools import compress, islice, repeat
from typing import NamedTuple

import numpy as np
from tokenizers.normalizers import Normalizer

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, LEVELS, Heads, column_of
from olid_hf.inference.backend import whole_characters


@dataclass(slots=True)
class Prediction:
    """What a model says of one post.

    Attributes:
        subtask_a, subtask_b, subtask_c: A label, or None where the hierarchy stops or the model
            lacks the level.
        scores: Each label's probability within its level.
        span: For a post too long to read at once, the start and end of the passage that decided.
        skipped: Why the post has no label: "blank", "too long", or "language" if it does not seem
            to be English and nothing was found in it. It then has no scores or categories either.
        categories: The probability of each label that holds or not by itself, such as "threat".
        english: False if the post seems to be in another language; None if the model cannot tell.
        other_labels: For a model with exclusive heads other than OLID's, each one's label.
        action: Under a policy, "allow", "review" or "remove".
        rule: What called for that action, such as "threat" or "block: a phrase"; None if nothing.
        listed: Under a policy, the entries of its word lists that the post has; None if none.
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

    def label(self, head: str) -> str | None:
        """The label on any exclusive head, or None where it does not apply."""
        return getattr(self, column_of(head)) if head in LEVELS else self.other_labels.get(head)


@dataclass(slots=True)
class Listed:
    """The first entry that a post has from each of a policy's word lists.

    Attributes:
        with_allowed: What the model says when it reads the allowed words too.
    """

    block: str | None = None
    review: str | None = None
    allow: str | None = None
    with_allowed: Prediction | None = None


@dataclass(slots=True)
class Word:
    """`post[start:end]`, and how much probability it adds to the label being explained."""

    text: str
    start: int
    end: int
    weight: float


(_ENGLISH,) = LANGUAGE.labels
# A few words of slang look foreign, while an English sentence leaves no doubt. So a sentence is
# English from a probability of 0.95, and anything shorter from 0.1. These are their logits.
_ENGLISH_SENTENCE, _ENGLISH_PHRASE = 2.94, -2.2
_WORDS_IN_A_SENTENCE = 4
_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u036f]")
_HANDLE_OR_LINK = re.compile(r"@[a-zA-Z0-9_]+|URL|https?://[!-~]+")
_SCRIPT_SAMPLE = 1000  # characters
_MOST_LETTERS_IN_A_FACE = 2  # as in ¯\_(ツ)_/¯


class _Path(NamedTuple):
    levels: tuple[str | None, str | None, str | None]
    english: bool | None
    other_labels: dict[str, str | None]
    not_applying: list[str]  # categories whose head depends on a label that the post lacks


def probabilities(heads: Heads, logits: np.ndarray) -> np.ndarray:
    """A softmax within each exclusive head, and a sigmoid for every other label."""
    totals = np.logaddexp(logits, 0)
    for head in heads.exclusive:
        columns = heads.columns[head.name]
        totals[:, columns] = np.logaddexp.reduce(logits[:, columns], axis=1, keepdims=True)
    return np.exp(logits - totals)


def settle_language(
    heads: Heads, logits: np.ndarray, texts: list[str], normalizer: Normalizer | None
) -> None:
    """Move the logit of `english` to the side that each post's script and length call for."""
    if _ENGLISH not in heads.labels:
        return
    column = logits[:, heads.labels.index(_ENGLISH)]
    for index, (text, logit) in enumerate(zip(texts, column.tolist(), strict=True)):
        foreign = 0 if text.isascii() else _foreign_letters(text[:_SCRIPT_SAMPLE], normalizer)
        if foreign > _MOST_LETTERS_IN_A_FACE:
            column[index] = -_ENGLISH_SENTENCE
        elif logit < _ENGLISH_SENTENCE:
            words = len(list(islice(_WORD.finditer(text), _WORDS_IN_A_SENTENCE)))
            if not words:  # Emoji and numbers alone are in no language.
                column[index] = _ENGLISH_SENTENCE
            elif words < _WORDS_IN_A_SENTENCE and not foreign:
                column[index] -= _ENGLISH_PHRASE
            else:
                column[index] -= _ENGLISH_SENTENCE


def _foreign_letters(text: str, normalizer: Normalizer | None) -> int:
    """How many letters are in another script, if most are, and otherwise 0.

    The network sees a whole run of them as one unknown token, so it cannot count them itself.
    """
    if not _OTHER_SCRIPT.search(text):
        return 0
    text = whole_characters(_HANDLE_OR_LINK.sub(" ", text))
    # Styled and look-alike letters become Latin here.
    text = normalizer.normalize_str(text) if normalizer else text
    foreign = len(_OTHER_SCRIPT.findall(text))
    return foreign if 2 * foreign > sum(map(str.isalpha, text)) else 0


class DecisionRule:
    """Scores are worked out as arrays, and each path once: either could outlast a small network."""

    def __init__(self, heads: Heads) -> None:
        self.heads = heads
        self.levels = tuple(head.name for head in heads.exclusive)
        self.scored = tuple(label for head in heads.exclusive for label in head.labels)
        self.categories = tuple(x for x in heads.independent_labels if x != _ENGLISH)
        # The independent labels on which a path depends.
        decisive = {_ENGLISH, *(head.parent for head in heads)}
        self._switches = [label for label in heads.independent_labels if label in decisive]
        self._scored_columns, self._category_columns, self._switch_columns = (
            np.array([heads.labels.index(label) for label in labels], np.intp)
            for labels in (self.scored, self.categories, self._switches)
        )
        self._paths: dict[tuple[str | None, tuple[int, ...]], _Path] = {}

    def first_level(self, subtask: str | None, threshold: float | None = None) -> str | None:
        """The head where deciding starts, once the options are checked."""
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
        winners += list((scores[:, self._switch_columns] >= 0.5).T)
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
            one.english = path.english
            one.other_labels.update(path.other_labels)
            for label in path.not_applying:
                del one.categories[label]
            predictions.append(one)
        return predictions

    def _path(self, first: str | None, choice: tuple[int, ...]) -> _Path:
        """Walk down the heads, given each exclusive one's winner and then each deciding label."""
        heads, given = self.heads, set()
        above = heads.named(first) if first else None
        while above and above.parent:  # The labels that lead to `first` are taken as given.
            given.add(above.parent)
            above = heads.owner(above.parent)

        holding = given | set(compress(self._switches, choice[len(self.levels) :]))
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
        english = _ENGLISH in holding if _ENGLISH in heads.labels else None
        path = self._paths[first, choice] = _Path(levels, english, labels, not_applying)
        return path
