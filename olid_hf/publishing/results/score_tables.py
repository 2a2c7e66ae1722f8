"""The tables that several parts of the results page share."""

from collections.abc import Sequence

from olid_hf.evaluation.comparisons import Comparison
from olid_hf.evaluation.saved_records import PEER, Record, Records
from olid_hf.evaluation.text_table import with_interval
from olid_hf.heads import LEVELS
from olid_hf.publishing import formats
from olid_hf.publishing.markdown import Markup, table


def link(name: str) -> str:
    return name if name == PEER else Markup(f"[{name}](../model_cards/{name}/README.md)")


def by_level(names: Sequence[str], records: Records) -> str:
    def row(name: str) -> list[str]:
        found = [records[name].get(level) for level in LEVELS]
        return [
            link(name),
            *(formats.held_out(record) if record and "cv" in record else "" for record in found),
            *(formats.macro_f1(record and record["test"]) for record in found),
        ]

    header = ["System", *(f"{part} {x.upper()}" for part in ("Held-out", "Test") for x in LEVELS)]
    return table(header, [row(name) for name in names if name in records])


def differences(comparisons: list[Comparison]) -> str:
    def difference(part: Record | None) -> str:
        return with_interval(part["difference"], part["interval"], "+.3f") if part else ""

    rows = [
        [
            link(one["first"]),
            link(one["second"]),
            one["level"].upper(),
            difference(one["cv"]),
            difference(one["test"]),
            (one["cv"] or one["test"])["verdict"],
        ]
        for one in comparisons
    ]
    header = ["System", "Against", "Level", "Held-out difference", "Test difference", "Verdict"]
    return table(header, rows)
