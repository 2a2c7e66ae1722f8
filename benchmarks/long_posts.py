"""False alarms as calm text grows, and whether one insult within it is found and located."""

from pydoc_data.topics import topics
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.common import Records
from benchmarks.measures import EVERYDAY, INSULTS, held_out_rows
from olid_hf import Classifier
from olid_hf.publishing.markdown import blocks, table

MODELS = ("default", "fast")
_LENGTHS = (100, 2000)
_POSTS = 50


def calm_words(rng: Random) -> dict[str, list[str]]:
    """A long run of words of each kind, from which posts are cut."""
    manual = dict.fromkeys(part for text in topics.values() for part in text.split("\n\n"))
    talk = [row for row in held_out_rows() if row["corpus"] == "wikipedia"]
    texts = {
        "Everyday sentences": [s for _ in range(40) for s in rng.sample(EVERYDAY, len(EVERYDAY))],
        "Python's manual": list(manual),
        "Wikipedia's talk pages": [row["text"] for row in talk if row["subtask_a"] == "NOT"],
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


def section(records: Records) -> str:
    record = records["default"]
    header = [f"{model}, {length:,} words" for model in records for length in _LENGTHS]
    rows = [
        [
            f"{kind}: {title}",
            *(f"{trial[key]:.0%}" for one in records.values() for trial in one["kinds"][kind]),
        ]
        for key, title in [("false_alarms", "false alarms"), ("found", "insult found")]
        for kind in record["kinds"]
    ]
    return blocks(
        "## Long posts",
        f"Each cell is {record['posts']} posts cut from calm text, read as they are and then with "
        f"one of {record['insults']} model-written insults in the middle. An insult counts as "
        "found if the post is OFF and its `span`, when it has one, overlaps the insult. Of the "
        f"insults alone, the default model flags {record['found_alone']:.0%}.",
        table(["", *header], rows),
        f"The everyday text shuffles {record['everyday_sentences']} model-written sentences, so "
        "its long posts share most of them. The manual is the language reference that ships with "
        "Python. The talk pages are held-out comments that raters found not toxic, run together. "
        "Many are quarrels, and a post is flagged if any passage of it is, so they are the hard "
        "case.",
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
