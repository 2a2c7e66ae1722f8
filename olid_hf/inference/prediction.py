"""What a `Classifier` answers."""

from dataclasses import dataclass, field

from olid_hf.heads import LEVELS, column_of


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
