"""The vocabulary and word table that a run's folds share."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
from sklearn.preprocessing import normalize

from olid_hf.models.preprocessing import SPLITTERS, UNKNOWN, Preprocessor
from olid_hf.models.spelling import word_counts
from olid_hf.models.splitting import NUMBER, URL, USER
from olid_hf.models.word_tokenizer import PADDING
from olid_hf.vectors.sources import emoji_vectors, word_vectors

# Kept although the training set lacks them, so that new text is not all unknown.
COMMON_WORDS = 30_000
# A word this frequent gets a row even if it has no vector.
FREQUENT = 5


@dataclass(frozen=True)
class WordTable:
    words: list[str]  # padding, unknown, the emoji, then the rest
    vectors: np.ndarray  # one of length 1 for each word, but zero for padding
    emoji_ids: range
    coverage: float  # the share of training tokens that have a pretrained vector


def build_word_table(
    texts: Iterable[str],
    style: str,
    source: str,
    dimension: int,
    with_emoji: bool,
    required: Collection[str] = (),
) -> WordTable:
    tokenize = SPLITTERS[style] if style == "plain" else Preprocessor(style).tokenize
    counts = Counter(token.lower() for text in texts for token in tokenize(text))
    english = word_counts()
    common = nlargest(COMMON_WORDS, english, key=english.__getitem__)
    wanted = {USER, URL, NUMBER, *required, *common, *counts} - {UNKNOWN}
    found = word_vectors(source, wanted, dimension)
    dimension = len(next(iter(found.values())))
    emoji = emoji_vectors(dimension) if with_emoji else {}
    found |= emoji

    frequent = {token for token, count in counts.items() if count >= FREQUENT}
    rest = (found.keys() | frequent | {*required}) - emoji.keys() - {PADDING, UNKNOWN}
    words = [PADDING, UNKNOWN, *emoji, *sorted(rest)]
    random = np.random.default_rng(0)
    rows = [found[word] if word in found else random.normal(size=dimension) for word in words]
    vectors = normalize(np.array(rows, dtype=np.float32))
    vectors[0] = 0
    covered = sum(count for token, count in counts.items() if token in found)
    return WordTable(words, vectors, range(2, 2 + len(emoji)), covered / max(counts.total(), 1))
