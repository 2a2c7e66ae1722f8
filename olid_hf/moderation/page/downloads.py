"""What a moderator takes away: the labelled file, and the corrections alone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from olid_hf.files.reading import format_of_name
from olid_hf.files.writing import text_file, write_jsonl
from olid_hf.inference.policy import Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.labelling import Labelled
from olid_hf.moderation.output import format_of, save
from olid_hf.moderation.page.queue import Queue, verdict_of


class Correction(BaseModel):
    label: str
    categories: list[str] = []


def save_labelled(
    queue: Queue, policy: Policy, corrections: Mapping[int, Correction], folder: Path
) -> Path:
    """As `predict` writes it. Any corrections get a column, and decide their rows' actions."""
    assert queue.labelling
    rows, column = queue.labelling.rows, "label"
    name = Path(queue.name.removesuffix(".gz"))
    suffix = ".csv" if format_of_name(name) in (None, "lines") else name.suffix
    path = folder / f"{name.stem}-labelled{suffix}"
    file_format = format_of(path, rows)
    if corrections:
        taken = {key for post in queue.posts for key in post.fields}
        while rows.find_column(column) or column in taken:
            column = f"reviewed_{column}"
        rows = replace(rows, columns=[*rows.columns, column])
        if rows.arrow:
            # Arrow's own columns cannot take another, so the types are found from the values.
            rows = replace(rows, arrow=None, format="json")

    def final(index: int, post: Labelled) -> Labelled:
        own = corrections.get(index)
        action, rule = _verdict(policy, own) if own else verdict_of(policy, post.prediction)
        fields = post.fields | {column: own and own.label} if corrections else post.fields
        prediction = replace(post.prediction, action=action, rule=rule)
        return post._replace(fields=fields, prediction=prediction)

    posts = [final(index, post) for index, post in enumerate(queue.posts)]
    save(replace(queue.labelling, rows=rows), [posts], path, file_format, escape_formulas=True)
    return path


def save_corrections(queue: Queue, corrections: Mapping[int, Correction], folder: Path) -> Path:
    """Under the names that `fine-tune` looks for, and as JSON, which alters no post."""
    assert queue.labelling
    categories = queue.labelling.classifier.categories
    records = [
        {"id": index + 1, "text": queue.posts[index].text, "label": own.label}
        | {name: int(name in own.categories) for name in categories}
        for index, own in sorted(corrections.items())
    ]
    path = folder / f"{Path(queue.name.removesuffix('.gz')).stem}-corrections.jsonl"
    with text_file(path) as stream:
        write_jsonl([records], stream)
    return path


def _verdict(policy: Policy, correction: Correction) -> Verdict:
    """What the policy makes of a post if the moderator's labels are certain."""
    certain = Prediction(
        scores={correction.label: 1.0}, categories=dict.fromkeys(correction.categories, 1.0)
    )
    return Verdict(policy.decide(certain).action, "moderator")
