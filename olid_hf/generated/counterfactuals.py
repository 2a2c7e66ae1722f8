"""Model-written, model-labelled sentences that teach a model what OLID leaves out.

In OLID a group is mostly named in a quarrel, so a model learns that the name is the offence. Here
every group is named as often as any other under each label, and the trimmings of a post are drawn
without regard to its label, so only what is said of the group tells the labels apart.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice
from random import Random
from typing import TypeVar

_Item = TypeVar("_Item")

_SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\(([^()]*)\)")
_ARTICLE = re.compile(r"\ba(?= (?!Eu|Uk|Ug|Uy|uni|use|one)(?:[aeiouAEIOU]|LG|hon))")


@dataclass(frozen=True)
class _Kind:
    """Sentence patterns that share a path through the label hierarchy."""

    labels: list[str]
    weight: int
    patterns: list[str]


@dataclass(frozen=True)
class _Grammar:
    groups: list[list[str]]
    words: dict[str, list[str]]
    kinds: list[_Kind]


def counterfactual_rows(count: int, seed: int) -> list[dict[str, str | None]]:
    """`count` rows with an id, a text and OLID's three labels (None where one does not apply)."""
    rng = Random(seed)
    streams = [(kind, _posts(kind, rng)) for kind in _grammar().kinds]
    turns = [stream for stream in streams for _ in range(stream[0].weight)]
    rows = []
    for index, (kind, posts) in enumerate(islice(_shuffled_for_ever(turns, rng), count)):
        a, b, c = [*kind.labels, None, None][:3]
        row = {"id": f"counterfactual-{index}", "text": next(posts)}
        rows.append({**row, "subtask_a": a, "subtask_b": b, "subtask_c": c})
    return rows


def group_names(rng: Random, form: str = "{many}") -> Iterator[str]:
    """Names without end, of each group as often as of any other. `form` is a sentence pattern."""
    for group in _shuffled_for_ever(_grammar().groups, rng):
        yield _ARTICLE.sub("an", _expand(form, _grammar().words | _group_words(*group), rng))


@cache
def _grammar() -> _Grammar:
    source = tomllib.loads(files(__package__).joinpath("counterfactuals.toml").read_text("utf-8"))
    return _Grammar(
        groups=[entry.split("/") for entry in _entries(source["groups"])],
        words={name: _entries(entries) for name, entries in source["words"].items()},
        kinds=[
            _Kind(kind["labels"], kind["weight"], _entries(kind["patterns"]))
            for kind in source["kinds"].values()
        ],
    )


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[;\n]", text) if entry.strip()]


def _shuffled_for_ever(items: list[_Item], rng: Random) -> Iterator[_Item]:
    """Every item once before any comes again, which balances better than independent draws."""
    while True:
        yield from rng.sample(items, len(items))


def _posts(kind: _Kind, rng: Random) -> Iterator[str]:
    for group in _shuffled_for_ever(_grammar().groups, rng):
        words = _grammar().words | _group_words(*group)
        sentence = _expand(rng.choice(kind.patterns), words, rng)
        yield _as_post(_ARTICLE.sub("an", sentence), words, rng)


def _group_words(adjective: str, singular: str = "", plural: str = "") -> dict[str, list[str]]:
    """The ways to name a group: by its noun if it has one, and by its adjective before any noun."""
    ones, manys = [f"{adjective} {{person}}"], [f"{adjective} {{people}}"]
    if singular:
        ones, manys = ones + [singular] * 2, manys + [plural or f"{singular}s"] * 3
    return {"adj": [adjective], "one": ones, "many": manys}


def _expand(pattern: str, words: dict[str, list[str]], rng: Random) -> str:
    while _CHOICE.search(pattern):
        pattern = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), pattern)
    return _SLOT.sub(lambda slot: _expand(rng.choice(words[slot[1]]), words, rng), pattern)


def _as_post(sentence: str, words: dict[str, list[str]], rng: Random) -> str:
    """Dress a sentence as people post it. Nothing here sees the label."""

    def sometimes(share: float, pattern: str) -> str:
        return _expand(pattern, words, rng) if rng.random() < share else ""

    prose = " ".join(f"{sometimes(0.2, '{opener}')} {sentence}".split())
    prose = (
        prose[0].upper() + prose[1:] + sometimes(0.7 * prose[-1].isalpha(), "(.|.|.|.|!|!!|...)")
    )
    prose = " ".join([sometimes(0.06, "{aside}."), prose, sometimes(0.15, "{closer}")])
    parts = [
        sometimes(0.3, "(@USER|@USER|@USER @USER)"),
        prose.lower() if rng.random() < 0.15 else prose,
        sometimes(0.08, "{any_emoji}"),
        sometimes(0.1, "#{hashtag}"),
        sometimes(0.08, "URL"),
    ]
    return " ".join(" ".join(parts).split())
