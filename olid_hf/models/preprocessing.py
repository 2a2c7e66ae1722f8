"""The papers' preprocessing, shared by `Dataset.map` and the checkpoints' tokenizer."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import emoji

from .spelling import WordCorrector, english_words, segmenter, word_counts
from .splitting import split_paper_1, split_paper_2

UNKNOWN = "<unk>"
# ekphrasis's segmenter recurses once a letter, and nothing longer is a word or a hashtag.
LONGEST_REPAIRED_WORD = 50
SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "paper1": split_paper_1,
    "paper2": split_paper_2,
    "plain": str.split,
}
_EMOJI_MODIFIERS = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Preprocessor:
    """A batched `Dataset.map` function that adds a `tokens` column.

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
        # Settings alone, in a fixed order, so that the cache fingerprint never moves.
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
        """Each token, and the word as it was written. A part of a word stands for itself."""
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
