"""What `olid-hf evaluate` finds, as tables and sentences."""

import math
from typing import Any

from olid_hf.evaluation.text_table import Table, class_table, with_interval

# With fewer posts in a class, the bootstrap's interval is too narrow.
_FEW_POSTS = 20
_CHARACTERS_SHOWN = 200
_VERDICTS = {
    "better": "{first} is better.",
    "worse": "{second} is better.",
    "no clear difference": "There is no clear difference: the interval includes zero.",
}


def report_tables(report: dict[str, Any], data_name: str) -> list[Table]:
    """The conclusions come last, where a terminal leaves them in view."""
    systems = report["systems"]
    return [
        *(_mistakes(system) for system in systems if system["mistakes"]),
        *(class_table(f"By class: {system['name']}", system) for system in systems),
        _scores(report, data_name),
        *([_comparison(report)] if report["comparison"] else []),
        *(_threshold(system, choice) for system in systems for choice in system["thresholds"]),
    ]


def _mistakes(system: dict[str, Any]) -> Table:
    ranked = system["mistakes"][0]["confidence"] is not None
    rows = [
        [
            _shorten(mistake["id"]),
            mistake["true"],
            mistake["predicted"] + (f" {mistake['confidence']:.3f}" if ranked else ""),
            _shorten(mistake["text"]),
        ]
        for mistake in system["mistakes"]
    ]
    title = f"{'Most confident' if ranked else 'First'} mistakes: {system['name']}"
    return Table(title, ["Id", "True", "Called", "Post"], rows)


def _shorten(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "..."


def _scores(report: dict[str, Any], data_name: str) -> Table:
    systems = report["systems"]
    rows = [
        [
            system["name"] + (f", column {system['column']}" if system["column"] else ""),
            with_interval(system["macro_f1"], system["interval"]),
            f"{system['accuracy']:.3f}",
        ]
        for system in systems
    ]
    notes = []
    if report["threshold"] is not None:
        notes.append(f"Posts are called OFF from a score of {report['threshold']} up.")
    if unlabelled := report["rows_without_label"]:
        notes.append(f"Posts with no label on this level are not scored: {unlabelled:,}.")
    supports = {label: scores["support"] for label, scores in systems[0]["per_class"].items()}
    if few := [f"{count} {label}" for label, count in supports.items() if count < _FEW_POSTS]:
        notes.append(
            f"With only {', '.join(few)}, the score is less certain than its interval says. "
            f"Label at least {_FEW_POSTS} posts of each class."
        )
    return Table(
        f"Level {report['subtask'].upper()}, {report['rows']:,} posts of {data_name}",
        ["System", "Macro-F1 (95% interval)", "Accuracy"],
        rows,
        " ".join(notes),
    )


def _comparison(report: dict[str, Any]) -> Table:
    comparison = report["comparison"]
    first, second = (system["name"] for system in report["systems"])
    row = [
        with_interval(comparison["difference"], comparison["interval"], "+.3f"),
        f"{comparison['only_first_right']:,}",
        f"{comparison['only_second_right']:,}",
    ]
    return Table(
        f"Paired comparison: {first} less {second}",
        ["Macro-F1 (95% interval)", "Only the first is right", "Only the second"],
        [row],
        _VERDICTS[comparison["verdict"]].format(first=first, second=second),
    )


def _threshold(system: dict[str, Any], choice: dict[str, Any]) -> Table:
    measure, threshold = choice["measure"], choice["threshold"]
    target, confidence = (f"{100 * choice[key]:g}%" for key in ("target", "confidence"))
    title = f"Threshold for a {measure} of {target}: {system['name']}"
    if threshold is None:
        # Rounded down, so that asking for this figure succeeds.
        highest = math.floor(choice["highest_supported_target"] * 1000) / 1000
        advice = (
            f"The highest they support is {highest:g}. Ask for that, or label more posts, which "
            "helps only if the system can reach the target."
        )
        note = f"These posts cannot support that target with {confidence} confidence. "
        return Table(title, [], [], note + (advice if highest else "Label more offensive posts."))
    row = [str(threshold), f"{choice['sample_precision']:.1%}", f"{choice['sample_recall']:.1%}"]
    note = (
        f"With {confidence} confidence, {measure} is at least {target} on new posts, if these are "
        "a random sample of them."
    )
    if not system["column"]:
        note += f" Give predict --threshold {threshold} with this model."
    return Table(title, ["Threshold", "Precision here", "Recall here"], [row], note)
