"""Perspective's attributes, in terms of our scores."""

from collections.abc import Callable, Mapping

from olid_hf.heads import CATEGORIES
from olid_hf.inference.classifier import Classifier

Scores = Mapping[str, float]
Attribute = Callable[[Scores], float]

_NAMES = {"OFF": "TOXICITY", "sexual": "SEXUALLY_EXPLICIT"}
_SEVERE_NEEDS = {"OFF", *CATEGORIES.labels} - {"sexual"}


def attributes_of(classifier: Classifier) -> dict[str, Attribute]:
    """Those that this model can answer. Any category counts, under its name in capitals."""
    labels = [x for x in ("OFF", *classifier.categories) if x in classifier.heads.labels]
    attributes = {_NAMES.get(label, label.upper()): _score_of(label) for label in labels}
    if _SEVERE_NEEDS.issubset(labels):
        attributes["SEVERE_TOXICITY"] = _severity
    return attributes


def _score_of(label: str) -> Attribute:
    # A category is absent where it depends on a label that the post does not have.
    return lambda scores: scores.get(label, 0.0)


def _severity(scores: Scores) -> float:
    """A threat, an attack on an identity, or an insult with swearing; never above TOXICITY."""
    abuse = scores.get("insult", 0.0) * scores.get("profanity", 0.0)
    worst = max(scores.get("threat", 0.0), scores.get("identity_attack", 0.0), abuse)
    return min(worst, scores["OFF"])
