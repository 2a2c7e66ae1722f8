"""Logits to probabilities, and those to a valid path through a model's heads."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, LEVELS, Head, Heads
from olid_hf.inference.prediction import Prediction


def probabilities(heads: Heads, logits: np.ndarray) -> np.ndarray:
    """A softmax within each exclusive head, and a sigmoid for every other label."""
    totals = np.logaddexp(logits, 0)
    for head in heads.exclusive:
        columns = heads.columns[head.name]
        totals[:, columns] = np.logaddexp.reduce(logits[:, columns], axis=1, keepdims=True)
    return np.exp(logits - totals)


class DecisionRule:
    """Works on whole arrays, since a Python loop would cost as much as the default network."""

    def __init__(self, heads: Heads) -> None:
        self.heads = heads
        self.levels = tuple(head.name for head in heads.exclusive)
        self.scored = tuple(label for head in heads.exclusive for label in head.labels)
        self.categories = tuple(x for x in heads.independent_labels if x not in LANGUAGE.labels)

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
        heads, scores = self.heads, probabilities(self.heads, logits)
        holds = self._holding(scores, first, threshold)

        def chosen(head: Head) -> list[str | None]:
            own = holds[:, heads.columns[head.name]]
            return np.array([*head.labels, None])[np.where(own.any(1), own.argmax(1), -1)].tolist()

        def by_label(labels: tuple[str, ...]) -> list[dict[str, float]]:
            rows = scores[:, [heads.labels.index(label) for label in labels]].tolist()
            return [dict(zip(labels, row)) for row in rows]  # noqa: B905

        answers: dict[str, Iterable[Any]] = {head.name: chosen(head) for head in heads.exclusive}
        levels = [answers.pop(level, repeat(None)) for level in LEVELS]
        english: Iterable[bool | None] = repeat(None)
        if LANGUAGE.labels[0] in heads.labels:
            english = holds[:, heads.labels.index(LANGUAGE.labels[0])].tolist()
        fields = by_label(self.scored), repeat(None), repeat(None), by_label(self.categories)
        predictions = list(map(Prediction, *levels, *fields, english))

        for name, labels in answers.items():
            for prediction, label in zip(predictions, labels, strict=True):
                prediction.other_labels[name] = label
        for head in heads:
            if not head.exclusive and head.parent in heads.labels:
                for index in np.flatnonzero(~holds[:, heads.labels.index(head.parent)]):
                    for label in head.labels:
                        predictions[index].categories.pop(label, None)
        return predictions

    def _holding(
        self, scores: np.ndarray, first: str | None, threshold: float | None
    ) -> np.ndarray:
        """[posts, labels]: which labels each post gets. Those that lead to `first` are given."""
        heads, given = self.heads, []
        above = heads.named(first) if first else None
        while above and above.parent:
            given.append(above.parent)
            above = heads.owner(above.parent)

        holds = scores >= 0.5
        for head in heads:
            own, labels = holds[:, heads.columns[head.name]], np.array(head.labels)
            if head.exclusive:
                winners = labels[scores[:, heads.columns[head.name]].argmax(1)]
                if threshold is not None and head.name == first:
                    flagged = scores[:, heads.labels.index("OFF")] >= threshold
                    winners = np.where(flagged, "OFF", "NOT")
                own[:] = winners[:, None] == labels
            if (is_given := np.array([label in given for label in head.labels])).any():
                own[:] = is_given if head.exclusive else own | is_given
            if head.parent in heads.labels:
                own &= holds[:, [heads.labels.index(head.parent)]]
        return holds
