"""The report of `olid-hf evaluate`, as tables and sentences."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from olid_hf.evaluation.formatting import (
    Table,
    class_table,
    decimal,
    p_value,
    rounded_down,
    with_interval,
)
from olid_hf.evaluation.policies import policy_tables
from olid_hf.heads import title_of

# With fewer posts in a class, the bootstrap's interval is too narrow.
_FEW_POSTS = 20
_CHARACTERS_SHOWN = 200
_VERDICTS = {
    "better": "{first} is better.",
    "worse": "{second} is better.",
    "no clear difference": "There is no clear difference: the interval includes zero.",
}


def report_tables(report: dict[str, Any], data_name: str) -> list[Table]:
    """The report's tables. The conclusions come last, where a terminal leaves them in view."""
    systems = report.get("systems", [])
    tables = [_mistakes_table(system) for system in systems if system["mistakes"]]
    if systems and report["head"]["exclusive"]:
        tables += _exclusive_tables(report, data_name)
    else:
        tables += [_labels_table(report, system, data_name) for system in systems]
    if "spans" in report:
        tables.append(_spans_table(report["spans"], data_name))
    return tables + (policy_tables(report["policy"], data_name) if "policy" in report else [])


def _exclusive_tables(report: dict[str, Any], data_name: str) -> list[Table]:
    systems = report["systems"]
    return [
        *(class_table(f"By class: {system['name']}", system) for system in systems),
        _scores_table(report, data_name),
        *(_pair_table(x, systems[0]["name"], name) for name, x in _comparisons(report).items()),
        *(
            _threshold_table(system, choice)
            for system in systems
            for choice in system["thresholds"]
        ),
    ]


def _mistakes_table(system: dict[str, Any]) -> Table:
    has_scores = system["mistakes"][0]["confidence"] is not None
    rows = [
        [
            _shorten(mistake["id"]),
            mistake["true"],
            mistake["predicted"] + (f" {mistake['confidence']:.3f}" if has_scores else ""),
            _shorten(mistake["text"]),
        ]
        for mistake in system["mistakes"]
    ]
    title = f"{'Most confident' if has_scores else 'First'} mistakes: {system['name']}"
    return Table(title, ["Id", "True", "Called", "Post"], rows)


def _shorten(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "..."


def _title(report: dict[str, Any], data_name: str) -> str:
    head = title_of(report["subtask"])
    return f"{head[0].upper()}{head[1:]}, {report['rows']:,} posts of {data_name}"


def _labels_table(report: dict[str, Any], system: dict[str, Any], data_name: str) -> Table:
    rows = [
        [
            label,
            *(decimal(scores[key]) for key in ("roc_auc", "average_precision")),
            *(f"{scores[key]:,}" for key in ("rows", "positives", "found", "false_alarms")),
        ]
        for label, scores in system["per_label"].items()
        if scores["rows"]
    ]
    return Table(
        f"{_title(report, data_name)}: {system['name']}",
        ["Label", "ROC AUC", "Average precision", "Posts", "With it", "Found", "False alarms"],
        rows,
        "Each label is scored on the posts where it is known. Found and false alarms count the "
        f"posts whose probability is 0.5 or more. {_language_note(system)}".strip(),
    )


def _language_note(system: dict[str, Any]) -> str:
    if not system["not_english"]:
        return ""
    counted = "as not flagged, with a score of 0" if system["column"] else "by its scores"
    return (
        f"Posts that {system['name']} takes for another language and does not flag: "
        f"{system['not_english']:,}. `predict` gives them no label. Here they count {counted}."
    )


def _spans_table(spans: dict[str, Any], data_name: str) -> Table:
    rows = [[name, decimal(f1)] for name, f1 in spans["character_f1"].items()]
    title = f"Marked words, {spans['rows']:,} posts of {data_name}"
    return Table(title, ["System", "Character F1"], rows)


def _scores_table(report: dict[str, Any], data_name: str) -> Table:
    systems = report["systems"]
    has_roc_auc = any(system["roc_auc"] is not None for system in systems)
    rows = [
        [
            system["name"] + (f", column {system['column']}" if system["column"] else ""),
            with_interval(system["macro_f1"], system["interval"]),
            decimal(system["accuracy"]),
            decimal(system["roc_auc"]) if has_roc_auc else "",
        ]
        for system in systems
    ]
    notes = list(filter(None, map(_language_note, systems)))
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
    header = ["System", "Macro-F1 (95% interval)", "Accuracy", "ROC AUC"]
    return Table(_title(report, data_name), header, rows, " ".join(notes)).without_empty_columns()


def _pair_table(comparison: dict[str, Any], first: str, second: str) -> Table:
    row = [
        with_interval(comparison["difference"], comparison["interval"], "+.3f"),
        f"{comparison['only_first_right']:,}",
        f"{comparison['only_second_right']:,}",
        f"{comparison['p_value']:.4f}",
    ]
    return Table(
        f"Paired comparison: {first} minus {second}",
        ["Macro-F1 (95% interval)", "Only the first is right", "Only the second", "p-value"],
        [row],
        _VERDICTS[comparison["verdict"]].format(first=first, second=second),
    )


def _threshold_table(system: dict[str, Any], choice: dict[str, Any]) -> Table:
    measure, threshold = choice["measure"], choice["threshold"]
    target, confidence = (f"{100 * choice[key]:g}%" for key in ("target", "confidence"))
    title = f"Threshold for a {measure} of {target}: {system['name']}"
    if threshold is None:
        highest = rounded_down(choice["highest_supported_target"])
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


def cross_corpus_table(reports: Mapping[str, dict[str, Any]]) -> Table:
    columns = {
        f"{corpus}, {measure}": cells
        for corpus, report in reports.items()
        for measure, cells in _columns(report).items()
    }
    names = list(dict.fromkeys(name for cells in columns.values() for name in cells))
    rows = [[name, *(cells.get(name, "") for cells in columns.values())] for name in names]
    note = "Brackets hold 95% intervals."
    if any(report.get("comparison") for report in reports.values()):
        note += f" A lead is the macro-F1 of {names[0]} minus that row's, on the same posts."
    return Table("Scores by corpus", ["System", *columns], rows, note)


def _columns(report: dict[str, Any]) -> dict[str, dict[str, str]]:
    """One corpus's columns: for each measure, each system's cell."""
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    leads = _comparisons(report)
    for system in report.get("systems", []):
        name = system["name"]
        if report["head"]["exclusive"]:
            columns["macro-F1"][name] = with_interval(system["macro_f1"], system["interval"])
            if leads:
                columns["lead"][name] = _lead(leads[name]) if name in leads else ""
            columns["ROC AUC"][name] = decimal(system["roc_auc"], missing="")
        for label, scores in system.get("per_label", {}).items():
            columns[f"{label} ROC AUC"][name] = decimal(scores["roc_auc"], missing="")
    if "spans" in report:
        for name, f1 in report["spans"]["character_f1"].items():
            columns["character F1"][name] = decimal(f1)
    return columns


def _comparisons(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The first system's comparison with each of the others, by the other's name."""
    if not report.get("comparison"):
        return {}
    others = [system["name"] for system in report["systems"][1:]]
    return dict(zip(others, [report["comparison"], *report["more_comparisons"]], strict=True))


def _lead(comparison: dict[str, Any]) -> str:
    lead = with_interval(comparison["difference"], comparison["interval"], "+.3f")
    return f"{lead}, p {p_value(comparison['p_value'])}"
