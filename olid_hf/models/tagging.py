"""Part-of-speech tags from NLTK, as ids."""

from functools import cache
from typing import Any

RESOURCE = "averaged_perceptron_tagger_eng"


@cache
def _tagger() -> Any:
    from nltk.tag import PerceptronTagger

    try:
        return PerceptronTagger()
    except LookupError:
        raise FileNotFoundError(
            f"NLTK's tagger data is missing. Fetch it with: python -m nltk.downloader {RESOURCE}"
        ) from None


def tag_names() -> list[str]:
    return sorted(_tagger().classes)


def tag_ids(tokens: list[str], tags: list[str]) -> list[int]:
    """Each token's place in `tags`, counted from 1 because 0 is padding."""
    words = [token.strip("<>") or token for token in tokens]
    return [tags.index(tag) + 1 if tag in tags else 0 for _, tag in _tagger().tag(words)]
