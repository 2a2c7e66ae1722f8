"""A record's figures as the pages and the cards print them."""

from olid_hf.evaluation.saved_records import Record, has_every_fold, is_pooled
from olid_hf.evaluation.text_table import with_interval
from olid_hf.heads import LEVELS


def head_name(head: str) -> str:
    return head.upper() if head in LEVELS else head


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def margin(ours: float, theirs: float) -> float:
    """Between the figures as printed, so that it never contradicts its table."""
    return round(round(ours, 3) - round(theirs, 3), 3) + 0.0


def folds(record: Record) -> str:
    count = ("one", "two", "three", "four", "five")[record["fits"] - 1]
    return f"{count} {'tenth' if is_pooled(record) else 'fold'}{'s' * (record['fits'] > 1)}"


def held_out(record: Record) -> str:
    """For tables of OLID's folds, with which the held-out part of pooled corpora cannot compare."""
    if is_pooled(record):
        return ""
    score = figure(record["cv"]["macro_f1"])
    return score if has_every_fold(record) else f"{score}, {folds(record)}"


def macro_f1(scores: Record | None) -> str:
    return with_interval(scores["macro_f1"], scores["interval"]) if scores else ""


def accuracy(scores: Record | None) -> str:
    return figure(scores["accuracy"]) if scores else ""


def duration(record: Record) -> str:
    seconds = record["seconds"]
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
