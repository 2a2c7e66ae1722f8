"""What a built-in model trains on: posts with their targets, typed in the many ways of people.

A lesson's text carries its spans as marks, or `UNMARKED` if they are not known.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from random import Random
from typing import NamedTuple

import numpy as np

from olid_hf.data.disguises import as_address, augment, with_handles, with_trimmings
from olid_hf.data.folds import Corpus, pooled_fold, text_hash
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.data.written_posts import group_names, with_marks
from olid_hf.heads import CATEGORIES, LANGUAGE, OFFENCES, Heads
from olid_hf.models.preprocessing import word_counts

UNMARKED = "\ue002"
WRITTEN = "written"
CALM = 0.1  # a post is calm below this probability of being offensive
# Characters. A rater who marks a whole sentence does not say which of its words offend.
MOST_MARKED = 40

# How much a target counts, where a person's label counts 1.
# Patterns are surer of a post's target than OLID's raters were, and should not outvote them.
_WEIGHT_OF_WRITTEN_LEVELS = 0.15
# Random words of another language are seldom rude, but nobody has looked.
_WEIGHT_OF_FOREIGN_CALM = 0.2
# A teacher that only fills gaps is weaker than its pupil. Swearing is what it knows best.
_WEIGHT_OF_A_GUESS, _WEIGHT_OF_A_SAFE_GUESS = 0.15, 0.5
# No corpus labels self-harm. It is so rare that a post with none of these words has none.
_MAY_BE_SELF_HARM = re.compile(
    r"(?i)\b(?:my ?self|suicid|self.?harm|kms|my life|kill me|end it|(?:to|wanna) die"
    r"|i w(?:as|ere) dead)"
)

_TRIMMED_SHARE, _HANDLED_SHARE, _NAMED_SHARE, _ADDRESSED_SHARE = 0.16, 0.04, 0.03, 0.015
_MOST_WORDS_AMID_CALM = 52


class Lesson(NamedTuple):
    """One training post, with a target and a weight for each label."""

    text: str
    source: str  # the corpus, whose raters draw their own line between NOT and OFF
    targets: np.ndarray  # a probability for each label
    weights: np.ndarray  # how much each counts; 0 if it is unknown


def from_people(
    rows: Sequence[Row], vote: np.ndarray, heads: Heads, gold_share: float
) -> list[Lesson]:
    """Lessons from posts that people labelled, with the teachers' answers mixed in.

    `vote` has the teachers' probabilities, [posts, labels], with NaN where they give none.
    """
    gold, column = given_probabilities(rows, heads), heads.labels.index
    mixed = gold_share * gold + (1 - gold_share) * vote
    targets = np.where(np.isnan(gold), vote, np.where(np.isnan(vote), gold, mixed))
    weights, offence = np.ones_like(targets), targets[:, column("OFF")]
    only_fills = gold_share == 1

    if CATEGORIES in heads:
        offences, hate = list(map(column, OFFENCES)), column("identity_attack")
        # A teacher may flag counter-speech for the words that it quotes. Where people ruled hate
        # out, or the teacher is weak, only the other categories can make the post offensive.
        doubted = np.isnan(gold[:, column("OFF")]) & (only_fills | (gold[:, hate] == 0))
        others = np.fmax.reduce(targets[:, [x for x in offences if x != hate]], axis=1)
        offence[doubted] = np.fmin(offence, others)[doubted]
        for label in offences:
            targets[np.isnan(targets[:, label]) & (offence < CALM), label] = 0
            guessed = np.isnan(gold[:, label])
            targets[guessed, label] = np.minimum(targets[:, label], offence)[guessed]
            if only_fills:
                is_safe = (offence < CALM) | (label == column("profanity"))
                doubt = np.where(is_safe, _WEIGHT_OF_A_SAFE_GUESS, _WEIGHT_OF_A_GUESS)
                weights[guessed, label] = doubt[guessed]
        unlikely = [not _MAY_BE_SELF_HARM.search(row["text"]) for row in rows]
        targets[unlikely, column("self_harm")] = 0
        weights[:, column("self_harm")] = _WEIGHT_OF_A_SAFE_GUESS
    targets[:, column("NOT")] = 1 - offence
    if only_fills:
        weights[np.isnan(gold).all(1), heads.columns["a"]] = _WEIGHT_OF_A_SAFE_GUESS

    for head in heads.exclusive[1:]:
        own = heads.columns[head.name]
        # A guess counts as much as the post is likely to reach that level.
        reach = (targets * weights)[:, column(head.parent or "OFF")]
        guessed = np.isnan(gold[:, own.start])
        weights[guessed, own] = (not only_fills) * np.nan_to_num(reach)[guessed, None]
    return _lessons(rows, targets, weights, heads)


def from_written(rows: Sequence[Row], heads: Heads, weight: float) -> list[Lesson]:
    targets = given_probabilities(rows, heads)
    weights = np.full_like(targets, weight)
    for head in heads.exclusive[1:]:
        weights[:, heads.columns[head.name]] = _WEIGHT_OF_WRITTEN_LEVELS
    return _lessons(rows, targets, weights, heads)


def from_foreign(rows: Sequence[Row], heads: Heads) -> list[Lesson]:
    targets = given_probabilities(rows, heads)
    weights = np.ones_like(targets)
    targets[:, heads.columns["a"]], weights[:, heads.columns["a"]] = (1, 0), _WEIGHT_OF_FOREIGN_CALM
    return _lessons(rows, targets, weights, heads)


def amid_calm(
    lessons: list[Lesson], calm_texts: list[str], count: int, heads: Heads, rng: Random
) -> list[Lesson]:
    """Set short posts among calm text, so that the network learns that it dilutes no insult."""
    offence = heads.labels.index("OFF")
    short = [x for x in lessons if x.weights[offence] and 8 < len(x.text) < 110]
    sure = [lesson for lesson in short if lesson.targets[offence] > 0.85]
    harmless = [lesson for lesson in short if lesson.targets[offence] < CALM]
    categories = heads.columns.get(CATEGORIES.name, slice(0))
    kind = [x.text for x in harmless if x.targets[categories].max(initial=0) < CALM]
    if not (sure and kind):
        return []

    made = []
    for _ in range(count):
        lesson = rng.choice(sure if rng.random() < 0.45 else harmless)
        room = max(rng.randint(16, _MOST_WORDS_AMID_CALM) - len(lesson.text.split()), 6)
        words: list[str] = []
        ends = [0]
        pool = calm_texts if calm_texts and rng.random() < 0.75 else kind
        while len(words) < room:
            # A window may start or end anywhere, so text is cut without regard to its sentences.
            more = rng.choice(pool).split()
            words += more[rng.randint(0, max(len(more) - room, 0)) :][: room - len(words)]
            ends.append(len(words))
        words.insert(rng.choice(ends) if rng.random() < 0.5 else rng.randint(0, room), lesson.text)
        made.append(lesson._replace(text=" ".join(words)))
    return made


def as_typed(
    lessons: list[Lesson], words: list[str], disguised_share: float, heads: Heads, rng: Random
) -> Iterator[Lesson]:
    """Add disguises, smileys, brackets and handles of harmless `words`, whatever the label."""
    offence, names = heads.labels.index("OFF"), group_names(rng, "({many}|a {one}|{adj})")
    for lesson in lessons:
        text = lesson.text
        # A name alone makes no calm post offensive. It may change what an offensive one means.
        if rng.random() < _NAMED_SHARE and lesson.targets[offence] < CALM:
            parts = text.split()
            parts.insert(rng.randint(0, len(parts)), next(names))
            text = " ".join(parts)
        if rng.random() < disguised_share:
            text = augment(text, rng)
        if rng.random() < _ADDRESSED_SHARE and len(text) < 50:
            text = as_address(text, rng)
        # Written posts have few marks of their own.
        if rng.random() < _TRIMMED_SHARE * (2 if lesson.source == WRITTEN else 1):
            text = with_trimmings(text, words, rng)
        if rng.random() < _HANDLED_SHARE:
            text = with_handles(text, words, rng)
        yield lesson._replace(text=text)


def _lessons(
    rows: Sequence[Row], targets: np.ndarray, weights: np.ndarray, heads: Heads
) -> list[Lesson]:
    if LANGUAGE in heads:
        own = heads.columns[LANGUAGE.name]
        targets[:, own] = [[row.get("probabilities", {}).get("english", 1)] for row in rows] or 1
    weights = (weights * ~np.isnan(targets)).astype(np.float32)
    offence = targets[:, heads.labels.index("OFF")]
    return [
        Lesson(_marked_text(row, score), row.get("corpus", WRITTEN), *both)
        for row, score, *both in zip(rows, offence, np.nan_to_num(targets), weights, strict=True)
    ]


def _marked_text(row: Row, offence: float) -> str:
    """Where raters agreed on no word of an offensive post, that does not make its words clean."""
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
    """A sample of each corpus, in an order that makes a larger one hold a smaller."""
    by_corpus = defaultdict(list)
    for row in sorted(rows, key=lambda row: text_hash(row["text"])):
        by_corpus[row["corpus"]].append(row)
    return [row for own in by_corpus.values() for row in own[:count]]


def draw_posts(
    rows: list[Row], passes: dict[str, tuple[float, float]], start: float, end: float, seed: int
) -> list[Row]:
    """The posts for this stretch of epochs. None comes again before the rest of its kind have."""
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["corpus"], row.get("subtask_a") != "OFF"].append(row)
    chosen = []
    for (corpus, is_other), own in kinds.items():
        Random(seed).shuffle(own)
        pace = len(own) * passes.get(corpus, (1, 1))[is_other]
        chosen += [own[turn % len(own)] for turn in range(int(start * pace), int(end * pace))]
    return chosen


def dictionary_rows(count: int) -> list[Row]:
    """Common words as posts. A student would judge an unseen word by its rude substrings."""
    counts = word_counts()
    words = nlargest(count, counts, key=counts.__getitem__)
    return [{"text": word, "corpus": DICTIONARY, "fold": NO_FOLD} for word in words]


def variations(rows: list[Row], count: int, seed: int) -> list[Row]:
    """Pieces of posts, which show the words that offend, and posts retold about a group."""
    rng, retold = Random(seed), int(RETOLD_SHARE * count)
    # Borrowed words come from posts that no fold holds, so that none leaks into another.
    others = [row["text"] for row in rows if row["fold"] == NO_FOLD]
    varied = [
        {"text": _vary(row["text"], rng.choice(others or [row["text"]]), rng), "fold": row["fold"]}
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
