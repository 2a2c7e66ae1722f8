"""Measures what a policy does to labelled posts, and fits its thresholds to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olid_hf.data.rows import Row, given_probabilities, take, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import predict_with_progress, probability
from olid_hf.evaluation.formatting import Table, percent, rounded_down, write_page
from olid_hf.evaluation.scores import is_decided
from olid_hf.evaluation.thresholds import Measure, choose_threshold
from olid_hf.heads import OFFENCES
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import ACTIONS, OFFENSIVE, SELF_HARM, Policy, Thresholds, Verdict
from olid_hf.inference.prediction import Prediction

DEFAULT_RECALL = 0.9
# The model's own threshold. No post is removed below it, and review starts from it if the recall
# cannot be promised without reviewing too many harmless posts.
EVEN_ODDS = 0.5
# Unless a recall is asked for, a rule may review this share of the posts that lack its label.
_MOST_REVIEWED, _MOST_REVIEWED_BY_CATEGORY = 0.2, 0.05
# A policy that reviews or removes more than this share of the harmless posts is of no use.
_MOST_STOPPED = 0.5


def policy_report(
    classifier: Classifier,
    policy: Policy,
    rows: Sequence[Row],
    path: Path | None,
    targets: dict[Measure, float],
) -> dict[str, Any]:
    """Count what a policy does to labelled rows.

    Given a `path`, the policy first gets thresholds that meet `targets`, and is saved there.
    """
    classifier = classifier.with_policy(policy)
    policy = policy.for_model(classifier.heads)
    truth = _true_labels(classifier, rows)
    is_labelled = np.asarray(is_decided(np.column_stack(list(truth.values()))).any(1))
    truth = {label: given[is_labelled] for label, given in truth.items()}
    predictions = predict_with_progress(classifier, texts_of(take(rows, is_labelled)))

    report: dict[str, Any] = {}
    if path:
        policy, report["choices"] = _fit_policy(policy, predictions, truth, targets)
        kept = [name for name in OFFENCES if name not in report["choices"]]
        policy, report["no_longer_removing"] = _without_imprecise_removals(
            policy, kept, predictions, truth, targets["precision"]
        )
    report |= _count_actions(list(map(policy.decide, predictions)), truth)
    if path:
        _check_usable(report["actions"], "recall" in targets)
        write_page(path, policy.to_toml())
    return report


def _count_actions(verdicts: list[Verdict], truth: dict[str, NDArray]) -> dict[str, Any]:
    """Count the posts that get each action, and how many of them are unwanted.

    A post is unwanted if it is labelled OFF or with a category other than self_harm.
    """
    holds = np.column_stack(list(truth.values())) > 0.5
    unwanted = np.asarray(holds[:, [label != SELF_HARM for label in truth]].any(1))
    # If any post has a label on level A, only NOT shows that a post is harmless.
    is_judged = is_decided(truth.get("OFF", np.array(np.nan)))
    known = holds.any(1) | (is_judged if is_judged.any() else True)

    actions = {}
    for action in ACTIONS:
        taken = known & np.array([one.action == action for one in verdicts], bool)
        # A rule may end with the word that matched, as in "block: a phrase".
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
            f"{total:,} harmless posts. {advice} the model to your posts with "
            "`olid-hf train fine-tune`."
        )


def _fit_policy(
    base: Policy,
    predictions: list[Prediction],
    truth: dict[str, NDArray],
    targets: dict[Measure, float],
) -> tuple[Policy, dict[str, Any]]:
    """`base` with new thresholds for each label that the rows give, and how they were chosen."""
    # No threshold acts on a post that was not read, or that is reviewed for its language.
    is_read = np.array([not one.skipped for one in predictions], bool)
    is_foreign = np.array([bool(one.unread_language) for one in predictions], bool)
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
            "A policy's thresholds need posts that the model reads, both with and without a label: "
            "OFF, or one of the model's categories. Label some of each."
        )
    offensive = fitted.pop(OFFENSIVE, base.offensive)
    return replace(base, offensive=offensive, categories={**base.categories, **fitted}), choices


def _fit_rule(
    name: str, holds: NDArray, scores: NDArray, targets: dict[Measure, float]
) -> tuple[Thresholds, dict[str, Any]]:
    # Scores below even odds are all set to 0, so that no threshold is sought among them.
    likely = np.where(scores >= EVEN_ODDS, scores, 0)
    precision = choose_threshold(holds, likely, "precision", targets["precision"])
    if name == SELF_HARM:
        precision = replace(precision, threshold=None)
    remove = None if precision.threshold is None else max(precision.threshold, EVEN_ODDS)
    if remove is not None:
        found = float((scores[holds] >= remove).mean())
        precision = replace(precision, threshold=remove, sample_recall=found)

    recall = choose_threshold(holds, scores, "recall", targets.get("recall", DEFAULT_RECALL))
    review = EVEN_ODDS if recall.threshold is None else recall.threshold
    false_alarm_rate = float((scores[~holds] >= review).mean())
    most = _MOST_REVIEWED if name == OFFENSIVE else _MOST_REVIEWED_BY_CATEGORY
    reviews_too_many = review < EVEN_ODDS and false_alarm_rate > most and "recall" not in targets
    if reviews_too_many or (name == SELF_HARM and review > EVEN_ODDS):
        review = EVEN_ODDS

    thresholds = Thresholds(None if remove is not None and remove <= review else review, remove)
    return thresholds, asdict(thresholds) | {
        "precision": asdict(precision),
        "recall": asdict(recall),
        # The share of the posts without the label that the target recall would have reviewed.
        "refused_price": false_alarm_rate if reviews_too_many else None,
        "sample_recall": float((scores[holds] >= min(review, remove or 1)).mean()),
    }


def _without_imprecise_removals(
    policy: Policy,
    rules: Sequence[str],
    predictions: list[Prediction],
    truth: dict[str, NDArray],
    target: float,
) -> tuple[Policy, dict[str, dict[str, int]]]:
    """Have each of these category rules only review, if too few of its removals are labelled OFF.

    They could not be fitted, for want of labels of their own. The counts say why each was changed.
    """
    offensive = truth.get("OFF", np.full(len(predictions), np.nan))
    is_judged = is_decided(offensive)
    changed: dict[str, dict[str, int]] = {}
    while True:  # Once a rule stops removing a post, the next rule may remove it.
        verdicts = list(map(policy.decide, predictions))
        for name in rules:
            is_removed = np.array([one == Verdict("remove", name) for one in verdicts], bool)
            is_right = offensive[is_removed & is_judged] > 0.5
            if len(is_right) and is_right.mean() < target:
                break
        else:
            return policy, changed
        changed[name] = {"removed": len(is_right), "offensive": int(is_right.sum())}
        own = policy.categories[name]
        reviewing = Thresholds(review=own.remove if own.review is None else own.review)
        policy = replace(policy, categories={**policy.categories, name: reviewing})


def _true_labels(classifier: Classifier, rows: Sequence[Row]) -> dict[str, NDArray]:
    """For OFF and each of the model's categories, each row's true probability, or NaN."""
    heads = classifier.heads
    given = dict(zip(heads.labels, given_probabilities(rows, heads).T, strict=True))
    truth = {label: given[label] for label in ("OFF", *classifier.categories) if label in given}
    if not truth:
        raise OlidError("A policy acts on level A and categories, and this model has neither.")
    return truth


def policy_tables(report: dict[str, Any], data_name: str) -> list[Table]:
    chosen = [_choices_table(report)] if "choices" in report else []
    return [*chosen, _outcome_table(report, data_name)]


def _choices_table(report: dict[str, Any]) -> Table:
    rows, notes = [], []
    for name, choice in report["choices"].items():
        precision, recall = choice["precision"], choice["recall"]
        rows.append([name, *(_threshold(choice[action]) for action in ("review", "remove"))])
        if precision["threshold"] is None and name != SELF_HARM:
            highest = rounded_down(precision["highest_supported_target"])
            notes.append(
                f"For {name}, these posts support a precision of {highest:g} at most, so that "
                "rule removes nothing."
            )
        if recall["threshold"] is None:
            notes.append(f"Too few posts are labelled {name} to promise that recall.")
        if choice["refused_price"]:
            notes.append(
                f"For {name}, a recall of {100 * recall['target']:g}% would review "
                f"{percent(choice['refused_price'])} of the other posts, so it is not promised. "
                f"The rule finds {percent(choice['sample_recall'])} here. "
                "--target-recall asks for more."
            )
    promise = (
        f"With {precision['confidence']:.0%} confidence, on new posts like these, a rule in this "
        f"table is right about at least {100 * precision['target']:g}% of what it removes, and "
        f"reviews or removes at least {100 * recall['target']:g}% of the posts that it should."
    )
    notes.append(f"Where the posts suffice: {promise}" if notes else promise)
    notes += [
        f"The rule {name} now only reviews, since just {counts['offensive']:,} of the "
        f"{counts['removed']:,} posts that it removed are labelled OFF."
        for name, counts in report["no_longer_removing"].items()
    ]
    title = f"Thresholds written to {report['name']}"
    return Table(title, ["Rule", "Review from", "Remove from"], rows, " ".join(notes))


def _threshold(value: float | None) -> str:
    return "never" if value is None else str(value)


def _outcome_table(report: dict[str, Any], data_name: str) -> Table:
    total, actions = report["rows"], report["actions"]
    rows = [
        [
            action,
            _count_and_share(one["posts"], total),
            _count_and_share(one["unwanted"], one["posts"]),
            _count_and_share(one["posts"] - one["unwanted"], one["posts"]),
            ", ".join(f"{rule} {count:,}" for rule, count in one["rules"].items()),
        ]
        for action, one in actions.items()
    ]
    unwanted = sum(one["unwanted"] for one in actions.values())
    return Table(
        f"The policy {report['name']}, on {total:,} posts of {data_name}",
        ["Action", "Posts", "Unwanted", "Harmless", "Decided by"],
        rows,
        f"{_count_and_share(actions['review']['posts'], total)} of the posts go to review. "
        f"Of the {unwanted:,} unwanted ones, which are labelled OFF or with a category other "
        f"than self_harm, {_count_and_share(actions['allow']['unwanted'], unwanted)} are allowed.",
    )


def _count_and_share(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / total)})" if total else "0"
