"""What a policy does to labelled posts, and thresholds for one that are chosen on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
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
from olid_hf.inference.policy import ACTIONS, OFFENSIVE, SELF_HARM, Policy, Thresholds, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.saving import staged

USUAL_RECALL = 0.9
# The model's own decision. No post is removed below it, and it is reviewed from there when a
# recall cannot be promised at a fair price.
EVEN_ODDS = 0.5
# Unless a recall is asked for, a rule may review this share of the posts that lack its label.
_MOST_REVIEWED, _MOST_REVIEWED_BY_CATEGORY = 0.2, 0.05
# A policy that stops more of the harmless posts is of no use.
_MOST_STOPPED = 0.5


def policy_report(
    model: str,
    policy: Policy,
    rows: Sequence[Row],
    path: Path | None,
    targets: dict[Measure, float],
) -> dict[str, Any]:
    """Given a `path`, the policy first gets thresholds that meet `targets`, and is saved there."""
    classifier = Classifier(model, policy)
    policy = policy.for_model(classifier.heads, classifier.languages)
    truth = _truth(classifier, rows)
    is_labelled = np.asarray(is_decided(np.column_stack(list(truth.values()))).any(1))
    truth = {label: given[is_labelled] for label, given in truth.items()}
    predictions = predict_with_progress(classifier, texts_of(take(rows, is_labelled)))

    report: dict[str, Any] = {}
    if path:
        policy, report["choices"] = _fit(policy, predictions, truth, targets)
    report |= _outcome(list(map(policy.decide, predictions)), truth)
    if path:
        _check_usable(report["actions"], "recall" in targets)
        with staged(path) as draft:
            draft.write_text(policy.to_toml(), encoding="utf-8")
    return report


def _outcome(verdicts: list[Verdict], truth: dict[str, NDArray]) -> dict[str, Any]:
    """A post is unwanted if it is labelled OFF or with a category other than self_harm."""
    holds = np.column_stack(list(truth.values())) > 0.5
    unwanted = np.asarray(holds[:, [label != SELF_HARM for label in truth]].any(1))
    # Lacking one category does not make a post harmless, unless that is all that the labels say.
    is_judged = is_decided(truth.get("OFF", np.array(np.nan)))
    known = holds.any(1) | (is_judged if is_judged.any() else True)

    actions = {}
    for action in ACTIONS:
        taken = known & np.array([one.action == action for one in verdicts], bool)
        # A rule may quote the word that set it off.
        rules = (rule.partition(":")[0] for _, rule in compress(verdicts, taken) if rule)
        actions[action] = {
            "posts": int(taken.sum()),
            "unwanted": int(unwanted[taken].sum()),
            "rules": dict(Counter(rules).most_common()),
        }
    return {"rows": int(known.sum()), "actions": actions}


def _check_usable(actions: dict[str, Any], has_recall: bool) -> None:
    harmless = {action: one["posts"] - one["unwanted"] for action, one in actions.items()}
    total = sum(harmless.values())
    if (stopped := total - harmless["allow"]) > _MOST_STOPPED * total:
        advice = "Lower --target-recall, or fit" if has_recall else "Fit"
        raise OlidError(
            f"No policy was written, since it would review or remove {stopped:,} of the "
            f"{total:,} harmless posts. {advice} the model to your posts with `olid-hf fine-tune`."
        )


def _fit(
    base: Policy,
    predictions: list[Prediction],
    truth: dict[str, NDArray],
    targets: dict[Measure, float],
) -> tuple[Policy, dict[str, Any]]:
    """`base` with new thresholds for each thing that the rows label, and how each was chosen."""
    # No threshold acts on a post that was not read, or that is reviewed for its language.
    is_read = np.array([not one.skipped for one in predictions], bool)
    is_foreign = np.array([one.english is False for one in predictions], bool)
    is_scored = is_read & ~(is_foreign & base.review_other_languages)
    fitted, choices = {}, {}
    for label, given in truth.items():
        known = is_decided(given) & (is_read if label == SELF_HARM else is_scored)
        holds = given[known] > 0.5
        if holds.any() and not holds.all():
            scores = np.array([probability(one, label) for one in predictions])[known]
            name = OFFENSIVE if label == "OFF" else label
            fitted[name], choices[name] = _fit_rule(name, holds, scores, targets)
    if not fitted:
        raise OlidError(
            "A policy's thresholds need English posts both with and without a label: OFF, or one "
            "of the model's categories. Label some of each."
        )
    offensive = fitted.pop(OFFENSIVE, base.offensive)
    return replace(base, offensive=offensive, categories={**base.categories, **fitted}), choices


def _fit_rule(
    name: str, holds: NDArray, scores: NDArray, targets: dict[Measure, float]
) -> tuple[Thresholds, dict[str, Any]]:
    # Scores below even odds are tied, so that no threshold is sought among them.
    likely = np.where(scores >= EVEN_ODDS, scores, 0)
    precision = choose_threshold(holds, likely, "precision", targets["precision"])
    if name == SELF_HARM:
        precision = replace(precision, threshold=None)
    remove = None if precision.threshold is None else max(precision.threshold, EVEN_ODDS)
    if remove is not None:
        found = float((scores[holds] >= remove).mean())
        precision = replace(precision, threshold=remove, sample_recall=found)

    recall = choose_threshold(holds, scores, "recall", targets.get("recall", USUAL_RECALL))
    review = EVEN_ODDS if recall.threshold is None else recall.threshold
    price = float((scores[~holds] >= review).mean())
    most = _MOST_REVIEWED if name == OFFENSIVE else _MOST_REVIEWED_BY_CATEGORY
    is_too_dear = review < EVEN_ODDS and price > most and "recall" not in targets
    if is_too_dear or (name == SELF_HARM and review > EVEN_ODDS):
        review = EVEN_ODDS

    thresholds = Thresholds(None if remove is not None and remove <= review else review, remove)
    return thresholds, asdict(thresholds) | {
        "precision": asdict(precision),
        "recall": asdict(recall),
        # The share of the posts without the label that the recall would have cost.
        "refused_price": price if is_too_dear else None,
        "sample_recall": float((scores[holds] >= min(review, remove or 1)).mean()),
    }


def _truth(classifier: Classifier, rows: Sequence[Row]) -> dict[str, NDArray]:
    """For OFF and each category, what the rows say of it."""
    heads = Heads([OLID[0], *(Head(f"#{x}", (x,), False) for x in classifier.categories)])
    given = dict(zip(heads.labels, given_probabilities(rows, heads).T, strict=True))
    truth = {x: given[x] for x in heads.labels[1:] if x in classifier.heads.labels}
    if not truth:
        raise OlidError("A policy acts on level A and categories, and this model has neither.")
    return truth
