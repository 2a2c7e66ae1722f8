"""The texts that teachers are asked about: real posts, and variations whose meaning may differ."""

import re
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from pathlib import Path
from random import Random

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import Corpus, pooled_fold, texts_of
from olid_hf.corpora.pooling import hashes_of_test_sets, text_hash
from olid_hf.errors import OlidError
from olid_hf.files.reading import read_texts
from olid_hf.generated.counterfactuals import group_names
from olid_hf.models.spelling import word_counts

NO_FOLD = -1
DICTIONARY = "dictionary"
SHORT_POST = 240  # characters
RETOLD_SHARE = 0.25
_SOME_PEOPLE = re.compile(
    r"\b(?:(?:these|those|some|all|the) )?(?:they|them|people|folks|guys|liberals|conservatives"
    r"|democrats|republicans|women|men|immigrants|refugees|muslims|y'all)(?![\w'’])",
    re.IGNORECASE,
)


def read_unlabelled(paths: Sequence[str], corpus: Corpus) -> list[Row]:
    """The files' distinct posts, less any that is also labelled and so could be scored."""
    seen = set(map(text_hash, texts_of(corpus.rows + corpus.test_rows)))
    seen |= hashes_of_test_sets() if paths and corpus.is_pooled else set()
    rows = []
    for path in paths:
        for text in filter(str.strip, read_texts(path)):
            if (key := text_hash(text)) not in seen:
                seen.add(key)
                rows.append({"text": text, "corpus": Path(path).stem})
    if paths and not rows:
        raise OlidError(f"There is no unlabelled post in {', '.join(paths)}. Give other files.")
    return rows


def real_posts(corpus: Corpus, unlabelled: list[Row], seed: int) -> list[Row]:
    """Each with its `corpus`, and with the `fold` whose fit must not see it."""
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


def drawn(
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
    """Posts leave most of English unseen, and a student would judge it by rude substrings."""
    counts = word_counts()
    words = nlargest(count, counts, key=counts.__getitem__)
    return [{"text": word, "corpus": DICTIONARY, "fold": NO_FOLD} for word in words]


def variations(rows: list[Row], count: int, seed: int) -> list[Row]:
    """Pieces of posts show which words offend. Posts retold about a group show what does not."""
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
