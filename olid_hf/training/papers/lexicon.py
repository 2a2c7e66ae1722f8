"""The offensive-word dictionary: learned from training rows, or read from the user's list."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from olid_hf.errors import OlidError
from olid_hf.models.splitting import split_paper_1

LEAST_POSTS = 5
# Imagined posts at the overall rate, so that a rare word needs stronger evidence.
SMOOTHING = 5


def learn_lexicon(
    token_ids: Sequence[Sequence[int]], offensive: np.ndarray, size: int
) -> np.ndarray:
    """Mark the words whose posts have at least three times the overall odds of being offensive."""
    if offensive.all() or not offensive.any():
        raise OlidError(
            "Learning a dictionary takes both NOT and OFF posts. Add them, or give --lexicon."
        )
    posts, offensive_posts = np.zeros(size), np.zeros(size)
    for ids, is_offensive in zip(token_ids, offensive, strict=True):
        present = np.unique(ids)
        posts[present] += 1
        offensive_posts[present] += is_offensive
    overall = offensive.mean()
    rate = (offensive_posts + SMOOTHING * overall) / (posts + SMOOTHING)
    return (posts >= LEAST_POSTS) & (rate / (1 - rate) >= 3 * overall / (1 - overall))


def read_lexicon(path: Path) -> list[str]:
    """One word on each line, in any case."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise OlidError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    words = set()
    for number, line in enumerate(lines, 1):
        tokens = split_paper_1(line.lower())
        if len(tokens) > 1:
            raise OlidError(
                f"Line {number} of {path}, {line.strip()!r}, is not a single word. "
                "Put one word on each line."
            )
        words.update(tokens)
    if not words:
        raise OlidError(f"{path} is empty. Put one word on each line.")
    return sorted(words)
