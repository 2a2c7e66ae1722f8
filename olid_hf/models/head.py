"""One question that a model answers. A checkpoint lists its heads in its config."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# The class id of a head that does not apply or is not known; torch's losses skip it.
NO_LABEL = -100
# Format 1 knew only OLID's levels, and left it unsaid how they depend on each other.
_FORMAT_1_PARENTS = {"b": "OFF", "c": "TIN"}
# A head that is given only as labels gets the name of OLID's level with those labels.
_LEVELS = {("NOT", "OFF"): "a", ("TIN", "UNT"): "b", ("IND", "GRP", "OTH"): "c"}


@dataclass(frozen=True)
class Head:
    """One question that a model answers.

    Attributes:
        name: The value of `subtask` that selects it.
        labels: Its answers. No two heads of a model share one.
        exclusive: True if exactly one label holds, and False if each holds or not by itself.
        parent: The head applies only to posts that have this label on an earlier head.
    """

    name: str
    labels: tuple[str, ...]
    exclusive: bool = True
    parent: str | None = None

    @classmethod
    def from_id2label(cls, id2label: Mapping[Any, str], exclusive: bool = True) -> "Head":
        labels = tuple(id2label[key] for key in sorted(id2label, key=int))
        name = _LEVELS.get(labels, "label")
        return cls(name, labels, exclusive, _FORMAT_1_PARENTS.get(name))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"labels": list(self.labels)}


class Heads(tuple[Head, ...]):
    """A model's heads in order. Their labels stand side by side in a row of logits or targets."""

    def __init__(self, heads: Iterable[Head]) -> None:
        self.names = tuple(head.name for head in self)
        self.labels = [label for head in self for label in head.labels]
        self.columns: dict[str, slice] = {}
        start = 0
        for head in self:
            self.columns[head.name] = slice(start, start + len(head.labels))
            if head.parent in self.labels[start:]:
                raise ValueError(f"The head {head.name!r} must come after {head.parent!r}")
            if len(head.labels) < 1 + head.exclusive:
                raise ValueError(f"The head {head.name!r} has too few labels")
            start += len(head.labels)
        if not self or len(self.columns) < len(self) or len(set(self.labels)) < start:
            raise ValueError("A model needs at least one head, and no name or label may repeat")

    @classmethod
    def from_list(cls, entries: Iterable[Mapping[str, Any]]) -> "Heads":
        return cls(Head(**{**entry, "labels": tuple(entry["labels"])}) for entry in entries)

    @classmethod
    def of(cls, config: Any) -> "Heads":
        """The heads of a config object or of a config.json's content, in any format."""
        settings = config if isinstance(config, Mapping) else vars(config)
        if settings.get("heads"):
            return cls.from_list(settings["heads"])
        if "level_labels" not in settings:  # a stock classifier
            exclusive = settings.get("problem_type") != "multi_label_classification"
            return cls([Head.from_id2label(settings["id2label"], exclusive)])
        return cls(
            Head(level, tuple(labels), parent=_FORMAT_1_PARENTS.get(level))
            for level, labels in sorted(settings["level_labels"].items())
        )

    def to_settings(self) -> dict[str, Any]:
        """The heads as a config holds them."""
        return {"heads": [head.to_dict() for head in self]}

    def named(self, name: str) -> Head:
        return self[self.names.index(name)]

    def owner(self, label: str | None) -> Head | None:
        """The head that has this label."""
        return next((head for head in self if label in head.labels), None)

    @property
    def exclusive(self) -> list[Head]:
        return [head for head in self if head.exclusive]

    @property
    def independent_labels(self) -> list[str]:
        return [label for head in self if not head.exclusive for label in head.labels]
