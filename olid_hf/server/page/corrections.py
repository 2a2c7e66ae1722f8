"""A moderator's decision about a post, and reading such decisions back from a labelled file."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from olid_hf.errors import OlidError
from olid_hf.heads import MEANINGS, OFFENCES
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import SELF_HARM, Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.server.page.uploads import Upload, result_columns
from olid_hf.tables.labels import LabelCells
from olid_hf.tables.output import PREFIX

logger = logging.getLogger(__name__)

# The rules of a post whose action follows from its label, and of one that was removed outright.
BY_LABEL, BY_REMOVAL = "moderator", "moderator: remove"
LABEL = "label"
REVIEWED_PREFIX = "reviewed_"


class Correction(BaseModel, frozen=True):
    """What a moderator says of one post.

    Attributes:
        label: One of the model's first level. A post may be removed without one, as spam may.
        categories: Those that are ticked, or None if the moderator said nothing about them.
        is_removed: The post is removed, whatever the policy makes of its label.
    """

    label: str | None = None
    categories: tuple[str, ...] | None = None
    is_removed: bool = False

    def verdict(self, policy: Policy) -> Verdict:
        if self.is_removed or not self.label:
            return Verdict("remove", BY_REMOVAL)
        scores = dict.fromkeys(self._holding(), 1.0)
        action, rule = policy.decide(Prediction(scores={self.label: 1.0}, categories=scores))
        # An offence that the moderator confirmed needs no second review, unless it is self-harm.
        is_upheld = self.label == "OFF" and action == "review" and rule != SELF_HARM
        return Verdict("remove" if is_upheld else action, BY_LABEL)

    def cells(self, categories: Sequence[str]) -> dict[str, Any]:
        """The labels, under the names that `fine-tune` looks for."""
        if not self.label or self.categories is None:
            return {LABEL: self.label}
        holding = self._holding()
        return {LABEL: self.label} | {name: int(name in holding) for name in categories}

    def _holding(self) -> list[str]:
        """The ticked categories that apply. A post that is labelled NOT has no offence."""
        return [x for x in self.categories or () if self.label != "NOT" or x not in OFFENCES]


@dataclass
class FileCorrections:
    """What a moderator decided in a file that the page wrote, perhaps edited since.

    Attributes:
        columns: The columns of the label and the categories.
        by_key: The corrections, by each post's key. One whose label was deleted is None.
        unreadable: The keys of the posts whose cells hold something that is no label.
    """

    columns: list[str] = field(default_factory=list)
    by_key: dict[str, Correction | None] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)


def read_corrections(upload: Upload, classifier: Classifier) -> FileCorrections:
    """Labels are read as `evaluate` reads them, and also in the words of the page's buttons."""
    rows, heads = upload.rows, classifier.heads
    rule_columns = [x for x in result_columns(rows) if re.fullmatch(f"({PREFIX})*rule", x)]
    label_columns = [x for x in rows.columns if re.fullmatch(f"({REVIEWED_PREFIX})*{LABEL}", x)]
    rules = [post.fields.get(rule_columns[-1]) for post in upload.posts] if rule_columns else []
    # If no row has a moderator's rule, the page did not write the column of labels.
    if not label_columns or not (BY_LABEL in rules or BY_REMOVAL in rules):
        return FileCorrections()

    prefix = label_columns[-1].removesuffix(LABEL)
    names = [x for x in (LABEL, *classifier.categories) if prefix + x in rows.columns]
    labels = heads.exclusive[0].labels if heads.exclusive else ()
    spellings = {MEANINGS[label].upper(): label for label in labels if label in MEANINGS}
    cells = LabelCells(replace(rows, columns=names), heads, LABEL, None, spellings)
    found = FileCorrections([prefix + name for name in names])
    for post, rule in zip(upload.posts, rules, strict=True):
        try:
            path, shares = cells.read({name: post.fields.get(prefix + name) for name in names})
        except OlidError:
            path, shares = {}, {}
            found.unreadable.add(post.key)
            logger.warning(
                "%s has labels that the page cannot read, so they stay as they are. "
                "Give %r one of %s, and each category 0 or 1.",
                *(rows.place(post.line), prefix + LABEL, ", ".join(labels)),
            )
        label = path.get(classifier.levels[0]) if labels else None
        ticked = tuple(x for x in classifier.categories if shares.get(x, 0) >= 0.5)
        if label or rule == BY_REMOVAL:
            found.by_key[post.key] = Correction(
                label=label, categories=ticked if shares else None, is_removed=rule == BY_REMOVAL
            )
        elif rule == BY_LABEL:
            found.by_key[post.key] = None
    return found
