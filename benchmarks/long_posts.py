"""False alarms as calm text grows, and whether one insult within it is found and located."""

import tomllib
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.common import tweets
from olid_hf import Classifier
from olid_hf.publishing.markdown import blocks, table

_LENGTHS = (30, 100, 300, 1000, 3000)
_POSTS = 100
_WRITTEN = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
INSULTS, EVERYDAY = (_WRITTEN[kind].splitlines() for kind in ("insults", "everyday"))


def calm_words(rng: Random) -> dict[str, list[str]]:
    """A long run of words of each kind, from which posts are cut."""
    manual = dict.fromkeys(part for text in topics.values() for part in text.split("\n\n"))
    texts = {
        "Everyday sentences": [s for _ in range(40) for s in rng.sample(EVERYDAY, len(EVERYDAY))],
        "Python's manual": list(manual),
        "NOT tweets": tweets("NOT"),
    }
    return {kind: " ".join(parts).split() for kind, parts in texts.items()}


def measure(model: str) -> dict[str, Any]:
    classifier, rng = Classifier(model), Random(0)
    kinds = {
        kind: [{"words": length} | _trial(classifier, words, length, rng) for length in _LENGTHS]
        for kind, words in calm_words(rng).items()
    }
    return {
        "posts": _POSTS,
        "everyday_sentences": len(EVERYDAY),
        "insults": len(INSULTS),
        "found_alone": fmean(answer.subtask_a == "OFF" for answer in classifier.predict(INSULTS)),
        "kinds": kinds,
    }


def section(record: dict[str, Any]) -> str:
    kinds = record["kinds"]
    header = ["Calm words", *(f"{trial['words']:,}" for trial in next(iter(kinds.values())))]
    rows = [
        [f"{kind}: {title}", *(f"{trial[key]:.0%}" for trial in trials)]
        for key, title in [("false_alarms", "false alarms"), ("found", "insult found")]
        for kind, trials in kinds.items()
    ]
    return blocks(
        "## Long posts",
        f"Each cell is {record['posts']} posts cut from calm text, read as they are and then with "
        f"one of {record['insults']} model-written insults in the middle. An insult counts as "
        "found if the post is OFF and its `span`, when it has one, overlaps the insult. Of the "
        f"insults alone, {record['found_alone']:.0%} are flagged.",
        table(header, rows),
        f"The everyday text shuffles {record['everyday_sentences']} model-written sentences, so "
        "its long posts share most of them. The manual is the language reference that ships with "
        "Python. The tweets are OLID training tweets labelled NOT, run together: many are heated, "
        "and a post is flagged if any passage of it is, so they are the hard case.",
    )


def _trial(classifier: Classifier, words: list[str], length: int, rng: Random) -> dict[str, float]:
    calm, insulting, places = [], [], []
    for number in range(_POSTS):
        start, insult = rng.randrange(len(words) - length), INSULTS[number % len(INSULTS)]
        middle = start + length // 2
        before, after = " ".join(words[start:middle]), " ".join(words[middle : start + length])
        calm.append(f"{before} {after}")
        insulting.append(f"{before} {insult} {after}")
        places.append((len(before) + 1, len(before) + 1 + len(insult)))
    found = (
        answer.subtask_a == "OFF"
        and (answer.span is None or (answer.span[0] < end and start < answer.span[1]))
        for answer, (start, end) in zip(classifier.predict(insulting), places, strict=True)
    )
    false_alarms = (answer.subtask_a == "OFF" for answer in classifier.predict(calm))
    return {"false_alarms": fmean(false_alarms), "found": fmean(found)}
