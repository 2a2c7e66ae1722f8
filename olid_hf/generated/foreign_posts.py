"""Strings of other languages' words, drawn by frequency, to teach what is not English."""

from itertools import accumulate
from random import Random

import wordfreq

from olid_hf.corpora.entry import Row

_WORDS_OF_EACH = 8000
# Another script is told at a glance, so it needs fewer examples.
_WEIGHT_OF_LATIN_SCRIPT = 5


def foreign_rows(count: int, seed: int) -> list[Row]:
    english, rng = wordfreq.get_frequency_dict("en", "small"), Random(seed)
    languages: list[tuple[list[str], list[float], bool]] = []
    for language in sorted(wordfreq.available_languages("small").keys() - {"en"}):
        frequency = wordfreq.get_frequency_dict(language, "small")
        # Every list holds English words that its speakers borrow or quote.
        words = [w for w, share in frequency.items() if share > english.get(w, 0) and w.isalpha()]
        words = words[:_WORDS_OF_EACH]
        is_latin = sum(word.isascii() for word in words[:100]) > 10
        entry = words, list(accumulate(frequency[word] for word in words)), language in ("ja", "zh")
        languages += [entry] * (_WEIGHT_OF_LATIN_SCRIPT if is_latin else 1)

    rows: list[Row] = []
    for index in range(count):
        known, totals, is_unspaced = rng.choice(languages)
        drawn = rng.choices(known, cum_weights=totals, k=rng.randint(3, rng.choice([6, 10, 20])))
        spaces = [""] if is_unspaced else [" "] * 12 + [", ", ". "]
        text = "".join(word + rng.choice(spaces) for word in drawn).strip()
        text = (
            rng.choice(["", "", "", "@USER "]) + text + rng.choice(["", "", ".", "!", "?", " 😂"])
        )
        rows.append({"id": f"foreign-{index}", "text": text, "probabilities": {"english": 0.0}})
    return rows
