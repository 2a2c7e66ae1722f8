"""The examples that a built-in model trains on: how they are drawn, labelled and augmented.

An example's text has its offending spans between marks, or ends in `UNMARKED` if they are unknown.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from random import Random
from typing import NamedTuple

import numpy as np

from olid_hf.data.catalogue import CORPORA, language_of
from olid_hf.data.disguises import as_address, augment, with_handles, with_marks, with_trimmings
from olid_hf.data.folds import Corpus, pooled_fold, text_hash
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.heads import CATEGORIES, OFFENCES, Heads
from olid_hf.models.preprocessing import word_counts
from olid_hf.training.built_in.written_posts import group_names

UNMARKED = "\ue002"
WRITTEN, PROSE = "written", "prose"
CALM = 0.1  # a post is calm below this probability of being offensive
# Characters. A rater who marks a whole sentence does not say which of its words offend.
MOST_MARKED = 40

# How much a target counts, where a person's label counts 1.
# Patterns are surer of a post's target than OLID's raters were, and should not outvote them.
_WEIGHT_OF_WRITTEN_LEVELS = 0.15
# Nobody rated the calm prose, and some of it is not harmless: novels have quarrels.
_WEIGHT_OF_PROSE = 0.6
# A guess is a teacher's answer for a label that people did not give. It is safer on a calm post.
WEIGHT_OF_A_GUESS, WEIGHT_OF_A_SAFE_GUESS = 0.15, 0.35
# The guess at OFF for a post that is only known not to be hate, where no teacher can read it.
_OFFENCE_IF_NOT_HATE = 0.15

_TRIMMED_SHARE, _HANDLED_SHARE, _NAMED_SHARE, _ADDRESSED_SHARE = 0.14, 0.04, 0.03, 0.012
_SPELLED_OUT_SHARE = 0.08
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MOST_WORDS_IN_CONTEXT = 60
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n+")


class Example(NamedTuple):
    """One training post, with a target and a weight for each label."""

    text: str
    source: str  # the corpus, whose raters draw their own line between NOT and OFF
    language: str
    targets: np.ndarray  # a probability for each label
    weights: np.ndarray  # how much each counts; 0 if it is unknown


def is_prose(row: Row) -> bool:
    return row["corpus"] in CORPORA and CORPORA[row["corpus"]].calm


def from_people(
    rows: Sequence[Row], vote: np.ndarray, heads: Heads, gold_share: float
) -> list[Example]:
    """Examples from posts that people labelled, with the teachers' answers mixed in.

    `vote` has the teachers' probabilities, [posts, labels], with NaN where they give none.
    """
    gold, column = given_probabilities(rows, heads), heads.labels.index
    mixed = gold_share * gold + (1 - gold_share) * vote
    targets = np.where(np.isnan(gold), vote, np.where(np.isnan(vote), gold, mixed))
    weights, offence = np.ones_like(targets), targets[:, column("OFF")]
    only_fills, is_guess = gold_share == 1, np.isnan(gold)

    if CATEGORIES in heads:
        offences, hate = list(map(column, OFFENCES)), column("identity_attack")
        # A teacher may flag counter-speech for the words that it quotes. Where people ruled hate
        # out, or the teacher is weak, only the other categories can make the post offensive.
        doubted = is_guess[:, column("OFF")] & (only_fills | (gold[:, hate] == 0))
        others = np.fmax.reduce(targets[:, [x for x in offences if x != hate]], axis=1)
        offence[doubted] = np.fmin(offence, others)[doubted]
        offence[np.isnan(offence) & (gold[:, hate] == 0)] = _OFFENCE_IF_NOT_HATE
        for label in offences:
            capped = np.minimum(targets[:, label], offence)
            targets[is_guess[:, label], label] = capped[is_guess[:, label]]
        # No corpus labels self-harm. It is so rare that no is a fair guess where no teacher says.
        self_harm = targets[:, column("self_harm")]
        self_harm[np.isnan(self_harm)] = 0
    targets[:, column("NOT")] = 1 - offence
    if only_fills:
        doubt = np.where(offence < CALM, WEIGHT_OF_A_SAFE_GUESS, WEIGHT_OF_A_GUESS)
        weights = np.where(is_guess, doubt[:, None], weights)
        if CATEGORIES in heads:  # Swearing is what a teacher knows best.
            weights[is_guess[:, column("profanity")], column("profanity")] = WEIGHT_OF_A_SAFE_GUESS

    for head in heads.exclusive[1:]:
        own = heads.columns[head.name]
        # A guess counts as much as the post is likely to reach that level.
        reach = (targets * weights)[:, column(head.parent or "OFF")]
        guessed = is_guess[:, own.start]
        weights[guessed, own] = (not only_fills) * np.nan_to_num(reach)[guessed, None]
    return _examples(rows, targets, weights, heads)


def from_written(rows: Sequence[Row], heads: Heads, weight: float) -> list[Example]:
    targets = given_probabilities(rows, heads)
    weights = np.full_like(targets, weight)
    for head in heads.exclusive[1:]:
        weights[:, heads.columns[head.name]] = _WEIGHT_OF_WRITTEN_LEVELS
    return _examples(rows, targets, weights, heads)


def from_prose(documents: Sequence[Row], count: int, heads: Heads, rng: Random) -> list[Example]:
    """Harmless examples cut from calm documents: a few words, a sentence or a long stretch."""
    labels = {"subtask_a": "NOT", "probabilities": dict.fromkeys(CATEGORIES.labels, 0.0)}
    rows = []
    for document in _draw_documents(documents, count, rng):
        text = _stretch(document["text"], rng.choice([1, 1, 700, 700, 700]), rng)
        if len(text) < 700 and rng.random() < 0.3:
            text = " ".join(_crop(text.split(), rng)[: rng.randint(1, 4)])
        rows.append({"text": text, "corpus": PROSE, "language": language_of(document), **labels})
    targets = given_probabilities(rows, heads)
    return _examples(rows, targets, np.full_like(targets, _WEIGHT_OF_PROSE), heads)


def _draw_documents(documents: Sequence[Row], count: int, rng: Random) -> list[Row]:
    """Draw each corpus by the square root of its size, so that large ones do not swamp the rest."""
    sizes: dict[str, int] = defaultdict(int)
    for row in documents:
        sizes[row["corpus"]] += len(row["text"])
    weights = [len(row["text"]) / sizes[row["corpus"]] ** 0.5 for row in documents]
    return rng.choices(documents, weights, k=count) if documents else []


def _stretch(text: str, characters: int, rng: Random) -> str:
    """Whole sentences from anywhere in the text, until they have this many characters."""
    sentences = [x for x in _SENTENCE_BREAK.split(text.strip()) if x.strip()]
    start, chosen = rng.randrange(len(sentences)), ""
    for sentence in sentences[start:] + sentences[:start]:
        chosen += f"{sentence}\n"
        if len(chosen) >= characters:
            break
    return chosen.strip()


def in_calm_context(
    examples: list[Example], calm_rows: list[Row], count: int, heads: Heads, rng: Random
) -> list[Example]:
    """Short posts set inside calm text, which must not lower their score.

    The calm text is often in another language, as when a threat follows an English clause.
    """
    offence = heads.labels.index("OFF")
    categories = heads.columns.get(CATEGORIES.name, slice(0))
    short = [x for x in examples if x.weights[offence] > 0.5 and 3 < len(x.text) < 120]
    harmful = [x for x in short if x.targets[offence] > 0.85 or _is_self_harm(x, heads)]
    harmless = [x for x in short if max([x.targets[offence], *x.targets[categories]]) < CALM]
    by_language = defaultdict(list)
    for row in calm_rows:
        by_language[language_of(row)].append(row["text"])
    if not (harmful and harmless and by_language):
        return []

    made = []
    for _ in range(count):
        example = rng.choice(harmful if rng.random() < 0.5 else harmless)
        language = rng.choice([example.language] * 5 + ["en", rng.choice([*by_language])])
        pool = by_language.get(language) or rng.choice([*by_language.values()])
        most = rng.choice([20, 30, _MOST_WORDS_IN_CONTEXT])
        room = max(rng.randint(8, most) - len(example.text.split()), 4)
        words: list[str] = []
        while len(words) < room:
            words += _stretch(rng.choice(pool), 1, rng).split()[: room - len(words)]
        breaks = [0, room, *(i + 1 for i, word in enumerate(words) if word[-1] in ".!?,:")]
        place = rng.choice(breaks) if rng.random() < 0.75 else rng.randint(0, room)
        if place and words[place - 1][-1].isalpha():
            words[place - 1] += rng.choice(["", ".", ",", ":"])
        words.insert(place, example.text + rng.choice(["", "."]) * example.text[-1].isalpha())
        made.append(example._replace(text=" ".join(words)))
    return made


def _is_self_harm(example: Example, heads: Heads) -> bool:
    return CATEGORIES in heads and example.targets[heads.labels.index("self_harm")] > 0.85


def as_typed(
    examples: list[Example], words: list[str], disguised_share: float, heads: Heads, rng: Random
) -> Iterator[Example]:
    """Add disguises, smileys, brackets and handles of harmless `words`, whatever the label."""
    offence, names = heads.labels.index("OFF"), group_names(rng, "({many}|a {one}|{adj})")
    for example in examples:
        text, is_calm = example.text, example.targets[offence] < CALM
        # A name alone makes no calm post offensive. It may change what an offensive one means.
        if rng.random() < _NAMED_SHARE and is_calm and example.language == "en":
            parts = text.split()
            parts.insert(rng.randint(0, len(parts)), next(names))
            text = " ".join(parts)
        if rng.random() < _SPELLED_OUT_SHARE:
            text = text.translate(_UMLAUTS)
        if rng.random() < disguised_share:
            text = augment(text, rng)
        if rng.random() < _ADDRESSED_SHARE and len(text) < 50:
            text = as_address(text, rng)
        # Written posts have few marks of their own.
        if rng.random() < _TRIMMED_SHARE * (2 if example.source == WRITTEN else 1):
            text = with_trimmings(text, words, rng)
        if rng.random() < _HANDLED_SHARE:
            text = with_handles(text, words, rng)
        yield example._replace(text=text)


def _examples(
    rows: Sequence[Row], targets: np.ndarray, weights: np.ndarray, heads: Heads
) -> list[Example]:
    weights = (weights * ~np.isnan(targets)).astype(np.float32)
    offence = targets[:, heads.labels.index("OFF")]
    return [
        Example(_marked_text(row, score), row.get("corpus", WRITTEN), language_of(row), *both)
        for row, score, *both in zip(rows, offence, np.nan_to_num(targets), weights, strict=True)
    ]


def _marked_text(row: Row, offence: float) -> str:
    """The text with its spans marked. In an offensive post with no span, they count as unknown."""
    spans = [span[:2] for span in row.get("spans", ()) if span[2] > 0.5]
    if spans and ("corpus" not in row or sum(end - start for start, end in spans) <= MOST_MARKED):
        return with_marks(row["text"], spans)
    return with_marks(row["text"], []) + ("" if offence < CALM else UNMARKED)


NO_FOLD = -1
DICTIONARY = "dictionary"
SHORT_POST = 240  # characters
RETOLD_SHARE = 0.25
_SOME_PEOPLE = re.compile(
    r"\b(?:(?:these|those|some|all|the) )?(?:they|them|people|folks|guys|liberals|conservatives"
    r"|democrats|republicans|women|men|immigrants|refugees|muslims|y'all)(?![\w'’])",
    re.IGNORECASE,
)


def real_posts(corpus: Corpus, unlabelled: list[Row], seed: int) -> list[Row]:
    """All real posts, each with its `corpus` and the `fold` whose fit must not see it."""
    rows = [
        row | {"fold": fold} for row, fold in zip(corpus.rows, corpus.folds.tolist(), strict=True)
    ]
    rows += [row | {"fold": pooled_fold(row["text"], seed)} for row in corpus.other_rows]
    rows += [row | {"fold": NO_FOLD} for row in unlabelled]
    return [{"corpus": "olid"} | row for row in rows]


def first_of_each(rows: list[Row], count: int | None) -> list[Row]:
    """Up to `count` rows of each corpus, chosen by hash, so a larger sample contains a smaller."""
    by_corpus = defaultdict(list)
    for row in sorted(rows, key=lambda row: text_hash(row["text"])):
        by_corpus[row["corpus"]].append(row)
    return [row for own in by_corpus.values() for row in own[:count]]


def draw_posts(
    rows: list[Row], passes: dict[str, tuple[float, float]], start: float, end: float, seed: int
) -> list[Row]:
    """The posts to show from epoch `start` to epoch `end`, which may be fractions.

    A corpus's offensive posts are gone through in turn, and so are its others, at `passes`' rates.
    """
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["corpus"], row.get("subtask_a") != "OFF"].append(row)
    chosen = []
    for (corpus, is_other), own in kinds.items():
        Random(seed).shuffle(own)
        per_epoch = len(own) * passes.get(corpus, (1, 1))[is_other]
        turns = range(int(start * per_epoch), int(end * per_epoch))
        chosen += [own[turn % len(own)] for turn in turns]
    return chosen


def dictionary_rows(count: int) -> list[Row]:
    """Common words as posts. Without them, a student judges a rare word by any rude part of it."""
    counts = word_counts()
    words = nlargest(count, counts, key=counts.__getitem__)
    return [{"text": word, "corpus": DICTIONARY, "fold": NO_FOLD} for word in words]


def variations(rows: list[Row], count: int, seed: int) -> list[Row]:
    """Pieces of posts, which show the words that offend, and posts retold about a group."""
    rng, retold = Random(seed), int(RETOLD_SHARE * count)
    # Borrowed words come from posts that no fold holds, so that none leaks into another.
    others = [row["text"] for row in rows if row["fold"] == NO_FOLD]
    varied = [
        {
            "text": _vary(row["text"], rng.choice(others or [row["text"]]), rng),
            "fold": row["fold"],
            "language": language_of(row),
        }
        for row in rng.choices(rows, k=count - retold)
    ]
    sentences = [
        (sentence, row["fold"])
        for row in rows
        for sentence in re.split(r"(?<=[.!?]) +", row["text"])
        if len(sentence) < SHORT_POST // 2 and _SOME_PEOPLE.search(sentence)
    ]
    names = group_names(rng)
    varied += [
        {"text": _SOME_PEOPLE.sub(next(names), sentence, count=1), "fold": fold}
        for sentence, fold in rng.choices(sentences, k=retold if sentences else 0)
    ]
    return [row | {"corpus": "variations"} for row in varied]


def _vary(text: str, other: str, rng: Random) -> str:
    words = _crop([word for word in text.split() if word != "@USER"] or [text], rng)
    kind = rng.randrange(4)
    if kind == 0:
        words = [word for word in words if rng.random() > 0.25] or words
    elif kind == 1:
        words += _crop(other.split(), rng)[:6]
    return " ".join(words)


def _crop(words: list[str], rng: Random) -> list[str]:
    length = rng.randint(min(2, len(words)), min(14, len(words)))
    start = rng.randint(0, len(words) - length)
    return words[start : start + length]
