"""Model-written, model-labelled sentences that teach a model what OLID leaves out.

In OLID a group is mostly named in a quarrel, so a model learns that the name is the offence. Here
every group is named as often as any other under each label, and the trimmings of a post are drawn
without regard to its label, so only what is said of the group tells the labels apart.
"""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import islice
from random import Random
from typing import TypeVar

from olid_hf.corpora.entry import Row
from olid_hf.generated.patterns import Grammar, Kind, Words, expand, read_grammar

_Item = TypeVar("_Item")


def counterfactual_rows(count: int, seed: int) -> list[Row]:
    rng = Random(seed)
    streams = [(kind, _posts(kind, rng)) for kind in _grammar().kinds]
    turns = [stream for stream in streams for _ in range(stream[0].weight)]
    return [
        {"id": f"counterfactual-{index}", "text": next(posts), **kind.labels}
        for index, (kind, posts) in enumerate(islice(_shuffled_for_ever(turns, rng), count))
    ]


def group_names(rng: Random, form: str = "{many}") -> Iterator[str]:
    """Names without end, of each group as often as of any other. `form` is a sentence pattern."""
    return (expand(form, words, rng) for words in group_words(rng))


def group_words(rng: Random) -> Iterator[Words]:
    """The grammar's words, in which {one}, {many} and {adj} name one group after another."""
    for group in _shuffled_for_ever(_grammar().groups, rng):
        yield {**_grammar().words, **_ways_to_name(*group)}


def as_post(sentence: str, rng: Random) -> str:
    """Dress a sentence as people post it. Nothing here sees the label."""

    def sometimes(share: float, pattern: str) -> str:
        return expand(pattern, _grammar().words, rng) if rng.random() < share else ""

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


@cache
def _grammar() -> Grammar:
    return read_grammar(files(__package__) / "counterfactuals.toml")


def _shuffled_for_ever(items: list[_Item], rng: Random) -> Iterator[_Item]:
    """Every item once before any comes again, which balances better than independent draws."""
    while True:
        yield from rng.sample(items, len(items))


def _posts(kind: Kind, rng: Random) -> Iterator[str]:
    for words in group_words(rng):
        yield as_post(expand(rng.choice(kind.patterns), words, rng), rng)


def _ways_to_name(adjective: str, singular: str = "", plural: str = "") -> Words:
    """By its noun if the group has one, and by its adjective before any noun."""
    ones, manys = [f"{adjective} {{person}}"], [f"{adjective} {{people}}"]
    if singular:
        ones, manys = ones + [singular] * 2, manys + [plural or f"{singular}s"] * 3
    return {"adj": [adjective], "one": ones, "many": manys}
