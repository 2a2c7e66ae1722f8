"""Applies a policy's rules about words, quotations and code, before the model reads a post."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenizers.normalizers import Normalizer

from olid_hf.inference import markup
from olid_hf.inference.policy import Policy
from olid_hf.inference.prediction import Listed
from olid_hf.inference.spans import masked, merged
from olid_hf.inference.word_list import Match, WordList


class Screened(NamedTuple):
    """Both texts have spaces for what is left out, so that offsets still hold."""

    text: str  # what the model reads
    with_allowed: str
    blocked: Sequence[Match] = ()
    to_review: Sequence[Match] = ()
    allowed: Sequence[Match] = ()

    def listed(self) -> Listed | None:
        if not (self.blocked or self.to_review or self.allowed):
            return None
        lists = self.blocked, self.to_review, self.allowed
        block, review, allow = (matches[0].entry if matches else None for matches in lists)
        return Listed(block, review, allow)


class Screen:
    def __init__(self, policy: Policy | None, normalizer: Normalizer | None) -> None:
        self._finders = []
        self._lists: list[WordList] = []
        if policy:
            self._finders += [markup.quotations] * policy.skip_quotes
            self._finders += [markup.code] * policy.skip_code
        if policy and (policy.block or policy.review or policy.allow):
            self._lists = [
                WordList(policy.block, normalizer, also_as_written=True),
                WordList(policy.review, normalizer, also_as_written=True),
                WordList(policy.allow, normalizer),
            ]

    def __call__(self, text: str) -> Screened:
        if self._finders and (skipped := [span for find in self._finders for span in find(text)]):
            rest = masked(text, merged(skipped), " ")
            # Or a whole insult could be passed off as a quotation.
            text = rest if markup.has_words(rest) else text
        if not self._lists:
            return Screened(text, text)
        blocked, to_review, allowed = (words.find(text) for words in self._lists)
        if not allowed:
            return Screened(text, text, blocked, to_review)

        # The longer entry wins: a listed word is excused inside an allowed phrase.
        excused = bytearray(len(text))
        for start, end in (match.span for match in allowed):
            excused[start:end] = b"\1" * (end - start)
        blocked, to_review = (
            [match for match in matches if 0 in excused[slice(*match.span)]]
            for matches in (blocked, to_review)
        )
        words = merged(word for match in allowed for word in match.words)
        return Screened(masked(text, words, " "), text, blocked, to_review, allowed)
