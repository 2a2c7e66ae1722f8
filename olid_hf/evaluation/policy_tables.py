"""A policy's outcome and its chosen thresholds, as tables."""

from typing import Any

from olid_hf.evaluation.text_table import Table, percent, rounded_down
from olid_hf.inference.policy import SELF_HARM


def policy_tables(report: dict[str, Any], data_name: str) -> list[Table]:
    chosen = [_choices(report)] if "choices" in report else []
    return [*chosen, _outcome(report, data_name)]


def _choices(report: dict[str, Any]) -> Table:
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
        f"With {precision['confidence']:.0%} confidence, on new posts like these, at least "
        f"{100 * precision['target']:g}% of what a rule removes has its label, and the rule "
        f"reviews or removes at least {100 * recall['target']:g}% of the posts that have it."
    )
    if notes:
        promise = f"Where the posts suffice: {promise}"
    title = f"Thresholds written to {report['name']}"
    return Table(title, ["Rule", "Review from", "Remove from"], rows, " ".join([*notes, promise]))


def _threshold(value: float | None) -> str:
    return "never" if value is None else str(value)


def _outcome(report: dict[str, Any], data_name: str) -> Table:
    total, actions = report["rows"], report["actions"]
    rows = [
        [
            action,
            _part(one["posts"], total),
            _part(one["unwanted"], one["posts"]),
            _part(one["posts"] - one["unwanted"], one["posts"]),
            ", ".join(f"{rule} {count:,}" for rule, count in one["rules"].items()),
        ]
        for action, one in actions.items()
    ]
    unwanted = sum(one["unwanted"] for one in actions.values())
    return Table(
        f"The policy {report['name']}, on {total:,} posts of {data_name}",
        ["Action", "Posts", "Unwanted", "Harmless", "Decided by"],
        rows,
        f"{_part(actions['review']['posts'], total)} of the posts go to review. "
        f"Of the {unwanted:,} unwanted ones, which are labelled OFF or with a category other "
        f"than self_harm, {_part(actions['allow']['unwanted'], unwanted)} are allowed.",
    )


def _part(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / total)})" if total else "0"
