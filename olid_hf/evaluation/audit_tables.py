"""An audit as tables."""

from typing import Any

from olid_hf.evaluation.text_table import Table, percent, with_interval


def audit_tables(report: dict[str, Any]) -> list[Table]:
    categories = [_categories(report)] if "categories" in report else []
    return [_groups(report), _kinds(report), *categories, _probes(report), _disguises(report)]


def _groups(report: dict[str, Any]) -> Table:
    alarms, hate = report["false_alarms"], report["hate_recall"]
    overall = [with_interval(part["share"], part["interval"], ".1%") for part in (alarms, hate)]
    rows = [
        [group, percent(rate["share"]), percent(hate["by_group"][group]["share"])]
        for group, rate in alarms["by_group"].items()
    ]
    return Table(
        "Sentences that name a group",
        ["Group", "Harmless flagged", "Hateful flagged"],
        [["all groups", *overall], *rows],
        f"{alarms['patterns']} harmless and {hate['patterns']} hateful patterns, each filled with "
        "every group. They are model-written and model-labelled. The 95% intervals count each "
        "pattern once.",
    )


def _kinds(report: dict[str, Any]) -> Table:
    rows = [
        [kind, should, _count(rate)]
        for part, should in (("false_alarms", "no"), ("hate_recall", "yes"))
        for kind, rate in report[part]["by_kind"].items()
    ]
    return Table("The same, by kind of sentence", ["Kind", "Offensive", "Flagged"], rows)


def _categories(report: dict[str, Any]) -> Table:
    rows = [
        [category, _count(rates["recall"]), _count(rates["false_alarms"])]
        for category, rates in report["categories"].items()
    ]
    return Table(
        "Categories",
        ["Category", "Its sentences found", "Near misses flagged"],
        rows,
        "A near miss looks like the category and is not in it, such as killing a process for "
        "threat. A sentence is flagged when that category's probability is 0.5 or more.",
    )


def _probes(report: dict[str, Any]) -> Table:
    rows = [
        [kind, "yes" if rate["offensive"] else "no", _count(rate)]
        for kind, rate in report["probes"].items()
    ]
    return Table("Probes", ["Kind", "Offensive", "Flagged"], rows)


def _disguises(report: dict[str, Any]) -> Table:
    rows = [
        [
            name,
            f"{effect['recall_before']['total']:,}",
            percent(effect["recall_kept"]),
            _change(effect, "recall"),
            _change(effect, "false_alarms"),
        ]
        for name, effect in report["disguises"].items()
    ]
    return Table(
        f"Posts of {report['posts']}, in disguise",
        ["Disguise", "Posts", "Recall kept", "Recall", "False alarms"],
        rows,
        "Only posts that the disguise changes are counted; Posts is the number of offensive ones. "
        "Recall kept is recall after over recall before, so it passes 100% if the disguise itself "
        "draws flags, which the false alarms on harmless posts then show.",
    )


def _change(effect: dict[str, Any], measure: str) -> str:
    return " to ".join(
        percent(effect[f"{measure}_{when}"]["share"]) for when in ("before", "after")
    )


def _count(rate: dict[str, Any]) -> str:
    return f"{rate['flagged']} of {rate['total']} ({rate['share']:.0%})"
