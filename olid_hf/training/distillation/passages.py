"""The text that a student learns from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from random import Random

import numpy as np

from olid_hf.corpora.folds import Corpus, texts_of
from olid_hf.errors import OlidError
from olid_hf.files.reading import read_texts
from olid_hf.generated.counterfactuals import counterfactual_rows, group_names
from olid_hf.generated.disguises import augment
from olid_hf.heads import OLID
from olid_hf.models.spelling import word_counts

NO_FOLD = -1
VARIATIONS_OF_LABELLED = 8
VARIED_SHARE_OF_UNLABELLED = 0.6
# Tweets alone leave most of English unseen, and a student would judge it by rude substrings.
DICTIONARY_WORDS = 50_000
COMMON_WORDS = 15_000
DISGUISED_COPIES = 2
JOINED_SHARE = 0.15
NAMED_SHARE = 0.5
CALM = 0.15  # a post is calm below this probability of being offensive
# Patterns alone would teach too few ways to speak of a group; these are judged by the teacher.
RETOLD_SHARE_OF_UNLABELLED = 0.25
_SOME_PEOPLE = re.compile(
    r"\b(?:(?:these|those|some|all|the) )?(?:they|them|people|folks|guys|liberals|conservatives"
    r"|democrats|republicans|women|men|immigrants|refugees|muslims|y'all)(?![\w'’])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Passages:
    texts: list[str]
    folds: np.ndarray  # the fold of the labelled post that each comes from, or NO_FOLD


def read_unlabelled(paths: Sequence[str], corpus: Corpus) -> list[str]:
    """The files' distinct posts, less any that is also labelled and so could be scored."""
    labelled = set(texts_of(corpus.rows + corpus.test_rows))
    texts = dict.fromkeys(text for path in paths for text in read_texts(path) if text.strip())
    unlabelled = [text for text in texts if text not in labelled]
    if paths and not unlabelled:
        raise OlidError(f"There is no unlabelled post in {', '.join(paths)}. Give other files.")
    return unlabelled


def passages_to_label(corpus: Corpus, unlabelled: list[str], seed: int) -> Passages:
    """Real posts, and variations whose meaning may differ, so that a teacher must judge them."""
    rng = Random(seed)
    counts = word_counts()
    dictionary = nlargest(DICTIONARY_WORDS, counts, key=counts.__getitem__)
    labelled = list(zip(texts_of(corpus.rows), corpus.folds.tolist(), strict=True))
    others = [(text, NO_FOLD) for text in unlabelled]
    sources = labelled * VARIATIONS_OF_LABELLED
    sources += rng.sample(others, int(VARIED_SHARE_OF_UNLABELLED * len(others)))
    # Borrowed words come from unlabelled posts alone, so that no fold leaks into another.
    varied = [
        (_vary(text, rng.choice(unlabelled or [text]), dictionary, rng), fold)
        for text, fold in sources
    ]
    count = int(RETOLD_SHARE_OF_UNLABELLED * len(others))
    varied += _about_groups(labelled + others, count, rng)
    varied += [
        (_vary(text, rng.choice(unlabelled), dictionary[:COMMON_WORDS], rng), NO_FOLD)
        for text in texts_of(counterfactual_rows(count, seed + 1000))
    ]
    texts, folds = zip(*labelled, *others, *varied, strict=True)
    return Passages(list(texts), np.array(folds))


def with_copies(texts: list[str], targets: np.ndarray, seed: int) -> tuple[list[str], np.ndarray]:
    """Add copies that keep their targets: disguised, set among calm posts, or naming a group."""
    rng = Random(seed)
    offensive = targets[:, 1]
    calm = np.flatnonzero(offensive < CALM).tolist()
    names = group_names(rng, "({many}|a {one}|{adj})")
    copies, origins = [], []
    for index, text in enumerate(texts):
        copies += [augment(text, rng) for _ in range(DISGUISED_COPIES)]
        origins += [index] * DISGUISED_COPIES
        if calm and rng.random() < JOINED_SHARE:
            parts = [index, *rng.choices(calm, k=rng.randint(1, 4))]
            rng.shuffle(parts)
            copies.append(" ".join(texts[part] for part in parts))
            origins.append(max(parts, key=offensive.__getitem__))
    named = rng.sample(range(len(texts)), int(NAMED_SHARE * len(texts)))
    copies += [_insert(next(names), texts[index], rng) for index in named]
    # A name alone makes no post offensive, but it may change whom an offensive one is aimed at.
    level_a_alone = targets[named]
    level_a_alone[:, OLID.columns["a"].stop :] = 0
    return texts + copies, np.vstack([targets, targets[origins], level_a_alone])


def _insert(name: str, text: str, rng: Random) -> str:
    words = text.split()
    words.insert(rng.randint(0, len(words)), name)
    return " ".join(words)


def _about_groups(posts: list[tuple[str, int]], count: int, rng: Random) -> list[tuple[str, int]]:
    """Real sentences about some people, said instead of a group drawn at random."""
    sentences = [
        (sentence, fold)
        for text, fold in posts
        for sentence in re.split(r"(?<=[.!?]) +", text)
        if _SOME_PEOPLE.search(sentence)
    ]
    names = group_names(rng)
    return [
        (_SOME_PEOPLE.sub(next(names), sentence, count=1), fold)
        for sentence, fold in rng.choices(sentences, k=count if sentences else 0)
    ]


def _vary(text: str, other: str, dictionary: list[str], rng: Random) -> str:
    words = [word for word in text.split() if word != "@USER"] or [text]
    kind = rng.randrange(5)
    if kind == 0:
        words = _crop(words, rng)
    elif kind == 1:
        words = [word for word in words if rng.random() > 0.25] or words
    elif kind == 2:
        words = _crop(words, rng) + _crop(other.split(), rng)
    else:
        words = _crop(words, rng) if kind == 3 else words
        for _ in range(1 + len(words) // 8):
            place = rng.randrange(len(words))
            words[place : place + rng.randint(0, 1)] = [rng.choice(dictionary)]
    return rng.choice(["", "@USER "]) + " ".join(words)


def _crop(words: list[str], rng: Random) -> list[str]:
    length = rng.randint(min(2, len(words)), min(14, len(words)))
    start = rng.randint(0, len(words) - length)
    return words[start : start + length]
