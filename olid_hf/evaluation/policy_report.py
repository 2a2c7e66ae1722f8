"""What a policy does to labelled posts, and thresholds for one that are chosen on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import take, texts_of
from olid_hf.corpora.labels import given_probabilities
from olid_hf.errors import OlidError
from olid_hf.evaluation.label_scores import is_decided
from olid_hf.evaluation.system_predictions import predict_with_progress, probability
from olid_hf.evaluation.thresholds import Measure, choose_threshold
from olid_hf.heads import OLID, Head, Heads
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import ACTIONS, OFFENSIVE, Policy, Thresholds
from olid_hf.saving import staged

USUAL_RECALL = 0.9
# Where a sample is too small to promise a recall, the model's own decision is reviewed.
FALLBACK_REVIEW = 0.5


def policy_report(
    model: str,
    policy: Policy,
    rows: Sequence[Row],
    path: Path | None,
    targets: dict[Measure, float],
) -> dict[str, Any]:
    """Given a `path`, the policy first gets thresholds that meet `targets`, and is saved there."""
    report = {}
    if path:
        recall = targets.get("recall", USUAL_RECALL)
        policy, report["choices"] = _fit(model, policy, rows, targets["precision"], recall)
        with staged(path) as draft:
            draft.write_text(policy.to_toml(), encoding="utf-8")
    return report | _outcome(Classifier(model, policy=policy), rows)


def _outcome(classifier: Classifier, rows: Sequence[Row]) -> dict[str, Any]:
    """`classifier` has the policy. A post is unwanted if it is labelled OFF or with a category."""
    truth = _truth(classifier, rows)
    given = np.column_stack(list(truth.values()))
    unwanted = np.asarray((given > 0.5).any(1))
    # Lacking one category does not make a post harmless, unless that is all that the labels say.
    is_judged = is_decided(truth.get("OFF", np.array(np.nan)))
    known = unwanted | (is_judged if is_judged.any() else is_decided(given).any(1))

    texts = texts_of(take(rows, known))
    predictions = predict_with_progress(classifier, texts)
    actions = {}
    for action in ACTIONS:
        taken = np.array([one.action == action for one in predictions], bool)
        # A rule may quote the word that set it off.
        rules = (
            one.rule.partition(":")[0] for one in predictions if one.rule and one.action == action
        )
        actions[action] = {
            "posts": int(taken.sum()),
            "unwanted": int(unwanted[known][taken].sum()),
            "rules": dict(Counter(rules).most_common()),
        }
    return {"rows": len(texts), "actions": actions}


def _fit(
    model: str, base: Policy, rows: Sequence[Row], precision: float, recall: float
) -> tuple[Policy, dict[str, Any]]:
    """`base` with new thresholds for each thing that the rows label, and how each was chosen."""
    classifier = Classifier(model, policy=base)
    predictions = predict_with_progress(classifier, texts_of(rows))
    fitted, choices = {}, {}
    for label, given in _truth(classifier, rows).items():
        known = is_decided(given)
        holds = given[known] > 0.5
        if holds.all() or not holds.any():
            continue
        scores = np.array([probability(one, label) for one in predictions])[known]
        remove = choose_threshold(holds, scores, "precision", precision)
        review = choose_threshold(holds, scores, "recall", recall)
        lowest = FALLBACK_REVIEW if review.threshold is None else review.threshold
        is_needless = remove.threshold is not None and remove.threshold <= lowest
        name = OFFENSIVE if label == "OFF" else label
        fitted[name] = Thresholds(None if is_needless else lowest, remove.threshold)
        choices[name] = asdict(fitted[name]) | {
            "precision": asdict(remove),
            "recall": asdict(review),
        }
    if not fitted:
        raise OlidError(
            "A policy's thresholds need posts both with and without a label: OFF, or one of the "
            "model's categories. Label some of each."
        )
    base = base.for_model(classifier.heads, classifier.languages)
    offensive = fitted.pop(OFFENSIVE, base.offensive)
    return replace(base, offensive=offensive, categories={**base.categories, **fitted}), choices


def _truth(classifier: Classifier, rows: Sequence[Row]) -> dict[str, NDArray]:
    """For OFF and each category, what the rows say of it."""
    heads = Heads([OLID[0], *(Head(f"#{x}", (x,), False) for x in classifier.categories)])
    given = dict(zip(heads.labels, given_probabilities(rows, heads).T, strict=True))
    truth = {x: given[x] for x in heads.labels[1:] if x in classifier.heads.labels}
    if not truth:
        raise OlidError("A policy acts on level A and categories, and this model has neither.")
    return truth
