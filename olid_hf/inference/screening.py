"""Applies a policy's rules about words, quotations and code, before the model reads a post."""

from typing import NamedTuple

from tokenizers.normalizers import Normalizer

from olid_hf.inference import markup
from olid_hf.inference.policy import Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.inference.spans import masked, merged
from olid_hf.inference.word_list import Match, WordList

# The rules that no threshold changes.
BLOCK = "block: "
NOTHING_LEFT = "nothing left"


class Screened(NamedTuple):
    text: str  # with spaces for what the model must not read, so that offsets still hold
    blocked: list[Match]

    def verdict(self, policy: Policy, prediction: Prediction) -> Verdict:
        if self.blocked:
            return Verdict("remove", f"{BLOCK}{self.blocked[0].entry}")
        if not prediction.skipped and self.text.isspace():
            return Verdict("allow", NOTHING_LEFT)
        return policy.decide(prediction)


class Screen:
    def __init__(self, policy: Policy, normalizer: Normalizer | None) -> None:
        self._finders = [markup.quotations] * policy.skip_quotes + [markup.code] * policy.skip_code
        self._allowed = WordList(policy.allow, normalizer)
        self._blocked = WordList(policy.block, normalizer, also_as_written=True)

    def __call__(self, text: str) -> Screened:
        text = masked(text, merged(span for find in self._finders for span in find(text)), " ")
        allowed, blocked = self._allowed.find(text), self._blocked.find(text)
        if allowed and blocked:
            # The longer entry wins: a blocked word is excused inside an allowed phrase.
            excused = bytearray(len(text))
            for start, end in (match.span for match in allowed):
                excused[start:end] = b"\1" * (end - start)
            blocked = [match for match in blocked if 0 in excused[slice(*match.span)]]
        words = merged(word for match in allowed for word in match.words)
        return Screened(masked(text, words, " "), blocked)
