"""Keeps a stock encoder's pipeline from crashing on a long post.

A pipeline truncates only when asked, and no saved setting asks. A normaliser step is saved, so
this one drops the text past the point where the encoder could run out of positions.
"""

from typing import Any

from tokenizers import Regex, Tokenizer, normalizers

_MARK = "(?#length guard)"


def add_length_guard(tokenizer: Tokenizer, positions: int) -> None:
    # A token covers a byte or more, and each unit of this pattern is four bytes at most.
    units = (positions - 4) // 4
    overflow = Regex(rf"{_MARK}\A(?>[ -~]{{1,4}}|[\s\S]){{{units}}}\K[\s\S]+")
    steps = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Replace(overflow, "")])


def remove_length_guard(tokenizer: Tokenizer) -> None:
    """For callers that read a long post in windows, and must see all of each."""
    if isinstance(tokenizer.normalizer, normalizers.Sequence):
        steps: Any = tokenizer.normalizer  # it iterates, though its stubs do not say so
        kept = [step for step in steps if _MARK.encode() not in step.__getstate__()]
        tokenizer.normalizer = normalizers.Sequence(kept)
