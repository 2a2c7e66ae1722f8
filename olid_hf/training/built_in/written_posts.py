"""Model-written, model-labelled posts of the kinds that the public corpora lack.

They are made from the patterns in `written/`, which has a folder for each language, a file for each
topic and a table for each part of one. A part's `words` names lists of words. Each of its `kinds`
has `patterns`, and the `labels` that hold for them all. A category is false unless it is among
those or in `unknown`. Entries end at a semicolon or a line's end. In a pattern, (a|b) picks one,
{name} picks from a list, and «» marks what offends. Each offensive kind has harmless twins that
share its words.
"""

import math
import re
import tomllib
from bisect import bisect
from collections import ChainMap, Counter
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

from olid_hf.data.disguises import CLOSE, OPEN, without_marks
from olid_hf.data.rows import Row
from olid_hf.heads import CATEGORIES, OLID, column_of

_WRITTEN = Path(__file__).with_name("written")
LANGUAGES = ("en", "es", "pt", "fr", "de", "it")
# In each language, this file says the same things of every group.
_GROUPS = "groups.toml"

Words = MutableMapping[str, list[str]]

SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\(([^()]*)\)")
_ARTICLE = re.compile(r"\ba(?= «?(?!Eu|Uk|Ug|Uy|uni|use|one)(?:[aeiouAEIOU]|LG|hon))")


@dataclass(frozen=True)
class PatternKind:
    """Sentence patterns that share their labels."""

    labels: dict[str, Any]  # as a row holds them
    weight: int
    patterns: list[str]


@dataclass(frozen=True)
class Grammar:
    """Kinds of pattern, with the lists of words that fill them."""

    groups: list[list[str]]
    words: dict[str, list[str]]
    kinds: list[PatternKind]


def read_grammar(source: dict[str, Any]) -> Grammar:
    return Grammar(
        groups=[entry.split("/") for entry in _entries(source.get("groups", ""))],
        words={name: _entries(entries) for name, entries in source.get("words", {}).items()},
        kinds=[
            PatternKind(_row_labels(kind), kind.get("weight", 1), _entries(kind["patterns"]))
            for kind in source["kinds"].values()
        ],
    )


def expand(pattern: str, words: Words, rng: Random) -> str:
    """One English sentence from a pattern, with "an" for "a" where the next word needs it."""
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


HELD_OUT_SHARE = 12  # one pattern in this many
_DRESSED_SHARE = 0.35
_LEAST_FOR_A_SLOT = 0.6  # extra weight, where a pattern with no slot has 1
_NO_MARKS = str.maketrans("", "", "«».,!?")
_SMILEY = re.compile(r" (?::-?[DPp3]|<3|[xX]D|\^_?\^|[🙂😊😀😁😍🥰❤💕👍✨🎉]+\ufe0f?)$")
_TO_MARKS = str.maketrans("«»", OPEN + CLOSE)


class _Pattern(NamedTuple):
    text: str
    kind: PatternKind
    words: Words


def _weights(patterns: list[_Pattern]) -> list[float]:
    """How often to draw each pattern, so that every word of every list is drawn a few times."""
    uses = Counter((id(x.words), name) for x in patterns for name in SLOT.findall(x.text))

    def words_to_show(pattern: _Pattern) -> Iterator[float]:
        yield math.log2(1 + pattern.text.count("|")) / 6
        for name in SLOT.findall(pattern.text):
            listed = len(pattern.words.get(name, "")) / uses[id(pattern.words), name]
            yield max(listed, _LEAST_FOR_A_SLOT)

    return [1 + max(words_to_show(pattern)) for pattern in patterns]


def written_rows(count: int, seed: int, held_out: bool = False, language: str = "en") -> list[Row]:
    """About `count` rows with every label and their spans. No model learns the `held_out` ones."""
    return _rows(_patterns(language, about_groups=False), count, seed, held_out, language)


def hard_case_rows(count: int, seed: int, language: str = "en") -> list[Row]:
    """Rows of the kinds that a half-trained model most often gets wrong."""
    patterns = _patterns(f"{language}/hard-cases", about_groups=False)
    return _rows(patterns, count, seed, False, language)


def _rows(
    patterns: list[_Pattern], count: int, seed: int, held_out: bool, language: str
) -> list[Row]:
    rng, rows, fill = Random(seed), [], expand if language == "en" else _fill
    patterns = [p for p in patterns if (crc32(p.text.encode()) % HELD_OUT_SHARE == 0) == held_out]
    drawn = _evenly(patterns, _weights(patterns), count, rng)
    for index, (pattern, group) in enumerate(zip(drawn, group_words(rng), strict=False)):
        sentence = " ".join(fill(pattern.text, ChainMap(pattern.words, group), rng).split())
        # Writers put smileys in kind posts. Training adds them under every label alike.
        sentence = _SMILEY.sub("", sentence) or sentence
        if sentence.translate(_NO_MARKS).lower() in _kept_out():
            continue
        if rng.random() < _DRESSED_SHARE:
            sentence = as_post(sentence, rng, with_words=language == "en")
        text, spans = without_marks(sentence.translate(_TO_MARKS))
        marked = [(start, end, 1.0) for start, end in spans]
        rows.append(
            {"id": f"written-{index}", "text": text, **pattern.kind.labels, "spans": marked}
        )
    return rows


def _evenly(items: list[_Pattern], weights: list[float], count: int, rng: Random) -> list[_Pattern]:
    """Systematic sampling by weight. Independent draws would repeat some items and miss others."""
    totals, start = list(accumulate(weights)), rng.random()
    drawn = [items[bisect(totals, (start + turn) / count * totals[-1])] for turn in range(count)]
    return rng.sample(drawn, count)


@cache
def _kept_out() -> set[str]:
    """Sentences that a pattern can give, but that the test cases or the audit measure with."""
    return set((_WRITTEN / "kept_out.txt").read_text("utf-8").splitlines())


@cache
def _patterns(folder: str, about_groups: bool) -> list[_Pattern]:
    paths = [x for x in (_WRITTEN / folder).glob("*.toml") if (x.name == _GROUPS) == about_groups]
    topics = (tomllib.loads(path.read_text("utf-8")) for path in sorted(paths))
    grammars = (read_grammar(part) for topic in topics for part in topic.values())
    return [
        _Pattern(text, kind, grammar.words)
        for grammar in grammars
        for kind in grammar.kinds
        for text in kind.patterns
    ]


_Item = TypeVar("_Item")


def counterfactual_rows(count: int, seed: int, language: str = "en") -> list[Row]:
    """Sentences that name every group as often as any other, under each label.

    In OLID a group is mostly named in a quarrel, so a model learns that the name is the offence.
    Here only what is said of the group tells the labels apart.
    """
    if language != "en":  # Their words agree in gender, so their files have lists for each.
        return _rows(_patterns(language, about_groups=True), count, seed, False, language)
    rng = Random(seed)
    streams = [(kind, _posts(kind, rng)) for kind in _group_grammar().kinds]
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
    for group in _shuffled_for_ever(_group_grammar().groups, rng):
        yield {**_group_grammar().words, **_ways_to_name(*group)}


def as_post(sentence: str, rng: Random, with_words: bool = True) -> str:
    """Dress a sentence as people post it, `with_words` in English or with none.

    Nothing here sees the label.
    """

    def sometimes(share: float, pattern: str) -> str:
        share *= with_words or not SLOT.search(pattern)
        return expand(pattern, _group_grammar().words, rng) if rng.random() < share else ""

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
def _group_grammar() -> Grammar:
    return read_grammar(tomllib.loads((_WRITTEN / "en" / _GROUPS).read_text("utf-8")))


def _shuffled_for_ever(items: list[_Item], rng: Random) -> Iterator[_Item]:
    """Yield every item once before any comes again, which balances better than free draws."""
    while True:
        yield from rng.sample(items, len(items))


def _posts(kind: PatternKind, rng: Random) -> Iterator[str]:
    for words in group_words(rng):
        yield as_post(expand(rng.choice(kind.patterns), words, rng), rng)


def _ways_to_name(adjective: str, singular: str = "", plural: str = "") -> Words:
    """A group's names: its noun if it has one, and its adjective before any noun."""
    ones, manys = [f"{adjective} {{person}}"], [f"{adjective} {{people}}"]
    if singular:
        ones, manys = ones + [singular] * 2, manys + [plural or f"{singular}s"] * 3
    return {"adj": [adjective], "one": ones, "many": manys}
