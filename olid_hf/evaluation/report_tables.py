"""What `olid-hf evaluate` finds, as tables and sentences."""

from collections.abc import Iterator, Mapping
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
    """The conclusions come last, where a terminal leaves them in view."""
    systems = report.get("systems", [])
    tables = [_mistakes(system) for system in systems if system["mistakes"]]
    if systems and report["head"]["exclusive"]:
        tables += _exclusive(report, data_name)
    else:
        tables += [_by_label(report, system, data_name) for system in systems]
    if "spans" in report:
        tables.append(_spans(report["spans"], data_name))
    return tables + (policy_tables(report["policy"], data_name) if "policy" in report else [])


def _exclusive(report: dict[str, Any], data_name: str) -> list[Table]:
    systems = report["systems"]
    return [
        *(class_table(f"By class: {system['name']}", system) for system in systems),
        _scores(report, data_name),
        *(
            _comparison(comparison, systems[0]["name"], other["name"])
            for comparison, other in zip(comparisons_of(report), systems[1:], strict=True)
        ),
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


def _title(report: dict[str, Any], data_name: str) -> str:
    head = title_of(report["subtask"])
    return f"{head[0].upper()}{head[1:]}, {report['rows']:,} posts of {data_name}"


def _by_label(report: dict[str, Any], system: dict[str, Any], data_name: str) -> Table:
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
        f"posts whose probability is 0.5 or more. {_not_english(system)}".strip(),
    )


def _not_english(system: dict[str, Any]) -> str:
    if not system["not_english"]:
        return ""
    counted = "as not flagged, with a score of 0" if system["column"] else "by its scores"
    return (
        f"Posts that {system['name']} takes for another language and does not flag: "
        f"{system['not_english']:,}. `predict` gives them no label. Here they count {counted}."
    )


def _spans(spans: dict[str, Any], data_name: str) -> Table:
    rows = [[name, decimal(f1)] for name, f1 in spans["character_f1"].items()]
    title = f"Marked words, {spans['rows']:,} posts of {data_name}"
    return Table(title, ["System", "Character F1"], rows)


def _scores(report: dict[str, Any], data_name: str) -> Table:
    systems = report["systems"]
    is_ranked = any(system["roc_auc"] is not None for system in systems)
    rows = [
        [
            system["name"] + (f", column {system['column']}" if system["column"] else ""),
            with_interval(system["macro_f1"], system["interval"]),
            decimal(system["accuracy"]),
            *[decimal(system["roc_auc"])] * is_ranked,
        ]
        for system in systems
    ]
    notes = list(filter(None, map(_not_english, systems)))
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
        _title(report, data_name),
        ["System", "Macro-F1 (95% interval)", "Accuracy", *["ROC AUC"] * is_ranked],
        rows,
        " ".join(notes),
    )


def _comparison(comparison: dict[str, Any], first: str, second: str) -> Table:
    row = [
        with_interval(comparison["difference"], comparison["interval"], "+.3f"),
        f"{comparison['only_first_right']:,}",
        f"{comparison['only_second_right']:,}",
        f"{comparison['p_value']:.4f}",
    ]
    return Table(
        f"Paired comparison: {first} less {second}",
        ["Macro-F1 (95% interval)", "Only the first is right", "Only the second", "p-value"],
        [row],
        _VERDICTS[comparison["verdict"]].format(first=first, second=second),
    )


def _threshold(system: dict[str, Any], choice: dict[str, Any]) -> Table:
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
        for measure, cells in _columns(report)
    }
    names = list(dict.fromkeys(name for cells in columns.values() for name in cells))
    rows = [[name, *(cells.get(name, "") for cells in columns.values())] for name in names]
    note = "Brackets hold 95% intervals."
    if any(report.get("comparison") for report in reports.values()):
        note += f" A lead is the macro-F1 of {names[0]} less that row's, paired on the same posts."
    return Table("Scores by corpus", ["System", *columns], rows, note)


def _columns(report: dict[str, Any]) -> Iterator[tuple[str, dict[str, str]]]:
    systems = {system["name"]: system for system in report.get("systems", [])}
    if systems and report["head"]["exclusive"]:
        yield (
            "macro-F1",
            {x: with_interval(s["macro_f1"], s["interval"]) for x, s in systems.items()},
        )
        if report["comparison"]:
            paired = zip([*systems][1:], comparisons_of(report), strict=False)
            yield "lead", {name: _lead(comparison) for name, comparison in paired}
        yield (
            "ROC AUC",
            {x: decimal(s["roc_auc"]) for x, s in systems.items() if s["roc_auc"] is not None},
        )
    elif systems:
        for label in report["head"]["labels"]:
            figures = {x: s["per_label"][label]["roc_auc"] for x, s in systems.items()}
            yield f"{label} ROC AUC", {x: decimal(y) for x, y in figures.items() if y is not None}
    if "spans" in report:
        yield "character F1", {x: decimal(y) for x, y in report["spans"]["character_f1"].items()}


def comparisons_of(report: dict[str, Any]) -> list[dict[str, Any]]:
    """The first system against each of the others, in their order."""
    return [report["comparison"], *report["more_comparisons"]] if report["comparison"] else []


def _lead(comparison: dict[str, Any]) -> str:
    lead = with_interval(comparison["difference"], comparison["interval"], "+.3f")
    return f"{lead}, p {p_value(comparison['p_value'])}"
