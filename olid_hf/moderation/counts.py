"""Counts of a labelled file's rows, and a summary of them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from olid_hf.inference.policy import ACTIONS

# Where the value of `skipped` would not explain itself to a person.
_WORDING = {
    "language": "skipped as not English",
    "missing": "with no text to read",
    "stopped": "unread when the stream was stopped",
}


class Counts(Counter[str]):
    """The number of rows with each label, or with each reason for none. They add up to the rows.

    Attributes:
        not_english: How many of those rows seem to be in another language, labelled or not.
        actions: Under a policy, how many of them get each action.
        bad_rows: How many more rows could not be read, and were left out.
    """

    def __init__(self, counts: Mapping[str, int] | None = None) -> None:
        super().__init__(counts)
        self.not_english = self.bad_rows = 0
        self.actions: Counter[str] = Counter()

    def __reduce__(self) -> tuple[Any, ...]:
        # A `Counter` would leave its attributes behind on the way to another process.
        return type(self), (dict(self),), vars(self)


def summary(counts: Counts) -> str:
    """Such as "8 rows: 6 NOT, 1 OFF, 1 blank. Actions: 7 allow, 1 review, ..."."""
    labels = ", ".join(
        f"{count:,} {_WORDING.get(name, name)}" for name, count in sorted(counts.items())
    )
    sentences = [_rows(counts.total(), "row") + (f": {labels}" if labels else "")]
    if (labelled := counts.not_english - counts["language"]) > 0:
        sentences.append(f"{labelled:,} labelled but not English")
    if counts.actions:
        sentences.append("Actions: " + ", ".join(f"{counts.actions[x]:,} {x}" for x in ACTIONS))
    if counts.bad_rows:
        sentences.append(f"Left out {_rows(counts.bad_rows, 'bad row')}")
    return ". ".join(sentences) + "."


def _rows(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
