"""A record's figures as the pages and the cards print them."""

from olid_hf.evaluation.saved_records import Record, has_every_fold
from olid_hf.evaluation.text_table import with_interval


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def folds(record: Record) -> str:
    return ("one fold", "two folds", "three folds", "four folds", "five folds")[record["fits"] - 1]


def held_out(record: Record) -> str:
    score = figure(record["cv"]["macro_f1"])
    return score if has_every_fold(record) else f"{score}, {folds(record)}"


def macro_f1(scores: Record | None) -> str:
    return with_interval(scores["macro_f1"], scores["interval"]) if scores else ""


def accuracy(scores: Record | None) -> str:
    return figure(scores["accuracy"]) if scores else ""


def duration(record: Record) -> str:
    seconds = record["seconds"]
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
