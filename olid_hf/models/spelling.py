"""ekphrasis's segmenter and corrector, on word counts that need no download.

Their own constructors fetch statistics, print and exit, so the subclasses fill the same fields
from the counts that the `wordsegment` package ships.
"""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache

import wordfreq
import wordsegment
from ekphrasis.classes.exmanager import ExManager
from ekphrasis.classes.segmenter import NGRAM_SEP, Pdist, Segmenter
from ekphrasis.classes.spellcorrect import SpellCorrector


@cache
def word_counts() -> dict[str, float]:
    """How often each of a third of a million English words occurs on the web."""
    return wordsegment.Segmenter.parse(wordsegment.Segmenter.UNIGRAMS_FILENAME)


@cache
def english_words() -> frozenset[str]:
    """The web's words of 2006, and wordfreq's, which has the slang of social media up to 2021."""
    recent = wordfreq.get_frequency_dict("en", "large")
    return frozenset([*word_counts(), *filter(str.isascii, recent)])


class WordSegmenter(Segmenter):
    def __init__(self) -> None:
        pairs = wordsegment.Segmenter.parse(wordsegment.Segmenter.BIGRAMS_FILENAME)
        total = sum(word_counts().values())
        self.L = 20
        self.Pw = Pdist(word_counts(), total, self.unk_probability)
        self.P2w = Pdist({pair.replace(" ", NGRAM_SEP): n for pair, n in pairs.items()}, total)
        self.case_split = re.compile(ExManager.expressions["CAMEL_SPLIT"])

    def at_capitals(self, word: str) -> list[str]:
        return self.case_split.sub(r" \1", word).lower().split()

    def by_statistics(self, word: str) -> list[str]:
        return self.find_segment(word)[1]


@cache
def segmenter() -> WordSegmenter:
    return WordSegmenter()


class WordCorrector(SpellCorrector):
    """Corrects towards a vocabulary, since any other word would still be unknown."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        counts = word_counts()
        self.WORDS = Counter({word: counts.get(word, 1) for word in vocabulary if word.isalpha()})
        self.N = sum(self.WORDS.values()) or 1

    def nearest(self, word: str) -> str:
        # Sorted, because `correct` breaks ties by set order, which differs between processes.
        return max(sorted(self.edit_candidates(word, fast=True)), key=self.P)
