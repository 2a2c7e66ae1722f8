"""Files of model-written sentence patterns, and the sentences that a pattern gives.

`[words]` names lists of words. Each `[kinds.NAME]` has `patterns`, and the `labels` that hold for
them all. A category is false unless it is among those or in `unknown`. Entries end at a semicolon
or a line's end. In a pattern, (a|b) picks one, {name} picks from a list, and «» marks what offends.
"""

import re
import tomllib
from collections.abc import MutableMapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from random import Random
from typing import Any

from olid_hf.heads import CATEGORIES, OLID, column_of

Words = MutableMapping[str, list[str]]

SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\(([^()]*)\)")
_ARTICLE = re.compile(r"\ba(?= «?(?!Eu|Uk|Ug|Uy|uni|use|one)(?:[aeiouAEIOU]|LG|hon))")


@dataclass(frozen=True)
class Kind:
    labels: dict[str, Any]  # as a row holds them
    weight: int
    patterns: list[str]


@dataclass(frozen=True)
class Grammar:
    groups: list[list[str]]
    words: dict[str, list[str]]
    kinds: list[Kind]


def read_grammar(file: Traversable) -> Grammar:
    source = tomllib.loads(file.read_text("utf-8"))
    return Grammar(
        groups=[entry.split("/") for entry in _entries(source.get("groups", ""))],
        words={name: _entries(entries) for name, entries in source.get("words", {}).items()},
        kinds=[
            Kind(_row_labels(kind), kind.get("weight", 1), _entries(kind["patterns"]))
            for kind in source["kinds"].values()
        ],
    )


def expand(pattern: str, words: Words, rng: Random) -> str:
    return _ARTICLE.sub("an", _fill(pattern, words, rng))


def _fill(pattern: str, words: Words, rng: Random) -> str:
    while _CHOICE.search(pattern):
        pattern = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), pattern)
    return SLOT.sub(lambda slot: _fill(rng.choice(words[slot[1]]), words, rng), pattern)


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[;\n]", text) if entry.strip()]


def _row_labels(kind: dict[str, Any]) -> dict[str, Any]:
    given, unknown = kind["labels"], kind.get("unknown", ())
    levels = {column_of(h.name): next((x for x in h.labels if x in given), None) for h in OLID}
    categories = {x: float(x in given) for x in CATEGORIES.labels if x not in unknown}
    return levels | {"probabilities": categories}
