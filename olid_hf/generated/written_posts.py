"""Model-written, model-labelled posts of the kinds that the public corpora are short of.

They are in `posts/`, by topic. Each offensive kind has harmless twins that share its words.
"""

import math
import re
from collections import ChainMap
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple
from zlib import crc32

from olid_hf.corpora.entry import Row
from olid_hf.generated.counterfactuals import as_post, group_words
from olid_hf.generated.marks import CLOSE, OPEN, without_marks
from olid_hf.generated.patterns import SLOT, Kind, Words, expand, read_grammar

HELD_OUT_SHARE = 12  # one pattern in this many
_DRESSED_SHARE = 0.35
_NO_MARKS = str.maketrans("", "", "«».,!?")
_SMILEY = re.compile(r" (?::-?[DPp3]|<3|[xX]D|\^_?\^|[🙂😊😀😁😍🥰❤💕👍✨🎉]+\ufe0f?)$")
_MARKS = str.maketrans("«»", OPEN + CLOSE)


class _Pattern(NamedTuple):
    text: str
    kind: Kind
    words: Words

    @property
    def weight(self) -> float:
        """A pattern that can say more things is drawn more often."""
        listed = sum(len(self.words.get(name, "....")) for name in SLOT.findall(self.text))
        return 3 + math.log2(1 + listed + self.text.count("|")) / 2


def written_rows(count: int, seed: int, held_out: bool = False) -> list[Row]:
    """About `count` rows with every label and their spans. No model learns the `held_out` ones."""
    rng, rows = Random(seed), []
    patterns = [
        p for p in _patterns() if (crc32(p.text.encode()) % HELD_OUT_SHARE == 0) == held_out
    ]
    drawn = rng.choices(patterns, [pattern.weight for pattern in patterns], k=count)
    for index, (pattern, group) in enumerate(zip(drawn, group_words(rng), strict=False)):
        sentence = " ".join(expand(pattern.text, ChainMap(pattern.words, group), rng).split())
        # Writers put smileys in kind posts. Training adds them under every label alike.
        sentence = _SMILEY.sub("", sentence) or sentence
        if sentence.translate(_NO_MARKS).lower() in _kept_out():
            continue
        if rng.random() < _DRESSED_SHARE:
            sentence = as_post(sentence, rng)
        text, spans = without_marks(sentence.translate(_MARKS))
        marked = [(start, end, 1.0) for start, end in spans]
        rows.append(
            {"id": f"written-{index}", "text": text, **pattern.kind.labels, "spans": marked}
        )
    return rows


@cache
def _kept_out() -> set[str]:
    """Sentences that a pattern can give, but that the test cases or the audit measure with."""
    return set((files(__package__) / "kept_out.txt").read_text("utf-8").splitlines())


@cache
def _patterns() -> list[_Pattern]:
    topics = sorted((files(__package__) / "posts").iterdir(), key=str)
    grammars = (read_grammar(file) for topic in topics for file in sorted(topic.iterdir(), key=str))
    return [
        _Pattern(text, kind, grammar.words)
        for grammar in grammars
        for kind in grammar.kinds
        for text in kind.patterns
    ]
