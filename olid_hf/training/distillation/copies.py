"""Copies of a student's lessons that need no teacher, because they keep their targets.

A lesson's text carries its spans as marks, or `UNMARKED` if they are not known.
"""

from collections.abc import Iterator
from random import Random

import numpy as np

from olid_hf.corpora.entry import Row
from olid_hf.generated.counterfactuals import group_names
from olid_hf.generated.disguises import augment, with_handles
from olid_hf.generated.marks import with_marks
from olid_hf.heads import Heads

UNMARKED = "\ue002"
CALM = 0.12  # a post is calm below this probability of being offensive
# Characters. A rater who marks a whole sentence does not say which of its words offend.
MOST_MARKED = 40
DISGUISED_SHARE = 0.35
JOINED_SHARE = 0.17
NAMED_SHARE = 0.1
PADDED_SHARE = 0.08
HANDLED_SHARE = 0.12


def marked_text(row: Row, offence: float) -> str:
    """Where raters agreed on no word of an offensive post, that does not make its words clean."""
    spans = [span[:2] for span in row.get("spans", ()) if span[2] > 0.5]
    if 0 < sum(end - start for start, end in spans) <= MOST_MARKED:
        return with_marks(row["text"], spans)
    return with_marks(row["text"], []) + ("" if offence < CALM else UNMARKED)


def with_copies(
    texts: list[str], targets: np.ndarray, heads: Heads, harmless_words: list[str], seed: int
) -> tuple[list[str], np.ndarray]:
    rng, offence = Random(seed), targets[:, heads.labels.index("OFF")]
    calm = [i for i in np.flatnonzero(offence < CALM).tolist() if 15 < len(texts[i]) < 160]
    words, names = harmless_words or ["thing"], group_names(rng, "({many}|a {one}|{adj})")

    def copies(index: int, text: str) -> Iterator[str]:
        if rng.random() < DISGUISED_SHARE:
            yield augment(text, rng)
        # A short insult is what disguises are for, and it costs little.
        if offence[index] > 0.5 and len(text) < 60:
            yield augment(text, rng)
        if calm and rng.random() < JOINED_SHARE:
            count = rng.randint(4, 10) if rng.random() < 0.1 else rng.randint(1, 2)
            parts = [text, *(texts[other] for other in rng.choices(calm, k=count))]
            yield " ".join(rng.sample(parts, len(parts)))
        if rng.random() < PADDED_SHARE:
            yield _insert(" ".join(rng.choices(words, k=rng.randint(1, 6))), text, rng)
        if rng.random() < HANDLED_SHARE:
            yield with_handles(text, words, rng)

    made = [(copy, index) for index, text in enumerate(texts) for copy in copies(index, text)]
    # A name alone makes no calm post offensive. It may change what an offensive one means.
    made += [
        (_insert(next(names), texts[index], rng), index)
        for index in rng.choices(calm, k=int(NAMED_SHARE * len(texts)) if calm else 0)
    ]
    return texts + [text for text, _ in made], np.vstack([targets, targets[[i for _, i in made]]])


def _insert(phrase: str, text: str, rng: Random) -> str:
    words = text.split()
    words.insert(rng.randint(0, len(words)), phrase)
    return " ".join(words)
