"""OLID's label hierarchy, stated once."""

from collections.abc import Iterable

LEVELS = ("a", "b", "c")
LABELS = {"a": ("NOT", "OFF"), "b": ("TIN", "UNT"), "c": ("IND", "GRP", "OTH")}
QUESTIONS = {"a": "Is it offensive?", "b": "Is the offence targeted?", "c": "At whom?"}
MEANINGS = {
    "NOT": "not offensive",
    "OFF": "offensive",
    "TIN": "targeted",
    "UNT": "untargeted",
    "IND": "a person",
    "GRP": "a group",
    "OTH": "something else",
}

# A level applies only to posts that carry this label on the level above.
PARENT_LABEL = {"b": "OFF", "c": "TIN"}

# Where a path through the hierarchy can end.
LEAVES = ("NOT", "UNT", "IND", "GRP", "OTH")

# The class id of a level that does not apply or is not known; torch's losses skip it.
NO_LABEL = -100


def label_columns(levels: Iterable[str]) -> dict[str, slice]:
    """Where each level's classes stand in a row that holds the given levels side by side."""
    columns, start = {}, 0
    for level in levels:
        columns[level] = slice(start, start + len(LABELS[level]))
        start += len(LABELS[level])
    return columns
