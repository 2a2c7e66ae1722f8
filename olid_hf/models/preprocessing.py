"""The papers' preprocessing, shared by `Dataset.map` and the checkpoints' tokenizer.

A post is split into tokens. A word that the dictionary lacks is then repaired, which means that it
is segmented into words or its spelling is corrected.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import emoji
import wordfreq
import wordsegment
from ekphrasis.classes.exmanager import ExManager
from ekphrasis.classes.segmenter import NGRAM_SEP, Pdist, Segmenter
from ekphrasis.classes.spellcorrect import SpellCorrector

USER, URL, NUMBER, UNKNOWN = "<user>", "<url>", "<number>", "<unk>"
# ekphrasis's segmenter recurses once for each letter, and nothing longer is a word or a hashtag.
LONGEST_REPAIRED_WORD = 50

_TOKEN = re.compile(
    r"""
      (?P<url> (?i:https?://|www\.)\S+ | \bURL\b )
    | (?P<user> (?<!\w)@\w+ )
    | (?P<number> \d+(?:[.,:]\d+)* (?i:(?:st|nd|rd|th)\b)? )
    | [^\W\d_]+?(?=(?i:n't)\b) | (?i: n't | (?<=\w)'(?:s|re|ve|ll|d|m) )\b
    | [^\W\d_]+
    | \S
    """,
    re.VERBOSE,
)
_PLACEHOLDERS = {"url": URL, "user": USER, "number": NUMBER}
_STRAIGHT_QUOTES = str.maketrans("‘’ʼ´`“”", "'''''\"\"")
# An HTML entity, which exports often escape twice. The length is limited because `html.unescape`
# raises an error on an entity of thousands of digits.
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,32};)")
# Each candidate is checked alone, since `emoji` takes quadratic time on a long run of joiners.
_EMOJI_CANDIDATE = re.compile(
    r"""
      [#*0-9] \ufe0f? \u20e3 | [🇦-🇿]{2}
    | [^\x00-\x7f] (?: [\ufe0f🏻-🏿\U000e0020-\U000e007f] | \u200d[^\x00-\x7f] ){0,12}
    """,
    re.VERBOSE,
)
# Text is normalised in pieces, since NFKC takes quadratic time on a long run of accents.
_PIECE = re.compile(r".{1,1000}", re.DOTALL)
_EMOJI_MODIFIERS = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]")
_ACCENTS = re.compile("[\u0300-\u036f]")

_EXPANSIONS = {"n't": "not", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'m": "am"}
CONTRACTIONS = ("'s", *_EXPANSIONS)
_NEGATED_STEMS = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_BEFORE_IS = {"he", "she", "it", "that", "there", "here", "what", "who", "where", "how"}
_DROPPED_BY_PAPER_2 = frozenset(":,&!?")
# For each style, the tokens that betray a post that was preprocessed in another style.
FOREIGN_TOKENS: dict[str, set[str]] = {
    "paper1": set(),
    "paper2": {*_EXPANSIONS, *_DROPPED_BY_PAPER_2},
    "plain": {USER, URL, NUMBER, *CONTRACTIONS},
}


def split_paper_1(text: str) -> list[str]:
    """Split off punctuation, contractions and emoji, and give numbers one token."""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    tokens, position = [], 0
    for candidate in _EMOJI_CANDIDATE.finditer(text):
        for found in emoji.emoji_list(candidate[0]):
            start = candidate.start() + found["match_start"]
            tokens += [*_split_words(text[position:start]), found["emoji"]]
            position = candidate.start() + found["match_end"]
    return tokens + _split_words(text[position:])


def split_paper_2(text: str) -> list[str]:
    """As paper 1, but with contractions spelled out and `: , & ! ?` removed."""
    tokens: list[str] = []
    for token in split_paper_1(text):
        lowered, previous = token.lower(), tokens[-1].lower() if tokens else ""
        if lowered == "n't" and previous in _NEGATED_STEMS:
            tokens[-1] = _NEGATED_STEMS[previous]
        if lowered == "'s" and previous in _BEFORE_IS:
            tokens.append("is")
        elif lowered == "'s" and previous == "let":
            tokens.append("us")
        elif token not in _DROPPED_BY_PAPER_2:
            tokens.append(_EXPANSIONS.get(lowered, token))
    return tokens


def _split_words(text: str) -> list[str]:
    pieces = _PIECE.findall(text.translate(_STRAIGHT_QUOTES))
    text = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces)
    if not text.isascii():
        text = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Mn"))
    return [_PLACEHOLDERS.get(m.lastgroup or "", m.group()) for m in _TOKEN.finditer(text)]


SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "paper1": split_paper_1,
    "paper2": split_paper_2,
    "plain": str.split,
}


@cache
def word_counts() -> dict[str, float]:
    """How often each of a third of a million English words occurs on the web."""
    return wordsegment.Segmenter.parse(wordsegment.Segmenter.UNIGRAMS_FILENAME)


@cache
def english_words() -> frozenset[str]:
    """The dictionary: the web's words of 2006, and wordfreq's, which include slang up to 2021."""
    recent = wordfreq.get_frequency_dict("en", "large")
    return frozenset([*word_counts(), *filter(str.isascii, recent)])


class WordSegmenter(Segmenter):
    """ekphrasis's segmenter, on the word counts that the `wordsegment` package ships.

    The parent's constructor is skipped because it downloads statistics, prints and may exit.
    """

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
    """ekphrasis's spelling corrector, which here suggests only the words of a vocabulary."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        counts = word_counts()
        self.WORDS = Counter({word: counts.get(word, 1) for word in vocabulary if word.isalpha()})
        self.N = sum(self.WORDS.values()) or 1

    def nearest(self, word: str) -> str:
        # Sorted, because `correct` breaks ties by set order, which differs between processes.
        return max(sorted(self.edit_candidates(word, fast=True)), key=self.P)


class Preprocessor:
    """A batched `Dataset.map` function that adds a `tokens` column.

    A paper's tokenizer runs its own preprocessor, so give it the text rather than these tokens.

    Args:
        style: `"paper1"`, `"paper2"`, or `"plain"`, which only lower-cases and splits at spaces.
        vocabulary: The known tokens. Others are repaired if possible, or else become `<unk>`.
            By default these are a full English dictionary, and everything that is not a word.
        text_column: The column to read.
    """

    def __init__(
        self,
        style: str = "paper1",
        vocabulary: Iterable[str] | None = None,
        text_column: str = "text",
    ) -> None:
        if style not in SPLITTERS:
            raise ValueError(f"Unknown style {style!r}. Choose from: {', '.join(SPLITTERS)}.")
        self._style = style
        self._vocabulary = None if vocabulary is None else frozenset(vocabulary)
        self._text_column = text_column

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the settings are pickled, in a fixed order, so that `datasets` finds its cache again.
        vocabulary = None if self._vocabulary is None else sorted(self._vocabulary)
        return type(self), (self._style, vocabulary, self._text_column)

    def __call__(self, batch: Mapping[str, Sequence[str | None]]) -> dict[str, list[list[str]]]:
        if self._text_column not in batch:
            raise ValueError(
                f"There is no column {self._text_column!r}. Use Preprocessor(text_column=...) "
                f"with one of: {', '.join(batch)}."
            )
        texts = batch[self._text_column]
        if isinstance(texts, str):
            raise TypeError("This function takes batches: call `.map(..., batched=True)`.")
        return {"tokens": [self.tokenize(text or "") for text in texts]}

    def tokenize(self, text: str) -> list[str]:
        """The tokens of one post; at least one, so that a network always has something to read."""
        return [token for token, _ in self.tokenize_with_words(text)]

    def tokenize_with_words(self, text: str) -> list[tuple[str, str]]:
        """Pairs of a token and the word, or part of a word, that it came from."""
        pairs: list[tuple[str, str]] = []
        for word in SPLITTERS[self._style](text):
            parts = [word.lower()] if self._knows(word.lower()) else self._repair(word)
            tokens = [part if self._knows(part) else UNKNOWN for part in parts]
            pairs += zip(tokens, [word] if len(parts) == 1 else parts, strict=True)
        return pairs or [(UNKNOWN, UNKNOWN)]

    def _knows(self, token: str) -> bool:
        if self._vocabulary is None:
            return not token.isalpha() or token in english_words()
        return token in self._vocabulary

    def _repair(self, token: str) -> list[str]:
        if self._style == "plain" or len(token) > LONGEST_REPAIRED_WORD:
            return [token.lower()]
        if emoji.is_emoji(token):
            return plainer_emoji(token, self._knows)
        if token.isalpha():
            token = _ACCENTS.sub("", unicodedata.normalize("NFD", token))
        if self._knows(token.lower()):
            return [token.lower()]
        if not (token.isascii() and token.isalpha()):
            return [UNKNOWN]
        words = self._segment(token) if self._style == "paper1" else [token.lower()]
        return [word if self._knows(word) else self._corrector.nearest(word) for word in words]

    def _segment(self, token: str) -> list[str]:
        words = []
        for part in segmenter().at_capitals(token):
            words += [part] if self._knows(part) else segmenter().by_statistics(part)
        return words

    @cached_property
    def _corrector(self) -> WordCorrector:
        words: Collection[str] = word_counts() if self._vocabulary is None else self._vocabulary
        return WordCorrector(words)


def plainer_emoji(token: str, is_known: Callable[[str], bool]) -> list[str]:
    """The emoji without its skin tone if that is known, or else the parts of a joined one."""
    plain = _EMOJI_MODIFIERS.sub("", token)
    return [plain] if is_known(plain) else plain.split("\u200d")


preprocess = Preprocessor()
