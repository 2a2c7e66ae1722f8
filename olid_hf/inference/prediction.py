"""What a `Classifier` answers."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Prediction:
    """A post's path through the label hierarchy.

    Attributes:
        subtask_a, subtask_b, subtask_c: A label, or None where the hierarchy stops or the model
            lacks the level.
        scores: Each label's probability within its level.
        span: For a post too long to read at once, the start and end of the passage that decided.
        skipped: Why the post has no label: "blank" or "too long".
    """

    subtask_a: str | None = None
    subtask_b: str | None = None
    subtask_c: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    skipped: str | None = None


@dataclass(slots=True)
class Word:
    """`post[start:end]`, and how much probability it adds to the label being explained."""

    text: str
    start: int
    end: int
    weight: float
