"""Which words of an explanation to show, in a terminal and on the page alike."""

from collections.abc import Iterator, Sequence

from olid_hf.inference.prediction import Word

_LEAST_WEIGHT = 0.05
_LEAST_SHARE_OF_HEAVIEST = 0.25


def reasons(words: Sequence[Word]) -> list[Word]:
    """The words that clearly push towards the label, in the post's order."""
    heaviest = max((word.weight for word in words), default=0)
    least = max(_LEAST_WEIGHT, heaviest * _LEAST_SHARE_OF_HEAVIEST)
    return [word for word in words if word.weight >= least]


def pieces(
    text: str, marked: Sequence[Word], span: tuple[int, int] | None = None
) -> Iterator[tuple[str, float | None]]:
    """The text, or its `span`, cut into the marked words with their weights and what is between."""
    position, end = span or (0, len(text))
    for word in marked:
        if position <= word.start and word.end <= end:
            yield text[position : word.start], None
            yield word.text, word.weight
            position = word.end
    yield text[position:end], None
