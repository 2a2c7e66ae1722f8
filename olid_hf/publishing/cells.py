"""A record's figures as the pages and the cards print them."""

from olid_hf.evaluation.committed import Record
from olid_hf.evaluation.tables import with_interval


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def held_out(record: Record) -> str:
    return figure(record["cv"]["macro_f1"]) + (", one fold" if record["fits"] == 1 else "")


def macro_f1(scores: Record | None) -> str:
    return with_interval(scores["macro_f1"], scores["interval"]) if scores else ""


def accuracy(scores: Record | None) -> str:
    return figure(scores["accuracy"]) if scores else ""


def duration(record: Record) -> str:
    seconds = record["seconds"]
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
