"""Finds listed words and phrases in a post, through the disguises that a normaliser undoes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from olid_hf.errors import OlidError
from olid_hf.inference.backend import whole_characters
from olid_hf.inference.spans import Span

# An emoji is a word by itself. Punctuation only separates words.
_WORDS = pre_tokenizers.Split(Regex(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*|\p{So}"), "removed", True)
# Each of these may be normalised to a word that stands for all of its kind.
_GENERALISED = "https://example.com/page @someone 25"
_UNLISTED = "<unlisted>"


class Match(NamedTuple):
    entry: str
    words: list[Span]

    @property
    def span(self) -> Span:
        return self.words[0][0], self.words[-1][1]


class WordList:
    """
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
        written, normalised = _View(), _View(*[normalizer] if normalizer else [])
        stand_ins = {*normalised.words(_GENERALISED)} - {*written.words(_GENERALISED)}
        for entry in entries:
            if not written.words(entry):
                raise OlidError(f"The policy lists {entry!r}, which has no word. Take it out.")
            # Otherwise, to list one number would be to list them all.
            words = normalised.words(entry)
            is_kept = bool(words) and stand_ins.isdisjoint(words)
            if is_kept:
                normalised.add(entry)
            if also_as_written or not is_kept:
                written.add(entry)
        self._views = [view for view in (normalised, written) if view.close()]

    def find(self, text: str) -> list[Match]:
        return [match for view in self._views for match in view.find(text)]


class _View:
    """Entries as one normaliser shows them. A tokenizer of their words gives a post's offsets."""

    def __init__(self, *steps: normalizers.Normalizer) -> None:
        self._tokenizer = Tokenizer(models.WordLevel())
        self._tokenizer.normalizer = self._normalizer = normalizers.Sequence(
            [*steps, normalizers.NFKC(), normalizers.Lowercase()]
        )
        self._tokenizer.pre_tokenizer = _WORDS
        self._ids = {_UNLISTED: 0}
        self._entries: dict[tuple[int, ...], str] = {}
        self._lengths_by_first_id: dict[int, set[int]] = defaultdict(set)

    def words(self, text: str) -> list[str]:
        normalised = self._normalizer.normalize_str(whole_characters(text))
        return [word for word, _ in _WORDS.pre_tokenize_str(normalised)]

    def add(self, entry: str) -> None:
        ids = tuple(self._ids.setdefault(word, len(self._ids)) for word in self.words(entry))
        self._entries.setdefault(ids, entry)
        self._lengths_by_first_id[ids[0]].add(len(ids))

    def close(self) -> bool:
        """Make it ready to `find`, and tell whether it has anything to look for."""
        self._tokenizer.model = models.WordLevel(self._ids, _UNLISTED)
        return bool(self._entries)

    def find(self, text: str) -> Iterator[Match]:
        [encoding] = self._tokenizer.encode_batch([whole_characters(text)])
        ids, offsets = encoding.ids, encoding.offsets
        for start, first in enumerate(ids):
            for length in self._lengths_by_first_id.get(first, ()):
                if entry := self._entries.get(tuple(ids[start : start + length])):
                    yield Match(entry, offsets[start : start + length])
