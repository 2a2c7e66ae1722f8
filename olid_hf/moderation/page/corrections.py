"""A moderator's own labels: what a policy makes of them, and their columns in a labelled file."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from olid_hf.files.values import as_text
from olid_hf.inference.policy import Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.page.upload import Upload

MODERATOR = "moderator"
LABEL = "label"
PREFIX = "reviewed_"


class Correction(BaseModel, frozen=True):
    label: str
    categories: tuple[str, ...] = ()

    def verdict(self, policy: Policy) -> Verdict:
        """What the policy makes of a post if these labels are certain."""
        certain = Prediction(
            scores={self.label: 1.0}, categories=dict.fromkeys(self.categories, 1.0)
        )
        return Verdict(policy.decide(certain).action, MODERATOR)

    def cells(self, categories: Sequence[str]) -> dict[str, Any]:
        """Under the names that `fine-tune` looks for."""
        return {LABEL: self.label} | {name: int(name in self.categories) for name in categories}


def columns_from_page(upload: Upload) -> list[str]:
    """If the page wrote this file with a moderator's labels: their column, and all after it."""
    columns = upload.rows.columns
    labels = [i for i, name in enumerate(columns) if re.fullmatch(f"({PREFIX})*{LABEL}", name)]
    ours = columns[labels[-1] :] if labels else []
    rules = [name for name in ours if re.fullmatch("(predicted_)*rule", name)]
    is_ours = any(post.fields.get(rule) == MODERATOR for rule in rules for post in upload.posts)
    return ours if is_ours else []


def corrections_in(upload: Upload, categories: Sequence[str]) -> dict[str, Correction]:
    """The labels in a file that the page wrote, by each post's key."""
    if not (columns := columns_from_page(upload)):
        return {}
    prefix = columns[0].removesuffix(LABEL)
    return {
        post.key: Correction(
            label=label,
            categories=tuple(x for x in categories if post.fields.get(prefix + x) in (1, "1")),
        )
        for post in upload.posts
        if (label := as_text(post.fields.get(columns[0])).strip())
    }
