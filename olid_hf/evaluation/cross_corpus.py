"""Several corpora's reports as one table: a row for each system, and a column for each corpus."""

from collections.abc import Iterator, Mapping
from typing import Any

from olid_hf.evaluation.text_table import Table, decimal, p_value, with_interval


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
        yield "ROC AUC", {x: decimal(s["roc_auc"]) for x, s in systems.items() if s["roc_auc"]}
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
