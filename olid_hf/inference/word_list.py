"""Finds listed words and phrases in a post, through the disguises that a normaliser undoes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from olid_hf.errors import OlidError
from olid_hf.inference.backend import replace_surrogates
from olid_hf.inference.spans import Span, trimmed, whole_words

# An emoji is a word by itself. Punctuation only splits words, unless an entry is spelled with it.
_WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*|\p{So}"
_WORDS = pre_tokenizers.Split(Regex(_WORD), "removed", True)
_WORDS_AND_SIGNS = pre_tokenizers.Split(
    Regex(rf"{_WORD}|[\p{{P}}\p{{Sm}}\p{{Sc}}^`]"), "removed", True
)
# What may stand between the words of a plain phrase.
_PLAIN_GAP = re.compile(r"(?<=\w)(?:[-'’]|[,.;:!?]? +(?:[-–—&] +)?)(?=\w)")
# An entry that starts or ends with one of these is part of an address, and may touch the rest.
_ADDRESS_SIGNS = "./"
# A normaliser may replace each of these with a placeholder for any link, handle or number.
_PLACEHOLDER_EXAMPLES = "https://example.com/page @someone 25"
_UNLISTED = "<unlisted>"
_MIN_LETTERS = 3


class Match(NamedTuple):
    entry: str
    words: list[Span]

    @property
    def span(self) -> Span:
        return self.words[0][0], self.words[-1][1]


class WordList:
    """Words and phrases to look for in posts.

    Args:
        normalizer: The model's own, if it has one.
        also_as_written: Look in the raw post too, as in the links that the normaliser drops.
    """

    def __init__(
        self,
        entries: Iterable[str],
        normalizer: normalizers.Normalizer | None,
        also_as_written: bool = False,
    ) -> None:
        steps = [normalizer] if normalizer else []
        # Each pair has a matcher for the text as it is written, and one for the normalised text.
        plain, with_signs = ((_Matcher(x), _Matcher(x, *steps)) for x in (_WORDS, _WORDS_AND_SIGNS))
        placeholders = {*plain[1].words(_PLACEHOLDER_EXAMPLES)} - {
            *plain[0].words(_PLACEHOLDER_EXAMPLES)
        }
        for entry in entries:
            phrase = _PLAIN_GAP.sub(" ", entry)
            has_signs = plain[0].words(phrase) != with_signs[0].words(phrase)
            written, normalised = with_signs if has_signs else plain
            if not (spelling := written.words(entry)):
                raise OlidError(f"The policy lists {entry!r}, which has no word. Take it out.")
            words = normalised.words(entry)
            # An entry that becomes a placeholder would match every number, say, and not just one.
            can_normalise = placeholders.isdisjoint(words) and _is_same_entry(spelling, words)
            if can_normalise:
                normalised.add(entry)
            if also_as_written or not can_normalise:
                written.add(entry)
        self._matchers = [x for x in (*plain[::-1], *with_signs[::-1]) if x.prepare()]

    def find(self, text: str) -> list[Match]:
        return [match for matcher in self._matchers for match in matcher.find(text)]


class _Matcher:
    """Finds entries under one normaliser, with a tokenizer whose vocabulary is their words."""

    def __init__(self, splitter: pre_tokenizers.Split, *steps: normalizers.Normalizer) -> None:
        self._tokenizer = Tokenizer(models.WordLevel())
        self._tokenizer.normalizer = self._normalizer = normalizers.Sequence(
            [*steps, normalizers.NFKC(), normalizers.Lowercase()]
        )
        self._tokenizer.pre_tokenizer = self._splitter = splitter
        self._ids = {_UNLISTED: 0}
        self._entries: dict[tuple[int, ...], list[str]] = defaultdict(list)
        self._lengths_by_first_id: dict[int, set[int]] = defaultdict(set)

    def words(self, text: str) -> list[str]:
        normalised = self._normalizer.normalize_str(replace_surrogates(text))
        return [word for word, _ in self._splitter.pre_tokenize_str(normalised)]

    def add(self, entry: str) -> None:
        ids = tuple(self._ids.setdefault(word, len(self._ids)) for word in self.words(entry))
        self._entries[ids].append(entry)
        self._lengths_by_first_id[ids[0]].add(len(ids))

    def prepare(self) -> bool:
        """Build the vocabulary after the last `add`, and return whether there is any entry."""
        self._tokenizer.model = models.WordLevel(self._ids, _UNLISTED)
        return bool(self._entries)

    def find(self, text: str) -> Iterator[Match]:
        [encoding] = self._tokenizer.encode_batch([replace_surrogates(text)])
        ids, offsets = encoding.ids, encoding.offsets
        for start, first in enumerate(ids):
            for length in self._lengths_by_first_id.get(first, ()):
                for entry in self._entries.get(tuple(ids[start : start + length]), ()):
                    match = Match(entry, offsets[start : start + length])
                    is_whole = self._splitter is _WORDS or _stands_as_written(text, match)
                    if is_whole and not _is_emoji_name(text, match):
                        yield match
                        break


def _is_same_entry(written: list[str], normalised: list[str]) -> bool:
    """Normalising must not make another word of an entry: asap of A$AP, or k of kkkk."""
    signs = ([word for word in words if not word[0].isalnum()] for words in (written, normalised))
    least = min(len("".join(written)), _MIN_LETTERS)
    return next(signs) == next(signs) and len("".join(normalised)) >= least


def _stands_as_written(text: str, match: Match) -> bool:
    """Whether an entry with signs is whole here: `a$$` is not in "a $$ fine" or "a$$et"."""
    (start, end), entry = match.span, match.entry.strip()
    runs_in = start > 0 and text[start - 1].isalnum() and not text[start].isspace()
    runs_on = text[end : end + 1].isalnum() and not text[end - 1].isspace()
    return (
        len(text[start:end].split()) == len(entry.split())
        and not (runs_in and entry[0] not in _ADDRESS_SIGNS)
        and not (runs_on and entry[-1] not in _ADDRESS_SIGNS)
    )


def _is_emoji_name(text: str, match: Match) -> bool:
    """Whether only an emoji's spelled-out name matched: a post with 😀 does not say "face"."""
    pieces = (text[start:end].strip(" \ufe0f") for start, end in match.words)
    return match.entry.isascii() and any(
        len(piece) == 1 and unicodedata.category(piece) == "So" for piece in pieces
    )


def listed_words(text: str, matches: Iterable[Match]) -> list[Span]:
    """The spans to mark for these matches."""
    words, with_signs = [], []
    for match in matches:
        if match.entry[0].isalnum() and match.entry[-1].isalnum():
            words.append(match.span)
        else:
            with_signs.append(trimmed(text, match.span))
    return whole_words(text, sorted(words)) + with_signs
