"""Logits to probabilities, and those to a valid path through the hierarchy."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, LEVELS, PARENT_LABEL, label_columns
from olid_hf.inference.prediction import Prediction

LabelPath = tuple[str | None, str | None, str | None]

# The label of each level under which the next level applies.
_LEADS_ON = {above: PARENT_LABEL[below] for above, below in pairwise(LEVELS)}


class DecisionRule:
    """Works on whole arrays, since a Python loop would cost as much as the default network."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels = tuple(levels)
        self.labels = [label for level in levels for label in LABELS[level]]
        self.columns = label_columns(levels)
        # For each level that may be asked about, the path that each choice of winners gives.
        winners = list(product(*(LABELS[level] for level in levels)))
        self._paths = {first: [self._path(won, first) for won in winners] for first in levels}

    def first_level(self, subtask: str | None, threshold: float | None = None) -> str:
        """The level where deciding starts, once the options are checked."""
        level = self.levels[0] if subtask is None else subtask
        if level not in self.levels:
            raise OlidError(
                f"This model has no level {subtask!r}. Choose from: {', '.join(self.levels)}."
            )
        if threshold is not None and not 0 <= threshold <= 1:
            raise OlidError(f"The threshold is a probability, from 0 to 1, not {threshold}.")
        if threshold is not None and level != "a":
            raise OlidError(
                f"A threshold decides between NOT and OFF, so it does not apply to level {level}. "
                "Leave it out."
            )
        return level

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """A softmax within each level."""
        starts = [columns.start for columns in self.columns.values()]
        sizes = [len(LABELS[level]) for level in self.levels]
        return np.exp(logits - np.logaddexp.reduceat(logits, starts, axis=1).repeat(sizes, axis=1))

    def decide(self, logits: np.ndarray, first: str, threshold: float | None) -> list[Prediction]:
        probabilities = self.probabilities(logits)
        choice = np.zeros(len(logits), np.intp)
        for level, columns in self.columns.items():
            if level == "a" and threshold is not None:
                winner = probabilities[:, self.labels.index("OFF")] >= threshold
            else:
                winner = logits[:, columns].argmax(1)
            choice = choice * len(LABELS[level]) + winner
        paths, labels = self._paths[first], self.labels
        return [
            Prediction(*paths[index], dict(zip(labels, scores)))  # noqa: B905
            for index, scores in zip(choice.tolist(), probabilities.tolist(), strict=True)
        ]

    def _path(self, winners: Sequence[str], first: str) -> LabelPath:
        path: dict[str, str] = {}
        for level, winner in zip(self.levels, winners, strict=True):
            path[level] = _LEADS_ON[level] if level < first else winner
            if path[level] != _LEADS_ON.get(level):
                break
        return path.get("a"), path.get("b"), path.get("c")
