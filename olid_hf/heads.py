"""The heads that this package has names for. A checkpoint may list any others."""

from collections.abc import Iterable

from olid_hf.models.head import NO_LABEL, Head, Heads

__all__ = ["NO_LABEL", "Head", "Heads"]

OLID = Heads(
    [
        Head("a", ("NOT", "OFF")),
        Head("b", ("TIN", "UNT"), parent="OFF"),
        Head("c", ("IND", "GRP", "OTH"), parent="TIN"),
    ]
)
# Any of these categories makes a post OFF. Self-harm is not among them, since it offends nobody.
OFFENCES = ("insult", "profanity", "threat", "identity_attack", "sexual")
CATEGORIES = Head("categories", (*OFFENCES, "self_harm"), exclusive=False)
LANGUAGE = Head("language", ("english",), exclusive=False)
KNOWN = Heads([*OLID, CATEGORIES, LANGUAGE])

# OLID's heads are also called levels. These are for code that is about OLID itself.
LEVELS = OLID.names
LABELS = {head.name: head.labels for head in OLID}
# The labels at which a path through OLID's hierarchy ends.
LEAVES = tuple(label for label in OLID.labels if all(label != head.parent for head in OLID))

QUESTIONS = {
    "a": "Is it offensive?",
    "b": "Is the offence targeted?",
    "c": "At whom?",
    "categories": "What is wrong with it?",
    "language": "Is it English?",
}
MEANINGS = {
    "NOT": "not offensive",
    "OFF": "offensive",
    "TIN": "targeted",
    "UNT": "untargeted",
    "IND": "a person",
    "GRP": "a group",
    "OTH": "something else",
    "insult": "demeans a person or a group",
    "profanity": "has a swear word, friendly or not",
    "threat": "threatens or wishes harm",
    "identity_attack": "attacks people for who they are",
    "sexual": "sexually explicit, or an unwanted advance",
    "self_harm": "tells of the writer's own wish, plan or act of harming themselves",
    "english": "seems to be English",
}


def column_of(head: str) -> str:
    """The name of the column, or of the row's key, that holds an exclusive head's label."""
    return f"subtask_{head}" if head in LEVELS else head


def title_of(head: str) -> str:
    return f"level {head.upper()}" if head in LEVELS else head


def known_heads(names: Iterable[str]) -> Heads:
    return Heads(map(KNOWN.named, names))
