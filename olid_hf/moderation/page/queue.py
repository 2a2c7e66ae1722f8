"""An uploaded file's posts, scored once and then ranked under any thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from olid_hf.errors import OlidError
from olid_hf.files.nesting import nested_fields
from olid_hf.files.reading import read_rows
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import ACTIONS, Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.screening import BLOCK, NOTHING_LEFT
from olid_hf.moderation.labelling import Labelled, Labelling

MAX_BYTES = 100_000_000
MAX_ROWS = 100_000
TOO_LARGE = "Split the file, or label it with the command olid-hf predict."
_MOST_COLUMNS_OFFERED = 50


class Reading(BaseModel):
    """How to read a file."""

    name: str = Field(max_length=255)
    text_column: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    skip_bad_rows: bool = False


@dataclass
class Queue:
    columns: list[str] = field(default_factory=list)
    posts: list[Labelled] = field(default_factory=list)
    labelling: Labelling | None = None
    name: str = ""

    def fill(self, classifier: Classifier, path: Path, reading: Reading) -> Iterator[None]:
        """Read and score the file, pausing after each batch. `columns` is set even if it fails."""
        rows = read_rows(path, **reading.model_dump(exclude={"name"}))
        fields = (pair for row in rows.sample for pair in nested_fields(row))
        texts = (name for name, value in fields if isinstance(value, str))
        self.columns = list(dict.fromkeys([*rows.columns, *texts]))[:_MOST_COLUMNS_OFFERED]
        labelling, characters = (
            Labelling(classifier, rows, rows.text_column(reading.text_column)),
            0,
        )
        for batch in labelling:
            self.posts += batch
            characters += sum(len(post.text) for post in batch)
            if len(self.posts) > MAX_ROWS or characters > MAX_BYTES:
                limit = f"{MAX_ROWS:,} rows and {MAX_BYTES:,} characters"
                raise OlidError(f"The page takes at most {limit}. {TOO_LARGE}")
            yield
        self.labelling, self.name = labelling, path.name

    def ranked(self, policy: Policy) -> list[tuple[int, Verdict]]:
        """Each post's place in the file with its verdict, worst first."""
        verdicts = [verdict_of(policy, post.prediction) for post in self.posts]

        def badness(index: int) -> tuple[int, bool, float]:
            prediction = self.posts[index].prediction
            action = ACTIONS.index(verdicts[index].action)
            return action, _is_blocked(prediction), worst_score(prediction)

        return [(i, verdicts[i]) for i in sorted(range(len(verdicts)), key=badness, reverse=True)]


def verdict_of(policy: Policy, prediction: Prediction) -> Verdict:
    """Under other thresholds than those it was scored with."""
    if prediction.action and (_is_blocked(prediction) or prediction.rule == NOTHING_LEFT):
        return Verdict(prediction.action, prediction.rule)
    return policy.decide(prediction)


def worst_score(prediction: Prediction) -> float:
    return max([prediction.scores.get("OFF", 0), *prediction.categories.values()])


def _is_blocked(prediction: Prediction) -> bool:
    return (prediction.rule or "").startswith(BLOCK)
