"""Which words of an explanation to show, in a terminal and on the page alike."""

from collections.abc import Sequence

from olid_hf.inference.prediction import Word

_LEAST_WEIGHT = 0.05
_LEAST_SHARE_OF_HEAVIEST = 0.25


def reasons(words: Sequence[Word]) -> list[Word]:
    """The words that clearly push towards the label, in the post's order."""
    heaviest = max((word.weight for word in words), default=0)
    least = max(_LEAST_WEIGHT, heaviest * _LEAST_SHARE_OF_HEAVIEST)
    return [word for word in words if word.weight >= least]
